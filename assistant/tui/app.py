"""The app's shell: the views, the connection, and what is the same in all of them."""

import asyncio
import json
import os
import socket
import time
import traceback
import weakref
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.color import ColorParseError
from textual.containers import Container
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import Worker

from assistant.core import events as e
from assistant.core.errors import YabbyError
from assistant.core.text import shorten, visible
from assistant.daemon.protocol import Disconnected
from assistant.home import Home
from assistant.rpc.app import AppApi, AppSettings, ThemeName
from assistant.rpc.approvals import ApprovalsApi
from assistant.rpc.turn import TurnApi
from assistant.tui import look, views
from assistant.tui.bars import WIDE, StatusLine, Tabs
from assistant.tui.chat import Chat
from assistant.tui.draw import Clock, text
from assistant.tui.driver import SleepingDriver
from assistant.tui.link import RuntimeLink
from assistant.tui.parts import key_name
from assistant.tui.updates import Update

T = TypeVar("T")
ROOM_FOR_GLANCE = 140  # columns
AWAY_SECONDS = 30  # without a key, for terminals that do not report focus
APPROVAL_EVENTS = (e.ApprovalRequested, e.ApprovalAnswered, e.ApprovalCancelled)
CALL_EVENTS = (e.ToolStarted, e.ToolFinished, *APPROVAL_EVENTS)
# Besides approvals, these topics change the status line, and so do these events of its session.
STATUS_TOPICS = {"config", "inbox", "sessions"}
STATUS_EVENTS = (
    e.TurnStarted,
    e.TurnPaused,
    e.TurnEnded,
    e.EpochStarted,
    e.MessageReceived,
    e.MessageDropped,
    e.ModelReplied,
)


class YabbyApp(App[None], inherit_bindings=False):
    TITLE = "Yabby"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "Composer"
    ENABLE_COMMAND_PALETTE = False  # ours is in palette.py
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (WIDE, "wide")]
    VERTICAL_BREAKPOINTS = [(0, "short"), (30, "tall")]
    BINDINGS = [
        Binding("f1", "help", "Help", id="help", priority=True),
        Binding("ctrl+p", "palette", "Command palette", id="palette", priority=True),
        *(
            Binding(
                f"f{n},alt+{n}", f"show('{name}')", f"Go to {name.title()}", id=name, priority=True
            )
            for n, name in enumerate(views.VIEWS, 2)
        ),
        Binding("alt+1", "show('chat')", "Go to Chat", id="chat", priority=True),
        Binding("ctrl+t", "switch_theme", "Light or dark theme", id="theme"),
        Binding("ctrl+c", "interrupt", "Copy, clear, stop or quit", id="interrupt"),
        Binding("ctrl+q", "quit", "Quit; work goes on", id="quit", priority=True),
    ]

    def __init__(self, home: Home, session: str, connect: Callable[[], socket.socket]) -> None:
        super().__init__(SleepingDriver, ansi_color="NO_COLOR" in os.environ or None)
        self.animation_level = "none"
        self.link = RuntimeLink(home, self._take_update, self._take_connection)
        self._connect = connect
        self.clock = Clock()
        self.chat = Chat(session)
        self.tabs = Tabs()
        self.status_line = StatusLine()
        self.holder = Container(self.chat, id="views")
        self.view = "chat"
        self.keys: dict[str, str] = {}
        self.cwd = os.path.expanduser("~")
        with suppress(OSError):  # the folder may be deleted, before or while the app is open
            self.cwd = os.getcwd()
        self.failure: YabbyError | None = None
        self._settings: AppSettings | None = None
        self._status_due = asyncio.Event()
        self._interrupted = 0.0
        self._last_key = time.monotonic()
        self._look_file = home.root / "look.json"  # so that the first frame has the right colours
        try:
            self._apply_theme(*json.loads(self._look_file.read_text()))
        except (OSError, ValueError, LookupError, TypeError, ColorParseError):
            self._apply_theme("dark", {})

    def compose(self) -> ComposeResult:
        yield from (self.tabs, self.holder, self.status_line)

    def on_mount(self) -> None:
        self.call_after_refresh(lambda: self.run_worker(self._stay_connected()))
        self.run_worker(self._keep_status())
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))  # after `fg`

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._last_key = event.time
            self.link.note_use()
            if self.chat.panel.intercept(event):
                return
        await super().on_event(event)

    def _fatal_error(self) -> None:
        """Textual's own report prints every local variable, which may hold a key."""
        self.panic(text(traceback.format_exc()))

    @property
    def unsent(self) -> str:
        """What the owner typed and no daemon took."""
        chat = self.chat
        draft = [chat.composer.text] if chat.composer.text != chat.kept else []
        return "\n".join([*chat.unsent.values(), *draft])

    # For the views

    def attempt(self, work: Coroutine[Any, Any, object], replacing: str | None = None) -> None:
        """Talk to the daemon without holding up the keys, and show any error.

        `replacing` names the work, and cancels any of that name that is still under way.
        """

        async def guarded() -> None:
            try:
                await work
            except Disconnected:
                pass  # the status line says so, and everything is loaded again afterwards
            except YabbyError as error:
                self.say(str(error), "error")

        name = replacing or "attempt"
        worker: Worker[None] = self.run_worker(guarded, name, name, exclusive=bool(replacing))
        weakref.finalize(worker, work.close)  # in case it is replaced before it begins

    async def ask(self, dialog: Screen[T]) -> T | None:
        answer = asyncio.Future[T | None]()
        self.call_later(self.push_screen, dialog, answer.set_result)
        return await asyncio.shield(answer)

    def say(self, words: str, severity: SeverityLevel = "information") -> None:
        seconds = 12 if severity == "error" else 4 + len(words) / 30  # long enough to read
        self.notify(visible(words), severity=severity, markup=False, timeout=seconds)

    def copy(self, words: str) -> None:
        self.copy_to_clipboard(words)
        self.say("Copied.")

    def key_for(self, id: str) -> str:
        """The first key of a binding of the app or the chat, as the owner has mapped it."""
        bindings = Binding.make_bindings([*self.BINDINGS, *Chat.BINDINGS])
        return key_name(self.keys.get(id) or next(b.key for b in bindings if b.id == id))

    async def open_session(self, name: str, seq: int | None = None) -> None:
        await self.show("chat")
        await self.chat.open(name)
        if seq:
            await self.chat.transcript.reveal(seq)

    async def show_question(self, id: str) -> None:
        self.chat.panel.offer(await self.link.call(ApprovalsApi.list_), first=id)
        await self.show("chat")

    async def show(self, name: str, row: object = None) -> None:
        """Go to a view, and there to the row with this key."""
        self.view = name
        if not any(child.id == name for child in self.holder.children):
            await self.holder.mount(views.kind(name)(id=name))
        for child in self.holder.children:
            child.display = child.id == self.view
        self.chat.panel.restart_guard()
        takes_keys = "Composer" if self.view == "chat" else f"#{self.view} #rows"
        self.screen.set_focus(self.holder.query_one(takes_keys))
        await self._fit_glance()
        self.tabs.refresh()
        self.status_line.refresh()
        self._tell_view("shown", row)

    def _tell_view(self, topic: str, row: object = None) -> None:
        for view in self.holder.children:
            if view.display:
                view.post_message(views.Stale(topic, row))

    async def _fit_glance(self) -> None:
        wanted = self.view == "chat" and self.size.width >= ROOM_FOR_GLANCE
        if wanted and self.chat.transcript.fold and not self.holder.query("#glance"):
            await self.holder.mount(views.kind("glance")(id="glance"))
        for glance in self.holder.query("#glance"):
            glance.display = wanted
            if wanted:
                glance.post_message(views.Stale("shown"))

    def on_resize(self) -> None:
        if self.chat.transcript.fold:
            self.call_after_refresh(self._fit_glance)

    # The daemon

    async def _stay_connected(self) -> None:
        try:
            await self.link.keep_up(self._connect)
        except YabbyError as error:
            self.failure = error
            await self.action_quit()

    def _take_connection(self, is_up: bool) -> None:
        if not self.is_running:
            return
        if is_up:
            self.attempt(self._start(), replacing="start")
            self._tell_view("connected")
        else:
            self.status_line.update(None, 0)

    def _take_update(self, update: Update) -> None:
        if not self.is_running:  # events still arrive while it closes
            return
        event = update.event
        own = update.session == self.chat.session
        if own:
            self.chat.transcript.take(update)
        match event:
            case e.TextDelta() | e.ThinkingDelta():
                return
            case e.ApprovalRequested(approval) if approval.completes_card:
                self._call_owner("needs your answer")
            case e.Delivered():
                self._call_owner(f"{event.source}: {event.text}", if_away=True)
            case e.TurnEnded() if own:
                self._call_owner(event.text or event.reason, if_away=True)
            case e.Changed("config"):
                self.attempt(self._load_settings())
            case e.Changed("history") if own:
                self.attempt(self.chat.catch_up(), replacing="catch-up")
        if update.parent and isinstance(event, CALL_EVENTS):
            self.attempt(self.chat.transcript.load_steps(), replacing="steps")
        topic = event.topic if isinstance(event, e.Changed) else event.type
        self._tell_view(topic)
        changes_own_status = own and isinstance(event, STATUS_EVENTS)
        if changes_own_status or topic in STATUS_TOPICS or isinstance(event, APPROVAL_EVENTS):
            self.refresh_status()

    async def _start(self) -> None:
        settings = await self._load_settings()
        self.link.note_use()
        await self.chat.catch_up()
        self.call_later(self._fit_glance)
        if not settings["model"]:
            self.ask_for_model()
            return
        await self.link.call(TurnApi.warm_up, session=self.chat.session)
        if settings["first_run"] and len(self.screen_stack) == 1:
            from assistant.tui.setup import confirm_zone

            self.attempt(confirm_zone(self), replacing="setup")

    def ask_for_model(self) -> None:
        from assistant.tui.setup import choose_model

        if len(self.screen_stack) == 1:
            self.attempt(choose_model(self), replacing="setup")

    def refresh_status(self) -> None:
        self._status_due.set()

    async def _keep_status(self) -> None:
        while await self._status_due.wait():
            self._status_due.clear()
            with suppress(YabbyError):
                if self.chat.transcript.fold:  # the conversation comes first
                    cards = await self.link.call(ApprovalsApi.list_)
                    status = await self.link.call(AppApi.status, id=self.chat.session_id)
                    if not self.is_running:
                        return
                    if status and status["name"] == self.chat.session:
                        self.chat.update(status, cards)
                        self.status_line.update(status, len(cards))
                        self.tabs.attention = bool(cards or status["unseen"])
                        self.tabs.refresh()
                    else:
                        self.attempt(self.chat.catch_up(), replacing="catch-up")
            await asyncio.sleep(0.05)  # a burst of events makes one more round, not one each

    async def _load_settings(self) -> AppSettings:
        settings = await self.link.call(AppApi.settings)
        keys_before = self._settings["keys"] if self._settings else {}
        self._settings = settings
        self.clock.zone = ZoneInfo(settings["timezone"]) if settings["timezone"] else None
        self.clock.skew = settings["now"] - time.time()
        if settings["keys"] != keys_before:
            from assistant.tui.keymap import checked

            self.keys, faults = checked(settings["keys"], type(self))
            self.set_keymap(self.keys)
            for fault in faults:
                self.say(f"app.keys in config.yaml: {fault}", "error")
        try:
            if self._apply_theme(settings["theme"], settings["colors"]):
                with suppress(OSError):
                    self._look_file.write_text(json.dumps([settings["theme"], settings["colors"]]))
        except ColorParseError as error:
            self.say(f"app.colors in config.yaml: {error}", "error")
        return settings

    def _apply_theme(self, name: str, colors: dict[str, str]) -> bool:
        """Whether that changed anything."""
        theme, styles = look.themes(name, colors)
        if changed := theme.name != self.theme:
            self.console.push_theme(styles)
            self.register_theme(theme)
            self.theme = theme.name
        return changed

    def on_app_focus(self) -> None:
        self.attempt(self._load_settings(), replacing="settings")  # perhaps edited meanwhile

    def _call_owner(self, words: str, if_away: bool = False) -> None:
        present = self.app_focus and time.monotonic() - self._last_key < AWAY_SECONDS
        wanted = self._settings is None or self._settings["notify"]
        if wanted and self._driver and not (if_away and present):
            self.bell()
            self._driver.write(f"\x1b]9;{self.title}: {visible(shorten(words))}\x07")

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        in_dialog = len(self.screen_stack) > 1
        return not (in_dialog and action in ("help", "palette", "show"))

    async def action_show(self, name: str) -> None:
        await self.show(name)

    def action_help(self) -> None:
        from assistant.tui.palette import Help

        self.push_screen(Help(self))

    def action_palette(self) -> None:
        from assistant.tui.palette import palette

        self.attempt(palette(self))

    def action_switch_theme(self) -> None:
        async def switch() -> None:
            is_light = self._settings and self._settings["theme"] == "light"
            other: ThemeName = "dark" if is_light else "light"
            await self.link.call(AppApi.set_theme, theme=other)
            await self._load_settings()

        self.attempt(switch())

    async def action_interrupt(self) -> None:
        if self.view == "chat" and self.chat.composer.text:
            self.chat.composer.clear()
        elif self.view == "chat" and self.status_line.is_working:
            self.chat.action_stop()
        elif time.monotonic() - self._interrupted < 2:
            await self.action_quit()
        else:
            self._interrupted = time.monotonic()
            self.say("Press Ctrl+C again to quit. Work goes on without the app.")

    async def action_quit(self) -> None:
        with suppress(YabbyError, TimeoutError):
            await asyncio.wait_for(self.chat.keep_draft(), 0 if self.link.is_away else 2)
        self.exit()
