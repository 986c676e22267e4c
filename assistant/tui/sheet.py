"""A scrolling run of blocks: the transcript, every list and every pane of details.

A block is lines of text, not a widget, so a long sheet costs no more to lay out than a short one.
"""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from assistant.core.text import visible

Lines = list[list[Segment]]
MARGINS = 4  # columns: two for the cursor, two for the scroll bar


def lines_of(console: Console, body: RenderableType, width: int) -> Lines:
    return console.render_lines(body, console.options.update(width=width, height=None), pad=False)


class Block:
    selectable = False  # whether the cursor stops on it
    gap = False  # whether a blank line comes before it
    drawn: tuple[object, Lines] | None = None  # set it to None to have the block drawn again

    def __init__(self, body: RenderableType = "", gap: bool = False) -> None:
        self.body = body
        self.gap = gap

    def draw(self) -> RenderableType:
        return self.body

    def lines(self, console: Console, width: int, theme: str) -> Lines:
        if not self.drawn or self.drawn[0] != (width, theme):
            self.drawn = (width, theme), lines_of(console, self.draw(), width)
        return self.drawn[1]

    def follows_closely(self, other: "Block") -> bool:
        return not self.gap


class Sheet(ScrollView):
    BINDINGS = [
        Binding("up,k", "move(-1)", "Previous", show=False, id="list.up"),
        Binding("down,j", "move(1)", "Next", show=False, id="list.down"),
    ]

    class Moved(Message):
        """The cursor is on another block."""

    class Clicked(Message):
        def __init__(self, block: Block, again: bool) -> None:
            super().__init__()
            self.block = block
            self.again = again

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.blocks: list[Block] = []
        self.cursor: Block | None = None
        self.following = False  # whether the end stays in sight as it grows
        self._rows: Lines = []
        self._strips: LRUCache[int, tuple[object, Strip]] = LRUCache(300)
        self._base = Style()
        self._laid: list[Block] = []
        self._tops: list[int] = []

    def show(self, *parts: RenderableType | None) -> None:
        """Replace everything by these parts, a blank line apart."""
        self.fill(Block(part, gap=True) for part in parts if part)

    def fill(self, blocks: Iterable[Block]) -> None:
        self.blocks = list(blocks)
        self.lay_out()

    def lay_out(self) -> None:
        """Draw the blocks that changed, keeping the reader's place."""
        if (width := self.size.width - MARGINS) < 1:
            self.refresh(layout=True)
            return
        top = int(self.scroll_y)
        held = self._block_at(top)
        within = top - self._tops[self._laid.index(held)] if held else 0
        in_sight = range(top, top + self.size.height)
        before = [self._rows[row : row + 1] for row in in_sight]
        self._draw(width)
        if held in self._laid and held:
            top = min(self._tops[self._laid.index(held)] + within, len(self._rows))
        following = self.following
        if (size := Size(width, len(self._rows))) != self.virtual_size:
            # Unless its height follows its content, nothing else on the screen has to move.
            self.set_reactive(Sheet.virtual_size, size)
            self._scroll_update(size)
            self.refresh(repaint=False, layout=self.styles.is_auto_height)
        self.scroll_target_y = self.scroll_y = self.max_scroll_y if following else top
        self.following = following
        for row, line in zip(in_sight, before, strict=True):  # scrolling has repainted them all
            if self._rows[row : row + 1] != line:
                self.refresh_line(row)

    def _draw(self, width: int) -> None:
        self._rows = []
        self._tops = []
        self._laid = list(self.blocks)
        console = self.app.console
        theme = self.app.theme
        above = None
        for block in self.blocks:
            if above and not block.follows_closely(above):
                self._rows.append([])
            self._tops.append(len(self._rows))
            self._rows += block.lines(console, width, theme)
            above = block

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda theme: self.lay_out())

    def on_resize(self) -> None:
        self.lay_out()
        self._bring_into_sight(self.cursor)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._draw(max(1, width - MARGINS))  # now, so that its first frame is whole
        return max(1, len(self._rows))

    def _block_at(self, row: int) -> Block | None:
        return self._laid[bisect_right(self._tops, row) - 1] if self._laid else None

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style  # slow to work out, so once a frame
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        row = y + int(self.scroll_y)
        line = self._rows[row] if row < len(self._rows) else []
        chosen = bool(line and self.cursor and self._block_at(row) is self.cursor)
        span = self.text_selection.get_span(row) if self.text_selection else None
        looks = line, chosen, span, self._base, self.size.width
        if (known := self._strips.get(row)) is None or known[0] != looks:
            self._strips[row] = known = looks, self._strip(row, line, chosen, span)
        return known[1]

    def _strip(
        self, row: int, line: list[Segment], chosen: bool, span: tuple[int, int] | None
    ) -> Strip:
        style = self.app.console.get_style
        base = self._base
        margin = Segment("  ")
        if chosen:
            base = base + style("chosen")
            margin = Segment("▎ ", style("accent"))
        # Markdown can spell a control code as an entity, so the last check is made here.
        strip = Strip([margin, *(Segment(visible(part.text), part.style) for part in line)])
        if span:
            start = len(strip.text[: span[0]])
            end = strip.cell_length if span[1] < 0 else span[1]
            marked = Segment.apply_style(strip.crop(start, end), post_style=style("selected"))
            strip = Strip([*strip.crop(0, start), *marked, *strip.crop(end)])
        return strip.adjust_cell_length(self.size.width).apply_style(base).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        rows = ("  " + "".join(part.text for part in row).rstrip() for row in self._rows)
        return selection.extract("\n".join(rows)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def select(self, block: Block | None) -> None:
        self.cursor = block
        self._bring_into_sight(block)
        self.refresh()
        self.post_message(self.Moved())

    def _bring_into_sight(self, block: Block | None) -> None:
        if block in self._laid and block and block.drawn:
            top = self._tops[self._laid.index(block)]
            height = self.size.height
            lowest = top + min(len(block.drawn[1]), height) - height
            row = max(min(self.scroll_y, top - 1), lowest)  # with its heading, if it has one
            is_first = block is next((each for each in self._laid if each.selectable), None)
            self.scroll_to(y=max(0, lowest) if is_first else row, animate=False)

    def action_move(self, step: int) -> None:
        if not (stops := [block for block in self.blocks if block.selectable]):
            self.scroll_to(y=self.scroll_y + step, animate=False)
            return
        place = (
            stops.index(self.cursor) + step if self.cursor in stops else min(0, step) % len(stops)
        )
        self.select(stops[max(0, min(place, len(stops) - 1))])

    def turn_page(self, step: int) -> None:
        self.scroll_to(y=self.scroll_y + step * max(1, self.size.height - 2), animate=False)

    def on_click(self, event: events.Click) -> None:
        if (spot := event.get_content_offset(self)) and not self.text_selection:
            row = spot.y + int(self.scroll_y)
            if row < len(self._rows) and (block := self._block_at(row)) and block.selectable:
                self.post_message(self.Clicked(block, block is self.cursor))
