"""The chat view: the transcript, the approval panel and the input box, and what joins them."""

import asyncio
import os
from contextlib import nullcontext, suppress

from rich.console import Group, RenderableType
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.timer import Timer

from assistant.core.errors import YabbyError
from assistant.core.text import visible
from assistant.daemon.protocol import Disconnected, Json
from assistant.rpc.app import AppApi, AppStatus
from assistant.rpc.approvals import ApprovalsApi, Card, Scope, to_answer
from assistant.rpc.sessions import SessionsApi
from assistant.rpc.turn import TurnApi
from assistant.tui.approval import ApprovalPanel
from assistant.tui.bars import Bar
from assistant.tui.completion import Completions
from assistant.tui.composer import Composer
from assistant.tui.draw import Line, text
from assistant.tui.parts import InApp
from assistant.tui.transcript import Transcript

DRAFT_SECONDS = 0.5
SCOPES: dict[str, Scope] = {"turn": "turn", "always": "always", "share": "share"}  # by choice


class Chat(InApp, Vertical):
    BINDINGS = [
        Binding("escape", "stop", "Stop the turn", id="stop"),
        Binding("tab", "next_part", "Answer, or walk the messages", id="walk"),
        Binding("pageup", "page(-1)", "Scroll up", id="page_up", priority=True),
        Binding("pagedown", "page(1)", "Scroll down", id="page_down", priority=True),
        Binding("ctrl+o", "details", "Show or fold thinking and output", id="details"),
        Binding("ctrl+f", "search", "Search all conversations", id="search", priority=True),
        Binding("ctrl+g", "editor", "Write in $EDITOR", id="editor"),
        Binding("ctrl+n", "new_session", "New session", id="new_session"),
    ]
    about = """Enter sends. While Yabby works, Enter steers the turn and Escape stops it.
        Type / for a command and @ to attach a file."""

    def __init__(self, session: str) -> None:
        super().__init__(id="chat")
        self.session = session
        self.transcript = Transcript()
        self.panel = ApprovalPanel()
        self.completions = Completions()
        self.composer = Composer(self.completions)
        self.tray = Bar(self._tray, id="tray")
        self.unsent: dict[str, str] = {}  # by key, until the daemon has them
        self.kept = ""  # the draft as the daemon has it
        self._queued: list[str] = []
        self._files: list[str] = []
        self._keeping: Timer | None = None
        self._sending = asyncio.Lock()
        self.session_id = 0

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self.panel, self.tray, self.completions, self.composer)

    @property
    def in_front(self) -> bool:
        return self.display and self.screen.is_active

    async def open(self, session: str) -> None:
        if session == self.session:
            return
        await self.keep_draft()
        self.composer.clear()
        self.kept = ""  # so that the empty box does not replace the draft that was just kept
        await self._enter(session)

    async def catch_up(self) -> None:
        """Show the session afresh. It may have been rewound, renamed or deleted elsewhere."""
        name: str | None = self.session
        if self.session_id:
            name = await self.yabby.link.call(AppApi.name_of, id=self.session_id)
        if not name:
            self.yabby.say(f"The session {self.session} was deleted.")
        await self._enter(name or "main")

    async def _enter(self, session: str) -> None:
        entered = await self.yabby.link.call(AppApi.enter, session=session)
        self.session = session
        if entered["id"] != self.session_id:
            self.session_id = entered["id"]
            self.kept = entered["draft"]
            self.composer.sent = entered["sent"]
            self.composer.put(self.kept)
        await self.transcript.load(session)
        self.yabby.refresh_status()

    async def fork_at(self, seq: int, words: str) -> None:
        fork = await self.yabby.link.call(SessionsApi.fork, name=self.session, before=seq)
        await self.open(fork)
        self.composer.put(words)
        self.composer.focus()
        self.yabby.say(f"Forked to {fork}. The original is under Sessions.")

    def update(self, status: AppStatus, cards: list[Card]) -> None:
        self.panel.offer(cards)
        self._set_tray(status["queued"], self._files)
        self.app.title = visible(status["assistant_name"])
        self.composer.placeholder = f"Message {self.app.title}"

    # The input

    def _set_tray(self, queued: list[str], files: list[str]) -> None:
        if (queued, files) != (self._queued, self._files):
            self._queued = queued
            self._files = files
            self.tray.display = bool(queued or files)
            self.tray.refresh(layout=True)

    def _tray(self) -> RenderableType:
        queued = (Line(text(("queued  ", "muted"), words[:300])) for words in self._queued[-3:])
        names = ", ".join(map(os.path.basename, self._files))
        attached = [Line(text(("attach  ", "muted"), (names, "info")))] if names else []
        return Group(*queued, *attached)

    def on_text_area_changed(self) -> None:
        if self.panel.card:
            self.panel.show_readiness()
        if self._keeping:
            self._keeping.stop()
        self._keeping = self.set_timer(DRAFT_SECONDS, lambda: self.yabby.attempt(self.keep_draft()))
        words = self.composer.text
        if words.startswith("/") or "@" in words or self._files or self.completions.display:
            self.yabby.attempt(self._look_up(words), replacing="look-up")

    def on_descendant_focus(self) -> None:
        self.panel.show_readiness()

    async def _look_up(self, words: str) -> None:
        await self.completions.suggest(
            "" if self.composer.is_recalling else self.composer.before_cursor
        )
        files = await self.yabby.link.call(AppApi.mentioned, text=words, cwd=self.yabby.cwd)
        self._set_tray(self._queued, files)

    async def keep_draft(self) -> None:
        if (draft := self.composer.text) != self.kept:
            await self.yabby.link.call(AppApi.keep_draft, session=self.session, text=draft)
            self.kept = draft

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        status = self.yabby.status_line.status
        if event.text.strip() in ("/quit", "/exit"):
            self.app.call_later(self.app.action_quit)
        elif status is None or status["model"] or event.text.startswith("/"):
            self.transcript.follow()
            self.yabby.attempt(self.send(event.text, event.steers))
        else:
            self.composer.put(event.text)
            self.yabby.ask_for_model()

    async def send(self, words: str, steers: bool = True) -> None:
        link = self.yabby.link
        key = os.urandom(12).hex()
        session = self.session
        reply = None
        self.unsent[key] = words
        try:
            async with self._sending:
                while not reply:
                    link.revive()
                    # The key makes a second try the same message, but a command would run twice.
                    with nullcontext() if words.startswith("/") else suppress(Disconnected):
                        reply = await link.call(
                            AppApi.send, session, words, key, self.yabby.cwd, steers
                        )
        except YabbyError as error:
            from assistant.tui.blocks import Remark

            self.composer.put(words)
            self.transcript.add(Remark(str(error), "error"))
        del self.unsent[key]
        if reply and reply["reply"] is not None:
            self.transcript.add_reply(words.split()[0], reply["reply"])
        self.yabby.refresh_status()
        await self.keep_draft()

    # Approvals

    def on_approval_panel_chosen(self, event: ApprovalPanel.Chosen) -> None:
        self.yabby.attempt(self._answer(event.group, event.choice))

    async def _answer(self, group: list[Card], choice: str) -> None:
        from assistant.tui import dialogs, editing

        card = group[0]
        allow = choice not in ("deny", "explain")

        async def give(scope: Scope = "once", message: str = "", input: Json | None = None) -> None:
            for id, whole_card in to_answer(group):
                await self.yabby.link.call(
                    ApprovalsApi.answer, id, allow, scope, message, input, "app", whole_card
                )

        async def give_edited(edited: str) -> None:
            await give(input=editing.as_input(card, edited))

        if choice == "explain":
            why = dialogs.Field("message", "What should it do instead?")
            await self.yabby.ask(dialogs.FormDialog("Deny", [why], give))
        elif choice == "edit":
            source = editing.as_text(card)
            title = f"Edit {card['tool']}"
            await self.yabby.ask(dialogs.Editor(title, source, give_edited, "allow once"))
        else:
            await give(SCOPES.get(choice, "once"))
        self.panel.restart_guard()

    # Keys

    def action_stop(self) -> None:
        async def stop() -> None:
            queued = await self.yabby.link.call(TurnApi.stop, session=self.session)
            self.composer.put("\n".join(queued))

        status = self.yabby.status_line.status
        if status is None or status["state"] != "idle" or self._queued:
            self.yabby.attempt(stop())
        self.transcript.follow()

    def action_next_part(self) -> None:
        panel = [self.panel] if self.panel.display else []
        parts = [self.composer, *panel, self.transcript]
        place = next((place for place, part in enumerate(parts) if part.has_focus), -1)
        self.screen.set_focus(parts[(place + 1) % len(parts)])

    def action_page(self, step: int) -> None:
        parts = self.panel.parts_in_sight[::step] if self.panel.display else ()
        movable = (p for p in parts if p.scroll_y != (0 if step < 0 else p.max_scroll_y))
        next(movable, self.transcript).turn_page(step)

    def action_details(self) -> None:
        self.transcript.toggle_all()

    def action_search(self) -> None:
        from assistant.tui.palette import search

        self.yabby.attempt(search(self.yabby))

    def action_editor(self) -> None:
        from assistant.tui.dialogs import edit_outside

        if (edited := edit_outside(self.yabby, self.composer.text)) is not None:
            self.composer.clear()
            self.composer.put(visible(edited.rstrip("\n")))

    def action_new_session(self) -> None:
        async def start() -> None:
            await self.open((await self.yabby.link.call(SessionsApi.choose))["name"])

        self.yabby.attempt(start())
