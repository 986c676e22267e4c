"""The conversation: a window on the journal that grows backwards as the reader scrolls."""

from __future__ import annotations

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from rich.console import Group
from textual.binding import Binding

from assistant.core.events import ToolFinished, TurnEnded
from assistant.rpc.app import AppApi
from assistant.rpc.sessions import SessionsApi
from assistant.tui.draw import Indent, facts, text
from assistant.tui.parts import InApp
from assistant.tui.sheet import Block, Sheet
from assistant.tui.updates import Update, decode

if TYPE_CHECKING:
    from assistant.tui.blocks import CallEntry, Entry
    from assistant.tui.fold import BlockBuilder

PAGE = 50  # events
MAX_BLOCKS = 400  # past this, the window moves on
FRAME_SECONDS = 0.05


class Transcript(InApp, Sheet):
    BINDINGS = [
        Binding("enter", "fold", "Open or fold", id="message.fold"),
        Binding("c", "copy", "Copy", id="message.copy"),
        Binding("e", "edit", "Edit and fork", id="message.edit"),
        Binding("o", "open_pictures", "Open its picture", show=False, id="message.picture"),
        Binding("escape", "leave", "Back to the input", id="message.leave"),
    ]
    FOCUS_ON_CLICK = False

    def __init__(self) -> None:
        super().__init__()
        self.fold: BlockBuilder | None = None
        self.following = True
        self.is_open = False  # whether calls and thinking show in full
        self._session = ""
        self._oldest: int | None = None  # the first event shown, if there are earlier ones
        self._in_the_past = False  # whether the window stops short of the newest event
        self._paging = asyncio.Lock()
        self._frame_due = False

    async def load(self, session: str, before: int | None = None) -> None:
        """Show the newest page, or an earlier one. A reader who has scrolled keeps their place."""
        module = await asyncio.to_thread(import_module, "assistant.tui.fold")
        stays = session == self._session and not (self.following or before or self._in_the_past)
        limit = PAGE + 3 * len(self.blocks) if stays else PAGE
        page = await self.yabby.link.call(
            AppApi.history, session=session, limit=limit, before=before
        )
        top = self._block_at(int(self.scroll_y))
        fold: BlockBuilder = module.BlockBuilder(self.yabby.clock, page["entries"], self.is_open)
        self.fold = fold
        self._in_the_past = before is not None
        if before:
            fold.add(
                Block(
                    Indent(text(("Later messages follow. Esc goes to the end.", "warn"))), gap=True
                )
            )
        elif page["streaming"]:
            fold.stream(page["streaming"])
        self._session = session
        self.cursor = None
        self.following = not stays
        self._oldest = page["entries"][0]["seq"] if len(page["entries"]) == limit else None
        self._show()
        self.refresh()
        if stays:
            self._scroll_to_event(getattr(top, "seq", 0))
        await self.load_steps(fold.blocks)

    def take(self, update: Update) -> None:
        if not self.fold or self._in_the_past or update.session != self._session:
            return
        self.fold.take(update)
        if not self._frame_due:
            self._frame_due = True
            self.set_timer(FRAME_SECONDS, self._show)
        at_rest = isinstance(update.event, TurnEnded) and self.following
        if at_rest and len(self.blocks) > MAX_BLOCKS:
            self.yabby.attempt(self.load(self._session))

    def add(self, block: Block) -> None:
        """Something that is not in the journal, such as a command's reply."""
        if self.fold:
            self.fold.add(block)
            self.following = True
            self._show()

    def add_reply(self, command: str, reply: str) -> None:
        """A slash command's reply, unless the journal has just shown the same words."""
        from assistant.tui.blocks import Prose

        last = self.fold.blocks[-1] if self.fold and self.fold.blocks else None
        shown = last.words.split() if isinstance(last, Prose) and last.seq else []
        words = reply.split()
        if shown[-len(words) :] != words:
            self.add(Prose(reply, command))

    async def load_steps(self, blocks: list[Block] | None = None) -> None:
        """Fetch what subagents have done under these calls; by default, the newest."""
        from assistant.tui.blocks import CallEntry

        def calls() -> list[CallEntry]:
            among = blocks or (self.fold.blocks[-PAGE:] if self.fold else [])
            return [block for block in among if isinstance(block, CallEntry)]

        ids = [block.call.id for block in calls()]
        if not ids:
            return
        delegated = await self.yabby.link.call(AppApi.delegated, session=self._session, calls=ids)
        for block in calls():
            if block.call.id in delegated:
                block.steps = [CallEntry.of_subagent(step) for step in delegated[block.call.id]]
                block.drawn = None
        if delegated:
            self._show()

    async def load_earlier(self) -> None:
        from assistant.tui.fold import BlockBuilder

        async with self._paging:
            if not (fold := self.fold) or self._oldest is None:
                return
            page = await self.yabby.link.call(AppApi.history, self._session, PAGE, self._oldest)
            entries = page["entries"]
            if fold is not self.fold:
                return
            earlier = BlockBuilder(self.yabby.clock, entries, self.is_open)
            # These calls have their results on the later page.
            cut_off = [call for call in earlier.calls.values() if call.outcome == "running"]
            blocks = [block for block in earlier.blocks if block not in cut_off]
            fold.blocks[:0] = blocks
            self._oldest = entries[0]["seq"] if len(entries) == PAGE else None
            self._show()
        await self.load_steps(blocks)

    async def reveal(self, seq: int) -> None:
        """Put the cursor on an event, however far back, without loading all that came since."""
        if self._in_the_past or (self._oldest and self._oldest > seq):
            await self.load(self._session, before=seq + PAGE // 2)
        self.focus()
        self.select(self._scroll_to_event(seq))

    def _scroll_to_event(self, seq: int) -> Block | None:
        found = [block for block in self._laid if getattr(block, "seq", 0) >= seq]
        if found:
            self.scroll_to(y=self._tops[self._laid.index(found[0])], animate=False)
        return found[0] if found else None

    def _show(self) -> None:
        self._frame_due = False
        if self.fold:
            self.fill(self.fold.blocks or [self._welcome()])

    def _welcome(self) -> Block:
        key = self.yabby.key_for
        tips = facts(
            ("/", "commands"),
            ("@", "attach a file"),
            (key("today"), "what waits for you"),
            (key("palette"), "everything else"),
            (key("help"), "help"),
        )
        tips.columns[0].justify = "right"
        hello = text(
            ("(\\/)(°,,°)(\\/)\n\n", "title"),
            ("Hello. What can I do for you?\n", "bold"),
            ("I ask before anything that cannot be undone.\n", "muted"),
        )
        return Block(Indent(Group(text(), hello, tips)))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.following = new_value >= self.max_scroll_y
        wants_more = not self.following and new_value < min(old_value, self.size.height)
        if wants_more and self._oldest and not self._paging.locked():
            self.yabby.attempt(self.load_earlier())

    def follow(self) -> None:
        self.following = True
        self.lay_out()
        if self._in_the_past:
            self.yabby.attempt(self.load(self._session))

    def toggle_all(self) -> None:
        self.is_open = not self.is_open
        if self.fold:
            self.fold.is_open = self.is_open
            for entry in self.entries:
                entry.set_open(self.is_open)
            self.lay_out()

    @property
    def entries(self) -> list[Entry]:
        from assistant.tui.blocks import Entry

        return [block for block in self.blocks if isinstance(block, Entry)]

    @property
    def _chosen(self) -> Entry | None:
        return next((entry for entry in self.entries if entry is self.cursor), None)

    def on_focus(self) -> None:
        if not self.cursor:
            self.action_move(-1)

    def on_blur(self) -> None:
        self.select(None)

    def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        for entry in self.entries:
            if entry is event.block:
                entry.set_open(not entry.is_open)
                self.lay_out()

    def action_fold(self) -> None:
        if entry := self._chosen:
            entry.set_open(not entry.is_open)
            self.lay_out()
            self.select(entry)

    def action_copy(self) -> None:
        if entry := self._chosen:
            self.yabby.copy(entry.copied())

    def action_edit(self) -> None:
        from assistant.tui.blocks import MessageEntry

        if isinstance(entry := self._chosen, MessageEntry):
            self.yabby.attempt(self.yabby.chat.fork_at(entry.seq, entry.words))
        else:
            self.yabby.say("Move to one of your messages to edit it.")

    def action_open_pictures(self) -> None:
        from assistant.tui.blocks import CallEntry

        if isinstance(entry := self._chosen, CallEntry) and entry.pictures:
            self.yabby.attempt(self._open_pictures(entry))
        else:
            self.yabby.say("Move to a picture to open it.")

    async def _open_pictures(self, entry: CallEntry) -> None:
        from assistant.tui.picture import open_in_viewer

        after = entry.seq - 1
        while not entry.pictures[0].data:  # a page of the transcript comes without them
            page = await self.yabby.link.call(SessionsApi.history, self._session, after, 5)
            if not page:
                return
            for event in (decode(one).event for one in page):
                if isinstance(event, ToolFinished) and event.call.id == entry.call.id:
                    entry.result = event.result if event.result.images else entry.result
            after = page[-1]["seq"]
        entry.drawn = None
        self.lay_out()
        for picture in entry.pictures:
            await asyncio.to_thread(open_in_viewer, picture)

    def action_leave(self) -> None:
        self.follow()
        self.yabby.chat.composer.focus()
