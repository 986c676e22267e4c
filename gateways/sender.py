"""One address's outbox rows, sent in order. A chat that must wait holds up no other."""

from __future__ import annotations

import asyncio
import json
import logging
import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from assistant.core.text import shorten
from assistant.runtime.audience import audience_of
from assistant.runtime.session import Session
from assistant.store.faults import fault_of
from assistant.store.outbox import OutboxRow
from gateways.adapter import Refused, Retry
from gateways.cards import last_card_at, last_said
from gateways.rate_limit import backoff
from gateways.routing import service
from gateways.writer import Writer

if TYPE_CHECKING:
    from gateways.hub import Hub
    from gateways.link import Link

log = logging.getLogger(__name__)
MAX_BACKOFF = 30  # seconds
MAX_ATTEMPTS = 86400 // MAX_BACKOFF  # a day of trying
REPORT_AT = 25  # attempts, about ten minutes
DRAFT_EVERY = 1.2  # seconds
MAX_PAUSE = 60  # timers stop while a laptop sleeps
_INBOX_ITEM = re.compile(r"inbox:(\d+)")  # the key of the row that carries one


class Sender:
    """It lasts while there is something to send, or a turn to show."""

    def __init__(self, hub: Hub, address: str) -> None:
        self.hub = hub
        self.runtime = hub.runtime
        self.address = address
        self.outbox = hub.runtime.outbox
        self.session: Session | None = None  # whose turn this chat waits for
        self._woken = asyncio.Event()
        self._writer: Writer | None = None
        self._typing: asyncio.Task[None] | None = None
        self._draft_at = 0.0

    def wake(self) -> None:
        self._woken.set()

    def watch(self, session: Session | None) -> None:
        self.session = session
        self._draft_at = time.monotonic() + DRAFT_EVERY
        if self._typing and not session:
            self._typing.cancel()
            self._typing = None
        self.wake()

    async def run(self) -> None:
        try:
            while True:
                self._woken.clear()
                pause = await self.runtime.db.retrying(self._step)
                if pause is None:
                    return
                if pause > 0:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(min(pause, MAX_PAUSE)):
                            await self._woken.wait()
        finally:
            self.watch(None)
            del self.hub.senders[self.address]

    async def _step(self) -> float | None:
        """Do the next thing. Returns how long to pause, or None if there is no more to do."""
        if self.runtime.closing:
            return None
        row = self.outbox.next(self.address)
        link = self._link()
        if row and (early := row["due"] - self.runtime.now()) > 0:
            if row["attempts"] or not self.session:
                return float(early)
            row = None
        if link and not link.adapter:
            return None  # the link wakes every sender when it opens, or fails to
        if row:
            await self._deliver(row, link)
            return 0
        if link and self.session and self.session.busy and ":" in self.address:
            return await self._show(self._writer_for(link), self.session)
        return None

    def _writer_for(self, link: Link) -> Writer:
        if not self._writer or self._writer.link is not link:
            self._writer = Writer(link, self.address)
        return self._writer

    async def _show(self, writer: Writer, session: Session) -> float:
        self._typing = self._typing or self.runtime.spawn(writer.keep_typing())
        if time.monotonic() >= self._draft_at:
            if session.draft and writer.link.access.stream:
                await writer.draft("".join(session.draft))
            self._draft_at = time.monotonic() + DRAFT_EVERY
        return max(self._draft_at - time.monotonic(), 0.01)

    async def _deliver(self, row: OutboxRow, link: Link | None) -> None:
        try:
            if self.address == "owner":
                self._hand_to(link)
            elif not link:
                raise Refused(f"no chat gateway named {service(self.address)} is switched on")
            elif self.address == link.name:
                await self._find_owner(link)
            else:
                await self._writer_for(link).deliver(row)
                self._settle(row)
        except Retry as error:
            if row["attempts"] >= MAX_ATTEMPTS:
                self._give_up(row, str(error))
            else:
                self._postpone(row, error)
        except Refused as error:
            self._give_up(row, str(error))
        except Exception as error:  # or this row would hold up its chat for good
            if fault_of(error):
                raise
            log.exception("A message to %s could not be sent", self.address)
            self._give_up(row, f"{type(error).__name__}: {error}")
        else:
            if not row["error"]:
                return
        self.runtime.changed("gateways")

    def _link(self) -> Link | None:
        """For `owner`, the one that they wrote on last, unless it is down and another is not."""
        if self.address != "owner":
            return self.hub.links.get(service(self.address))
        last = self.runtime.db.get("gateways.last")
        links = [link for link in list(self.hub.links.values()) if link.access.owner]
        return max(links, key=lambda link: (not link.is_down, link.name == last), default=None)

    def _hand_to(self, link: Link | None) -> None:
        if link:
            self.outbox.readdress("owner", link.name)
            self.hub.wake()
        else:
            self.outbox.settle_all("owner")

    async def _find_owner(self, link: Link) -> None:
        assert link.adapter
        if not link.access.owner:
            raise Refused("nobody is paired there; run `yabby pair`")
        async with link.calling(link.adapter):
            chat = await link.adapter.direct_chat(link.owner_account())
        self.outbox.readdress(link.name, f"{link.name}:{chat}")
        self.hub.wake()

    def _settle(self, row: OutboxRow) -> None:
        with self.runtime.db.atomic():
            self.outbox.settle(row["id"])
            if row["kind"] != "verdict":
                self.runtime.db.put(last_said(self.address), row["id"])
            if row["kind"] == "card":
                self.runtime.db.put(last_card_at(self.address), time.time())
            self._mark_seen(row)

    def _mark_seen(self, row: OutboxRow) -> None:
        """An inbox item is no longer new once the owner's own chat has it."""
        item = _INBOX_ITEM.fullmatch(row["key"] or "")
        is_theirs = item and audience_of(self.runtime, self.address) == "owner"
        if item and is_theirs and self.runtime.inbox.mark_seen([int(item[1])]):
            self.runtime.changed("inbox")

    def _postpone(self, row: OutboxRow, error: Retry) -> None:
        pause = error.after or backoff(row["attempts"], MAX_BACKOFF)
        self.outbox.postpone(row["id"], pause, str(error))
        if row["attempts"] >= REPORT_AT and not row["quiet"]:
            text = f"Messages to {self.address} are held up: {error}. I keep trying."
            self.hub.warn(text, f"held:{row['id']}")

    def _give_up(self, row: OutboxRow, cause: str) -> None:
        body = json.loads(row["body"])
        what = body.get("text") or " ".join(body.get("files", [])) or "An approval card."
        if row["kind"] == "voice":
            what = "A voice note. Its words were sent as text."
        with self.runtime.db.atomic():
            self.outbox.settle(row["id"], cause)
            if self._writer and row["kind"] == "reply":  # or a later reply would land far up
                self._writer.forget_draft()
            if not row["quiet"] and row["kind"] != "verdict":
                text = f"This could not be delivered to {self.address} ({cause}):"
                self.hub.warn(f"{text}\n\n{shorten(what, 500)}", f"failed:{row['id']}")
