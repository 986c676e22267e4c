"""From a service to a session. A message is stored first; all slow work on it comes after."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from assistant.core.errors import YabbyError
from assistant.core.events import MessageReceived
from assistant.core.text import shorten
from assistant.runtime import slash
from assistant.runtime.session import Session
from assistant.store.faults import fault_of
from gateways import access, cards, contents, cursors, pieces, route_command, routes
from gateways.adapter import Incoming
from gateways.audience import note_owners_chat
from gateways.routing import service
from gateways.store import Arrival, Arrivals

if TYPE_CHECKING:
    from gateways.hub import Hub
    from gateways.link import Link

log = logging.getLogger(__name__)
RECONNECT_WAIT = 30  # seconds that a piece waits for a connection that may bring the rest
NOTHING_READ = "That message held nothing that I can read{}. Please send it as text or as a file."
STOP_GRACE = 0.5  # seconds that /stop waits behind earlier messages


class Receiver:
    def __init__(self, hub: Hub, arrivals: Arrivals) -> None:
        self.hub = hub
        self.runtime = hub.runtime
        self.db = hub.runtime.db
        self.arrivals = arrivals
        self._workers: dict[str, asyncio.Task[None]] = {}  # one for each chat, to keep its order
        self._arrived = asyncio.Event()

    def store(self, link: Link, messages: Sequence[Incoming]) -> bool:
        """Whether anything was kept."""
        kept = [self._store(link, message) for message in messages]
        return any(kept)

    def _store(self, link: Link, message: Incoming) -> bool:
        key = f"{link.name}:{message.id}"
        address = f"{link.name}:{message.place}"
        if self.arrivals.has(key):
            return False
        message.text = self._as_command(message.text)
        if not (message.direct or message.addressed) and (last := self.arrivals.newest(address)):
            # Only the first piece holds the mention.
            message.addressed = last.addressed and pieces.continues(last, message)
        role = access.role(link.access, message)
        with self.db.atomic():
            if access.grant(link, message):
                self.arrivals.add_done(key, self.runtime.now(), address)
                cursors.advance(link, message.positions, start=True)
                return True
            if not role:
                access.turn_away(link, message)
                cursors.advance(link, message.positions, start=False)
                return False
            body = self.runtime.storable(message)
            id = self.arrivals.add(key, self.runtime.now(), address, body)
            cursors.advance(link, message.positions, start=True)
            if role == "owner":
                self.db.put("gateways.last", link.name)
                link.remember("owner", {"user": message.user, "chat": message.chat})
                group = None if message.direct else message.within or message.chat
                note_owners_chat(self.db, address, group)
        for limiter in link.limiters(message.chat):
            limiter.earn()
        self._start(address)
        self._arrived.set()
        if pieces.is_stop(message):
            self.runtime.spawn(self._drop_ahead_of_stop(address, id))
        return True

    def _as_command(self, text: str) -> str:
        """Some apps keep `/` for themselves, so `!stop` does as well."""
        name = text[1:].partition(" ")[0].lower()
        is_command = text.startswith("!") and name in slash.available(self.runtime)
        return f"/{text[1:]}" if is_command else text

    def resume(self, link: Link) -> None:
        for address in self.arrivals.open_addresses():
            if service(address) == link.name:
                self._start(address)

    def _start(self, address: str) -> None:
        if address not in self._workers:
            self._workers[address] = self.runtime.spawn(self._work(address))

    async def _drop_ahead_of_stop(self, address: str, stop: int) -> None:
        """Drop whatever holds up a /stop, such as a long download."""
        await asyncio.sleep(STOP_GRACE)
        ahead = [row for row in self.arrivals.open(address) if row.id < stop]
        if ahead and (worker := self._workers.pop(address, None)):
            worker.cancel()
            unread = sum(not self.runtime.queue.find(row.key) for row in ahead)
            note = f"Messages dropped before they were read: {unread}."
            self._finish(ahead, note if unread else None)
            self._start(address)

    async def _work(self, address: str) -> None:
        await self.db.retrying(partial(self._take_all, address))
        del self._workers[address]

    async def _take_all(self, address: str) -> None:
        while (link := self.hub.links.get(service(address))) and link.adapter:
            if not (oldest := self.arrivals.open(address, 1)):
                break
            with self._holding_the_comment(link, oldest[0]) as joins:
                if rows := await self._gather(link, address):
                    self._finish(rows, await self._try(link, rows, joins))

    def _holding_the_comment(self, link: Link, row: Arrival) -> AbstractContextManager[bool]:
        """Telegram sends a comment ahead of its forward, with no sign that one follows. So that no
        ordinary message has to wait, the comment's turn starts at once, and again with the forward.
        """
        if row.message.forwarded and (before := self.arrivals.before(row)):
            key, time = before
            item = self.runtime.queue.find(key) or 0
            session = self.runtime.sessions.find(self.runtime.queue.session_of(item) or "")
            turn = session and session.conversation.turn
            # Time without a connection does not count.
            soon = row.time - max(time, link.changed_at) <= pieces.TOGETHER
            if session and turn and soon and item in (message.item for message in turn.messages):
                return session.held_for_more()
        return nullcontext(False)

    async def _gather(self, link: Link, address: str) -> list[Arrival]:
        """The pieces of a chat's oldest waiting message, once no more are expected."""
        now = self.runtime.now
        began = now()  # after a restart, the rest may not have been fetched yet
        most = 2
        while rows := self.arrivals.open(address, most):
            count = pieces.first_whole([row.message for row in rows])
            for number, row in enumerate(rows[:count], 1):
                if self.runtime.queue.find(row.key):  # queued just before a kill
                    return rows[:number]
            if count < len(rows) or count == pieces.MAX_PIECES:
                return rows[:count]
            if count == most:
                most = pieces.MAX_PIECES
                continue
            wait = pieces.wait_after(rows[-1].message)
            if link.fault and now() - began < RECONNECT_WAIT:
                quiet = 0.0
            else:
                quiet = now() - max(began, rows[-1].time, link.changed_at)
            if not 0 <= quiet < wait:
                return rows
            self._arrived.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait - quiet):
                    await self._arrived.wait()
        return []

    def _finish(self, rows: list[Arrival], reply: str | None) -> None:
        with self.db.atomic():
            for row in rows:
                self.arrivals.mark_done(row.id)
            if reply:
                body = {"text": self.runtime.secrets.mask(reply)}
                self.runtime.outbox.add(rows[0].address, body, kind="reply")

    async def _try(self, link: Link, rows: list[Arrival], joins: bool) -> str | None:
        try:
            return await self._handle(link, rows, joins)
        except YabbyError as error:
            return str(error)
        except Exception as error:
            if fault_of(error):
                raise
            log.exception("A message from %s could not be taken in", link.name)
            return f"I could not take that message in ({type(error).__name__}). The log has more."

    async def _handle(self, link: Link, rows: list[Arrival], joins: bool) -> str | None:
        """Queue the message, or return what to say instead. It `joins` a turn that waits for it."""
        assert link.adapter
        parts = [row.message for row in rows]
        first = parts[0]
        key = rows[-1].key  # after a kill, it tells which pieces the queue has
        address = rows[0].address
        role = access.role(link.access, first)
        if not role or self.runtime.queue.find(key):
            return None
        if rows[0].state == "started":
            command = shorten(first.text, 40)
            return f"A restart cut off {command}. Send it again if it has not taken effect."
        if first.fault:
            text = f"A message in {address} could not be read: {first.fault}"
            self.hub.warn(text, key if role == "owner" else address, daily=role != "owner")
            return None if role == "owner" or not first.direct else first.fault
        if not first.has_content:
            return NOTHING_READ.format(f" ({first.unreadable})" if first.unreadable else "")
        if route_command.matches(first):
            self.arrivals.mark_started(rows[0].id)
            return route_command.run(self.runtime, link.name, first, role)
        session = routes.session_for(self.runtime, link.name, first, role)
        message = contents.compose(link, parts, role)
        message.reply_to = address
        if role == "owner" and (data := cards.typed_answer(self.runtime, address, parts)):
            self.arrivals.mark_started(rows[0].id)
            return cards.answer(self.runtime, link.name, data)
        if message.text.startswith("/") and not first.files:
            self.arrivals.mark_started(rows[0].id)
            if (reply := await self._command(session, message, address)) is not None:
                return reply
        steers = role == "owner" or joins
        if not any(part.files for part in parts):
            await session.submit(message, key=key, steers=steers)
            return None
        with TemporaryDirectory() as folder:
            files, faults = await contents.fetch(link, parts, message, Path(folder))
            if files or message.text or message.attached:
                message.attached += "".join(f"[{fault}]\n" for fault in faults)
                await session.submit(message, files=files, key=key, steers=steers)
        return "\n".join(faults)

    async def _command(self, session: Session, message: MessageReceived, chat: str) -> str | None:
        if message.text.split()[0] == "/start":  # what Telegram sends when a chat is opened
            message.text = "/help"
        self.hub.router.commanding.add(chat)
        try:
            return await slash.run(session, message)
        finally:
            self.hub.router.commanding.discard(chat)
