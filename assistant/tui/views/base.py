"""The shape that every view has: a summary, a list, the chosen row's details, and keys."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar, overload

from rich.console import RenderableType
from rich.table import Table
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical

from assistant import rpc
from assistant.core.errors import YabbyError
from assistant.rpc import P, R
from assistant.tui.bars import Bar
from assistant.tui.dialogs import Confirm, LineBox
from assistant.tui.draw import Line, Part, hints, mark, text
from assistant.tui.parts import InApp, key_name
from assistant.tui.sheet import Block, Sheet
from assistant.tui.views import Stale

Details = Sequence[RenderableType | None]
Data = TypeVar("Data")
RowT = TypeVar("RowT")
ViewT = TypeVar("ViewT", bound="View")
KeyMethod: TypeAlias = Callable[[ViewT], Awaitable[None]]
RowMethod: TypeAlias = Callable[[ViewT, RowT], Awaitable[None]]
MAX_COLUMN = 32
MAX_ROWS = 300  # under one heading; a search finds the rest


class Row(Block, Generic[Data]):
    """One line of a list. Each kind of row is a subclass that names the type of its data."""

    selectable = True
    column = 0  # the width that its title is padded to, so that notes line up

    def __init__(
        self,
        key: object,
        data: Data,
        title: Part,
        note: Part = "",
        right: Part = "",
        state: str = "",
    ) -> None:
        self.key: object = (type(self), key)  # the same each time that the view loads
        self.data = data
        self.title = title
        self.note = note
        self.right = right
        self.state = state

    async def details(self, view: "View") -> Details:
        """What is shown beside the list while the cursor is on this row."""
        return ()

    def draw(self) -> RenderableType:
        note = text(self.note, style="muted")
        right = text(self.right, style="muted")
        title = text(self.title)
        title.pad_right(max(0, self.column - title.cell_len) if note else 0)
        return Line(text(mark(self.state), " ", title, "  " if note else "", note), right)

    def matches(self, query: str) -> bool:
        words = text(self.title, " ", self.note, " ", self.right).plain.lower()
        return all(word in words for word in query.lower().split())


AnyRow: TypeAlias = Row[Any]


class Group:
    """Rows under a heading. Without any, it says what to do next, or is left out."""

    def __init__(
        self, heading: str, rows: Iterable[AnyRow], empty: str = "", found: bool = False
    ) -> None:
        self.heading = heading
        self.rows = list(rows)
        self.empty = empty
        self.found = found  # whether the daemon has already searched them


@dataclass
class Act:
    key: str
    label: str
    on: type | None  # the kind of row that it needs
    when: Callable[[Any], bool] | None

    def applies_to(self, row: AnyRow | None) -> bool:
        if self.on is None:
            return True
        return isinstance(row, self.on) and (self.when is None or self.when(row))


@overload
def act(key: str, label: str) -> Callable[[KeyMethod[ViewT]], KeyMethod[ViewT]]: ...
@overload
def act(
    key: str, label: str, on: type[RowT], when: Callable[[RowT], bool] | None = None
) -> Callable[[RowMethod[ViewT, RowT]], RowMethod[ViewT, RowT]]: ...
def act(key: str, label: str, on: type | None = None, when: Any = None) -> Any:
    """Give a view's method a key.

    With `on`, the key works only on a row of that class for which `when` holds, and the method
    gets that row.
    """

    def note(method: Any) -> Any:
        method.act = Act(key, label, on, when)
        return method

    return note


def heading(words: str) -> Line:
    return Line((words.upper(), "heading"))


def tiles(*figures: tuple[str, Part]) -> Table:
    """Figures side by side, each over its label."""
    table = Table.grid(expand=True, padding=(0, 1))
    for _ in figures:
        table.add_column(ratio=1, no_wrap=True)
    table.add_row(*(text(("▎", "line"), text(value, style="bold")) for _, value in figures))
    table.add_row(*(text(("▎", "line"), (label, "muted")) for label, _ in figures))
    return table


class View(InApp, Vertical):
    BINDINGS = [
        # With priority, a key acts before the next is routed. Else quick text would be shortcuts.
        Binding("slash", "search", "Search", id="view.search", priority=True),
        Binding("question_mark", "app.help", "Help", id="view.help"),
        Binding("escape", "back", "Back", id="view.back", priority=True),
        Binding("pageup", "page(-1)", "Scroll the details up", id="page_up", priority=True),
        Binding("pagedown", "page(1)", "Scroll the details down", id="page_down", priority=True),
    ]
    about: ClassVar[str]
    topics: set[str]  # what makes it load again

    def __init_subclass__(cls, **options: Any) -> None:
        acts = {name: each.act for name, each in vars(cls).items() if hasattr(each, "act")}
        cls.BINDINGS = [
            Binding(each.key, f"act('{name}')", each.label, id=f"{cls.__name__.lower()}.{name}")
            for name, each in acts.items()
        ]
        super().__init_subclass__(**options)

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.summary = Sheet(id="summary")
        self.rows = Sheet(id="rows")
        self.detail = Sheet(id="detail")
        self.box = LineBox(placeholder="Search", id="query")
        self.hints = Bar(self._hints, id="hints")
        self.summary.can_focus = False
        self._stale = asyncio.Event()
        self._described: object = None
        self.wanted: object = None  # the key of a row to move to once it is listed

    async def load(self, query: str) -> list[Group]:
        """The rows. It also fills `summary`."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        panes = Container(self.rows, self.detail, id="panes")
        yield from (self.summary, self.box, panes, self.hints)

    async def call(self, method: rpc.Method[P, R], /, *args: P.args, **params: P.kwargs) -> R:
        return await self.yabby.link.call(method, *args, **params)

    async def confirm(self, question: str, detail: str) -> bool:
        return bool(await self.yabby.ask(Confirm(question, text(detail))))

    def when(self, moment: float | str | None) -> str:
        return self.yabby.clock.show(moment)

    def brief(self, fault: str) -> str:
        """Without the folders before a file's name, which would push the cause out of a row."""
        return re.sub(r"^/[^:]*/(?=[^/:]+:)", "", fault)

    @property
    def row(self) -> AnyRow | None:
        return self.rows.cursor if isinstance(self.rows.cursor, Row) else None

    def on_mount(self) -> None:
        self.run_worker(self._keep_fresh())

    def on_stale(self, event: Stale) -> None:
        self.wanted = event.row or self.wanted
        if event.topic in {"shown", "connected", "config", *self.topics}:
            self._stale.set()

    async def _keep_fresh(self) -> None:
        while await self._stale.wait():
            self._stale.clear()
            query = self.box.value.strip()
            began = time.monotonic()
            try:
                self._list(await self.load(query), query)
            except YabbyError as error:
                self.rows.show(text((str(error), "bad")))
                self.choose(None)
            # A burst of changes makes one more round, and a slow view leaves the daemon time.
            await asyncio.sleep(min(1, 0.1 + 2 * (time.monotonic() - began)))

    def _list(self, groups: list[Group], query: str) -> None:
        blocks: list[Block] = []
        for group in groups:
            rows = [row for row in group.rows if group.found or not query or row.matches(query)]
            widths = [text(row.title).cell_len for row in rows[:MAX_ROWS]]
            column = max((width for width in widths if width <= MAX_COLUMN), default=0)
            for row in rows:
                row.column = column
            if rows or (group.empty and not query):
                blocks.append(Block(heading(group.heading), gap=True))
                blocks += rows[:MAX_ROWS] or [Block(text((group.empty, "muted")))]
            if len(rows) > MAX_ROWS:
                blocks.append(
                    Block(text((f"… {len(rows) - MAX_ROWS:,} more; / searches", "muted")))
                )
        before = [block for block in self.rows.blocks if isinstance(block, Row)]
        now: dict[object, AnyRow] = {block.key: block for block in blocks if isinstance(block, Row)}
        place = before.index(self.row) if self.row in before else 0
        # The cursor stays on its row or, if that has gone, on the nearest that has not.
        nearest = (now[row.key] for row in before[place:] + before[:place][::-1] if row.key in now)
        self.rows.fill(blocks or [Block(text(("Nothing matches. Esc shows all.", "muted")))])
        wanted = now.get(self.wanted)
        if wanted:
            self.wanted = None
        self.choose(wanted or next(nearest, next(iter(now.values()), None)))

    def choose(self, row: AnyRow | None) -> None:
        self.rows.select(row)

    def on_sheet_moved(self) -> None:
        self.refresh_bindings()
        self.hints.refresh()
        self.yabby.attempt(self._describe(), replacing=f"describe {self.id}")

    async def _describe(self) -> None:
        row = self.row
        self.detail.visible = row is not None  # no rule above an empty pane
        try:
            self.detail.show(*(await row.details(self) if row else ()))
        except YabbyError as error:
            self.detail.show(text((str(error), "bad")))
        if (key := row and row.key) != self._described:
            self._described = key
            self.detail.scroll_to(y=0, animate=False)

    async def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        self.rows.select(event.block)
        if event.again and (enter := self.screen.active_bindings.get("enter")):
            await self.app.run_action(enter.binding.action, enter.node)

    def on_descendant_focus(self) -> None:
        self.hints.refresh()

    def on_input_changed(self) -> None:
        self._stale.set()

    def on_input_submitted(self) -> None:
        self.rows.focus()

    def _hints(self) -> RenderableType:
        own = {
            a.binding.id: a.binding for a in self.screen.active_bindings.values() if a.node is self
        }
        keys = sorted(own.values(), key=lambda key: not key.action.startswith("act("))
        shown = (key for key in keys if key.id not in ("page_up", "page_down", "view.back"))
        return hints((key_name(key.key), key.description.lower()) for key in shown)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "search":
            return self.screen.focused is not self.box
        if action != "act":
            return True
        needs: Act = getattr(self, str(parameters[0])).act
        return needs.applies_to(self.row)

    def action_act(self, name: str) -> None:
        method = getattr(self, name)
        row = self.row

        async def run() -> None:
            await (method(row) if method.act.on else method())
            self._stale.set()

        self.yabby.attempt(run())

    def action_search(self) -> None:
        self.box.display = True
        self.screen.set_focus(self.box)

    def action_page(self, step: int) -> None:
        self.detail.turn_page(step)

    async def action_back(self) -> None:
        if self.box.display:
            self.box.value = ""
            self.box.display = False
            self.screen.set_focus(self.rows)
        else:
            await self.yabby.show("chat")
