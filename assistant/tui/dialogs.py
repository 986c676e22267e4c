"""The few kinds of question that the app puts: confirm, fill in, pick and edit."""

import math
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from rich.console import Group, RenderableType
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input

from assistant.core.errors import YabbyError
from assistant.core.text import visible
from assistant.files import read_note
from assistant.tui.approval import READING_TIME
from assistant.tui.bars import Bar
from assistant.tui.composer import TextBox
from assistant.tui.draw import Line, Part, hints, text
from assistant.tui.parts import InApp
from assistant.tui.sheet import Block, Sheet

if TYPE_CHECKING:
    from assistant.tui.app import YabbyApp

T = TypeVar("T")
Action = Callable[[], Awaitable[object]]


class LineBox(Input):
    def on_mount(self) -> None:
        self.cursor_blink = False


class Dialog(InApp, ModalScreen[T | None]):
    """Gives None if it is cancelled."""

    AUTO_FOCUS = "*"
    BINDINGS = [Binding("escape", "cancel", "Cancel")]
    keys: Sequence[tuple[str, str]] = ()

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading
        self._outcome: list[RenderableType] = []
        self._foot = Bar(lambda: Group(*self._outcome, hints([*self.keys, ("Esc", "close")])))
        self._busy = False

    def compose(self) -> ComposeResult:
        title = Bar(lambda: Line((self.heading, "title")), id="title")
        yield Vertical(title, *self.body(), self._foot, id="box")

    def body(self) -> Iterable[Widget]:
        return ()

    def report(self, words: str, role: str) -> None:
        self._outcome = [text((words, role))]
        self._foot.refresh(layout=True)
        self.call_after_refresh(self._foot.scroll_visible, animate=False)

    def finish(self, work: Callable[[], Awaitable[object]], result: T) -> None:
        """Close once the work succeeds. If it fails, say why and keep what was typed."""

        async def run() -> None:
            try:
                await work()
            except YabbyError as error:
                self.report(str(error), "bad")
            else:
                self.dismiss(result)
            finally:
                self._busy = False

        if not self._busy:
            self._busy = True
            self.report("Checking…", "muted")
            self.run_worker(run())

    def action_cancel(self) -> None:
        self.dismiss(None)


class NoticeDialog(Dialog[bool]):
    def __init__(self, heading: str, *details: RenderableType) -> None:
        super().__init__(heading)
        self.sheet = Sheet()
        self.sheet.blocks = [Block(part, gap=True) for part in details]

    def body(self) -> Iterable[Widget]:
        yield self.sheet


class Confirm(NoticeDialog):
    BINDINGS = [("y", "agree", "Yes"), ("n", "cancel", "No")]
    keys = [("y", "yes"), ("n", "no")]
    _shown = math.inf

    def on_mount(self) -> None:
        self._shown = time.monotonic()

    def action_agree(self) -> None:
        if time.monotonic() - self._shown > READING_TIME:  # else it was typed for the chat
            self.dismiss(True)


class Field(NamedTuple):
    name: str
    label: str
    value: str = ""
    secret: bool = False


class FormDialog(Dialog[dict[str, str]]):
    """Gives the fields by name, once `submit` has accepted them."""

    BINDINGS = [
        Binding("ctrl+y", "copy", "Copy"),
        Binding("tab", "app.focus_next", priority=True),  # before the keys that follow it
    ]
    keys = [("Enter", "save"), ("Tab", "next field")]

    def __init__(
        self,
        heading: str,
        fields: Sequence[Field],
        submit: Callable[..., Awaitable[object]],
        intro: str = "",
    ) -> None:
        super().__init__(heading)
        self.submit = submit
        self.intro = intro
        self.boxes = {f: LineBox(visible(f.value), password=f.secret) for f in fields}
        self.keys = self.keys[: len(fields)]
        self.manifest = re.search(r"^\{.*\}$", intro, re.M)  # to be pasted into a web page
        if self.manifest:
            self.keys.append(("Ctrl+Y", "copy the manifest"))

    def body(self) -> Iterable[Widget]:
        if self.intro:
            yield Bar(text(self.intro, "\n").copy)
        for field, box in self.boxes.items():
            yield Bar(text((field.label, "muted")).copy)
            yield box

    def action_copy(self) -> None:
        if self.manifest:
            self.yabby.copy(self.manifest[0])

    def on_input_submitted(self) -> None:
        values = {field.name: box.value.strip() for field, box in self.boxes.items()}
        self.finish(lambda: self.submit(**values), values)


class Option(Block, Generic[T]):
    selectable = True

    def __init__(self, value: T, label: Part, note: str = "") -> None:
        super().__init__(Line(label, (note, "muted")))
        self.value = value
        self.label = text(label).plain


Source = Callable[[str], Awaitable[list[Option[T]]]]


class Picker(Dialog[T]):
    """Gives an option's value. The options are a list to filter, or come from what is typed."""

    BINDINGS = [("up", "move(-1)", "Previous"), ("down", "move(1)", "Next")]
    keys = [("↑↓", "move"), ("Enter", "choose")]

    def __init__(
        self, heading: str, options: list[Option[T]] | Source[T], prompt: str = "Filter"
    ) -> None:
        super().__init__(heading)
        self.options = options
        self.box = LineBox(placeholder=prompt)
        self.sheet = Sheet()
        self.sheet.can_focus = False
        self._listed: str | None = None

    def body(self) -> Iterable[Widget]:
        return self.box, self.sheet

    async def on_mount(self) -> None:
        await self._list()

    async def on_input_changed(self) -> None:
        await self._list()

    async def _list(self) -> None:
        if (query := self.box.value.strip()) == self._listed:
            return
        self._listed = query
        found: list[Option[T]] = []
        if isinstance(self.options, list):
            words = query.lower().split()
            found = [o for o in self.options if all(word in o.label.lower() for word in words)]
        elif query and not self.yabby.link.is_away:
            try:
                found = await self.options(query)
            except YabbyError as error:
                self.report(str(error), "bad")
        self.sheet.fill(found or [Block(text(("Nothing matches." if query else "", "muted")))])
        self.sheet.select(found[0] if found else None)

    def action_move(self, step: int) -> None:
        self.sheet.action_move(step)

    async def on_input_submitted(self) -> None:
        await self._list()
        if isinstance(self.sheet.cursor, Option):
            self.dismiss(self.sheet.cursor.value)

    def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        if isinstance(event.block, Option):
            self.dismiss(event.block.value)


class Editor(Dialog[bool]):
    BINDINGS = [("ctrl+s", "save", "Save"), ("ctrl+g", "outside", "Use $EDITOR")]

    def __init__(
        self,
        heading: str,
        source: str,
        save: Callable[[str], Awaitable[object]],
        verb: str = "save",
    ) -> None:
        super().__init__(heading)
        self.source = source
        self.save = save
        self.box = TextBox(_shown(source))
        self.keys = [("Ctrl+S", verb), ("Ctrl+G", "$EDITOR")]
        self._warned = ""

    def body(self) -> Iterable[Widget]:
        yield self.box

    def on_mount(self) -> None:
        self._unchanged = self.box.text
        if _shown(self.source) != self.source:
            self.report("Control codes are spelt out here. An edit saves them so.", "warn")

    def action_save(self) -> None:
        edited = self.source if self.box.text == self._unchanged else self.box.text
        self.finish(lambda: self.save(edited), True)

    def action_outside(self) -> None:
        if (edited := edit_outside(self.yabby, self.box.text)) is not None:
            self.box.text = _shown(edited)

    def action_cancel(self) -> None:
        if self.box.text in (self._unchanged, self._warned):
            self.dismiss(None)
        else:
            self._warned = self.box.text
            self.report("Not saved. Esc again throws your changes away.", "warn")


def _shown(source: str) -> str:
    return "\r\n".join(map(visible, source.split("\r\n")))


def edit_outside(app: "YabbyApp", source: str) -> str | None:
    """The text after the owner's own editor, or None if that failed."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "message.md")
        file.write_text(source, "utf-8", errors="replace")
        with app.suspend():
            usual = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the editor
            code = subprocess.call(f"{editor} {shlex.quote(str(file))}", shell=True)
            signal.signal(signal.SIGINT, usual)
        if code == 0:
            return read_note(file)
    app.say(f"{editor} ended with status {code}, so nothing was changed.", "error")
    return None
