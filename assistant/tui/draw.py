"""Small things to draw with. No string passes through here as markup or as a control code."""

import time
from collections.abc import Iterable
from datetime import datetime, tzinfo

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from assistant.core.text import visible

Part = str | tuple[str, str] | Text

# One sign and one colour for each state, so that neither has to carry the meaning alone.
_MARKS = {
    ("✓", "good"): "ok ran done completed passed valid allow allowed",
    ("●", "info"): "running queued new",
    ("◆", "warn"): "waiting awaiting ask missed unknown",
    ("✗", "bad"): "failed denied deny invalid blocked",
    ("‖", "muted"): "paused",
    ("○", "muted"): "pending skipped quiet stopped off",
}
MARKS = {state: mark for mark, states in _MARKS.items() for state in states.split()}


def mark(state: str) -> tuple[str, str]:
    return MARKS.get(state, ("·", "muted"))


def text(*parts: Part, style: str = "") -> Text:
    """Each part is a string, or a string and the role to draw it in."""
    whole = Text(style=style, overflow="fold", tab_size=4)
    for part in parts:
        if isinstance(part, Text):
            whole.append_text(part)
        else:
            words, role = (part, None) if isinstance(part, str) else part
            whole.append(visible(words.replace("\r\n", "\n")), role)
    return whole


def joined(parts: Iterable[Part | None], by: str = " · ", style: str = "") -> Text:
    return text(style=style).append_text(text((by, "muted")).join(text(p) for p in parts if p))


def meter(share: float, width: int, role: str = "accent") -> Text:
    filled = min(width, max(round(share * width), share > 0))
    return text(("━" * filled, role), ("─" * (width - filled), "line"))


def facts(*pairs: tuple[str, Part | None]) -> Table:
    """Labelled values, leaving out the empty ones."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in pairs:
        if value:
            table.add_row(text((label, "muted")), text(value))
    return table


class Line:
    """One line, with `right` against the far edge. What does not fit is cut from `left` first."""

    def __init__(self, left: Part, right: Part = "") -> None:
        self.left, self.right = (Text(" ").join(text(p).split("\n")) for p in (left, right))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        left = self.left.copy()
        right = self.right.copy()
        width = options.max_width
        left.expand_tabs(1)
        right.expand_tabs(1)
        right.truncate(max(width // 2, width - left.cell_len - 2, 1), overflow="ellipsis")
        gap = 2 if right else 0
        left.truncate(max(1, width - right.cell_len - gap), overflow="ellipsis", pad=True)
        yield from text(left, " " * gap, right).render(console, "\n")


class Indent:
    """Something drawn after a margin. Its `first` line may have a margin of its own."""

    def __init__(
        self, body: RenderableType, margin: Part = "  ", first: Part = "", fill: str = "none"
    ) -> None:
        self.body = body
        self.margin = text(margin)
        self.first = text(first or margin)
        self.fill = fill

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        inner = options.update(width=max(1, options.max_width - self.margin.cell_len))
        fill = console.get_style(self.fill)
        first, margin = (
            list(Segment.apply_style(edge.render(console), fill))
            for edge in (self.first, self.margin)
        )
        for number, line in enumerate(console.render_lines(self.body, inner, style=fill)):
            yield from (*(margin if number else first), *line, Segment.line())


class Clock:
    """The daemon's time and zone. Times are shown as times, never as "ago", so nothing ticks."""

    def __init__(self) -> None:
        self.zone: tzinfo | None = None
        self.skew = 0.0

    def now(self) -> datetime:
        return datetime.fromtimestamp(time.time() + self.skew, self.zone)

    def show(self, moment: float | str | None) -> str:
        if not moment:
            return ""
        if isinstance(moment, str):
            moment = datetime.fromisoformat(moment).timestamp()
        then = datetime.fromtimestamp(moment, self.zone)
        now = self.now()
        days = (then.date() - now.date()).days
        if abs(days) > 6:
            return f"{then.day} {then:%b %H:%M}" if then.year == now.year else f"{then:%Y-%m-%d}"
        day = {-1: "yesterday ", 0: "", 1: "tomorrow "}.get(days, f"{then:%a} ")
        return f"{day}{then:%H:%M}"


def hints(pairs: Iterable[tuple[str, str]]) -> Line:
    """Keys and what they do."""
    return Line(joined((text((key, "key"), (f" {does}", "muted")) for key, does in pairs), "  "))
