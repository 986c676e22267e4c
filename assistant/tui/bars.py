"""The lines above and below every view."""

from collections.abc import Callable
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text
from textual import events
from textual.app import RenderResult
from textual.timer import Timer
from textual.widget import Widget

from assistant.core.text import dollars
from assistant.rpc.app import AppStatus
from assistant.tui.draw import Line, Part, joined, meter, text
from assistant.tui.parts import InApp
from assistant.tui.views import VIEWS

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
WIDE = 120  # columns


class Bar(InApp, Widget):
    """A line or two that a function draws."""

    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[], RenderableType], **options: Any) -> None:
        super().__init__(**options)
        self.draw = draw

    def render(self) -> RenderResult:
        return Group(self.draw())  # drawn by Rich, which knows the roles of the colours


class Tabs(Bar):
    def __init__(self) -> None:
        super().__init__(self._tabs)
        self.attention = False

    def _tabs(self) -> RenderableType:
        app = self.yabby
        width = self.size.width
        tabs = []
        for name in ("chat", *VIEWS):
            here = name == app.view
            if width < 80 and not here:
                continue
            key = f"{app.key_for(name)} " if width >= WIDE and name != "chat" else ""
            dot = "•" if name == "today" and self.attention else " "
            resting_role = "" if key else "muted"
            label = (name.title(), "title" if here else resting_role)
            tab = text(" ", (key, "muted"), label, (dot, "warn"), style="chosen" if here else "")
            tab.apply_meta({"view": name})
            tabs.append(tab)
        brand = text((" yabby ", "title"), ("│", "line")) if width >= WIDE + 10 else text()
        hint = f"{app.key_for('palette')} palette  {app.key_for('help')} help "
        return Line(text(brand, Text().join(tabs)), (hint if self.has_hint else "", "muted"))

    @property
    def has_hint(self) -> bool:
        width = self.size.width
        return 40 < width < 80 or WIDE > width > 104 or width > WIDE + 30

    def on_click(self, event: events.Click) -> None:
        if view := event.style.meta.get("view"):
            self.app.call_later(self.yabby.show, view)


class StatusLine(Bar):
    """Which session, which model, how full, what it has cost, and what is going on."""

    def __init__(self) -> None:
        super().__init__(self._status)
        self.status: AppStatus | None = None
        self.waiting = 0
        self._spinner: Timer | None = None
        self._frame = 0

    @property
    def is_working(self) -> bool:
        return self.status is not None and self.status["state"] == "running"

    def update(self, status: AppStatus | None, waiting: int) -> None:
        self.status = status
        self.waiting = waiting
        running = self.is_working
        if running and not self._spinner:
            self._spinner = self.set_interval(0.125, self._spin)
        elif self._spinner and not running:
            self._spinner.stop()
            self._spinner = None
        self.refresh()

    def _spin(self) -> None:
        self._frame += 1
        self.refresh()

    def _status(self) -> RenderableType:
        app = self.yabby
        now = self.status
        if app.link.is_away:
            return Line(("○ The daemon is away. Sending a message starts it.", "warn"))
        if not now:
            return Line((app.chat.session, "bold"))
        state: list[Part] = []
        if now["state"] == "running":
            state += [(f"{SPINNER[self._frame % len(SPINNER)]} working", "accent")]
            state += [(f"{app.key_for('stop')} stops", "muted")] if app.view == "chat" else []
        if self.waiting:
            state.append((f"◆ {self.waiting} waiting", "warn"))
        mode = (now["mode"], "bad" if now["mode"] == "bypassPermissions" else "info")
        agent = (f"with {now['agent']}", "info") if now["agent"] else ""
        left = joined(
            [(now["name"], "bold"), agent, mode if now["mode"] != "default" else "", *state]
        )
        context = text(f"{now['tokens']:,} tokens")
        if now["window"]:
            share = now["tokens"] / now["window"]
            context = text(meter(share, 6, "warn" if share > 0.8 else "info"), f" {share:.0%}")
        model = (now["model"] or "no model").rpartition("/")[2] if self.size.width > 60 else ""
        right = joined([model, context, dollars(now["cost"])], style="muted")
        help = text(f" · {app.key_for('help')} help", style="muted")
        room = self.size.width - left.cell_len - right.cell_len - 2
        if app.view == "chat" and not app.tabs.has_hint and help.cell_len <= room:
            left.append_text(help)
        return Line(left, right)
