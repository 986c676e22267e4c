"""Putting messages into one chat: in parts, at the service's pace, over any draft."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json
from assistant.core.text import without_media_lines
from assistant.core.turn import new_id
from assistant.rpc.approvals import Card
from assistant.store.outbox import OutboxRow
from gateways import cards
from gateways.adapter import Buttons, Refused, Retry, VoiceNote
from gateways.markdown import ITALIC, Text, TextRun, parse, plain
from gateways.routing import calls_of, shown
from gateways.split import split
from gateways.voice import speaking

if TYPE_CHECKING:
    from gateways.link import Link

T = TypeVar("T")
TYPING_AFTER = 0.1  # seconds; a reply that comes sooner needs no sign
LONG_TEXT = 20_000  # characters that are worth a thread to parse


class Writer:
    def __init__(self, link: Link, address: str) -> None:
        assert link.adapter
        self.link = link
        self.adapter = link.adapter
        self.runtime = link.runtime
        self.place = address.partition(":")[2]
        self.limiters = link.limiters(self.adapter.locate(self.place)[0])
        # Stored, so that after a kill the whole reply still replaces what was shown of it.
        self._draft_key = f"gateways.draft.{address}"
        self._shown: Text | None = []  # None once this reply's drafts have failed
        self._spoken: dict[str, VoiceNote] = {}  # so that a second attempt is not paid for again

    async def deliver(self, row: OutboxRow) -> None:
        """Send what is left of an outbox row."""
        body = json.loads(row["body"])
        if row["kind"] == "verdict":
            await self._update_card(body)
        elif row["kind"] == "voice":
            await self._send_voice(row, speaking.words_of(body["text"]))
        elif row["kind"] == "card":
            group = self._group(body)
            if any(card["state"] == "waiting" for card in group):
                await self._send_parts(row, self._card_parts(group), cards.buttons(group))
        else:
            text = body.get("text") or ""
            note = body.get("note", "")
            if len(text) > LONG_TEXT:
                parts = await asyncio.to_thread(lambda: list(self._parts(text, note)))
            else:
                parts = list(self._parts(text, note))
            buttons = body.get("buttons", ()) if self.adapter.has_buttons else ()
            await self._send_parts(row, parts, buttons)
            await self._send_files(row, body.get("files") or [], len(parts))

    def _parts(self, markdown: str, note: str = "", room: int = 0) -> Iterator[Text]:
        text = parse(markdown)
        if note:
            text += [TextRun("\n\n" if markdown else ""), TextRun(note, (ITALIC,))]
        return split(text, self.adapter.limit - room, self.adapter.size)

    async def _send_parts(self, row: OutboxRow, parts: list[Text], buttons: Buttons) -> None:
        for number, part in list(enumerate(parts, 1))[row["parts_sent"] :]:
            own = buttons if number == len(parts) else ()
            await self.link.shielded(self._send_part(row, number, part, own))

    async def _send_part(self, row: OutboxRow, number: int, part: Text, buttons: Buttons) -> None:
        replaces = number == 1 and row["kind"] == "reply"
        message = (
            (await self._over_draft(part) if replaces else None)
            or await self._sent_before(row, number)
            or await self._send(part, buttons, _key(row, number))
        )

        def record() -> None:
            self.runtime.outbox.advance(row["id"], number, message)
            if replaces:
                self.forget_draft()

        await self.runtime.db.save(record)

    async def _over_draft(self, part: Text) -> str | None:
        if message := self.runtime.db.get(self._draft_key):
            with suppress(Refused):  # someone deleted it
                await self._edit(message, part)
                return str(message)
        return None

    async def _sent_before(self, row: OutboxRow, number: int) -> str | None:
        """A part may have arrived though a kill or a dropped connection hid that."""
        tried = row["attempts"] or row["id"] <= self.link.hub.inherited
        if tried and number == row["parts_sent"] + 1:
            with suppress(Refused):  # the bot may not read that history
                async with self.link.calling(self.adapter):
                    return await self.adapter.find(self.place, _key(row, number))
        return None

    async def _send_files(self, row: OutboxRow, names: list[str], after: int) -> None:
        """One that cannot be sent does not keep the others back."""
        faults = []
        for number, file in enumerate(map(Path, names), after + 1):
            try:
                if not (file.is_file() and os.access(file, os.R_OK)):
                    raise Refused("it is gone or cannot be read")
                if file.stat().st_size > self.adapter.max_upload:
                    raise Refused(f"the limit is {self.adapter.max_upload >> 20} MB")
                if number > row["parts_sent"]:
                    await self.link.shielded(self._send_file(row, number, file))
            except Refused as error:
                faults.append(f"{file.name}: {error}")
        if faults:
            raise Refused("; ".join(faults))

    async def _send_file(self, row: OutboxRow, number: int, file: Path) -> None:
        async with self._rate_limited(600):
            await self.adapter.send_file(self.place, file, _key(row, number))
        await self.runtime.db.save(partial(self.runtime.outbox.advance, row["id"], number, None))

    async def _send_voice(self, row: OutboxRow, words: str) -> None:
        if not words:
            return
        if words not in self._spoken:
            try:
                note = await speaking.speak(self.runtime, words, self.adapter.voice_codec)
            except YabbyError as error:
                raise Refused(str(error)) from None
            self._spoken = {words: note}
        async with self._rate_limited(600):
            await self.adapter.send_voice(self.place, self._spoken[words], _key(row, 1))

    def _group(self, body: Json) -> list[Card]:
        with suppress(UsageError):  # its session was deleted
            return [self.runtime.approvals.card(id) for id in calls_of(body)]
        return []

    def _card_parts(self, group: list[Card]) -> list[Text]:
        text = cards.text(group, typed=not self.adapter.has_buttons)
        *parts, last = split(text, self.adapter.limit - cards.VERDICT_ROOM, self.adapter.size)
        return [*parts, last + cards.verdict(group)]

    async def _update_card(self, body: Json) -> None:
        if message := self.runtime.outbox.message_id(body["card"]):
            group = self._group(body)
            text = self._card_parts(group)[-1] if group else [TextRun("Withdrawn.")]
            await self._edit(message, text)

    async def draft(self, so_far: str) -> None:
        """Show the start of a reply. It is only a courtesy, so it never waits or retries."""
        must_wait = any(limiter.wait > 0 for limiter in self.limiters)
        if must_wait or self._shown is None or not self.adapter.can_edit:
            return
        # The last word may be half of a tag or a secret.
        start = shown(without_media_lines(so_far))[: self.adapter.limit * 2]
        text = re.sub(r"[!-~]{1,200}\Z", "", start)
        part = next(self._parts(self.runtime.secrets.mask(text), room=10), None)
        if not part or part == self._shown:
            return
        message = self.runtime.db.get(self._draft_key)
        unfinished = [*part, TextRun(" …")]
        try:
            if message:
                await self._edit(message, unfinished)
            else:
                message = await self.link.shielded(self._begin_draft(unfinished))
        except YabbyError:
            message = None
        self._shown = part if message else None

    async def _begin_draft(self, part: Text) -> str:
        message = await self._send(part, (), new_id(12))
        await self.runtime.db.save(partial(self.runtime.db.put, self._draft_key, message))
        return message

    def forget_draft(self) -> None:
        self._shown = []
        self.runtime.db.drop(self._draft_key)

    async def keep_typing(self) -> None:
        await asyncio.sleep(TYPING_AFTER)
        try:
            while self.adapter.typing_lasts:
                await self._typing(on=True)
                await asyncio.sleep(self.adapter.typing_lasts - 1)
        finally:
            if not self.runtime.closing:
                await self._typing(on=False)

    async def _typing(self, on: bool) -> None:
        if not self.limiters[0].is_held:
            with suppress(YabbyError):
                async with self.link.calling(self.adapter, 5):
                    await self.adapter.typing(self.place, on)

    async def _send(self, part: Text, buttons: Buttons, key: str) -> str:
        return await self._or_plain(
            lambda it: self.adapter.send(self.place, it, buttons, key), part
        )

    async def _edit(self, message: str, part: Text) -> None:
        await self._or_plain(lambda it: self.adapter.edit(self.place, message, it), part)

    async def _or_plain(self, put: Callable[[Text], Awaitable[T]], part: Text) -> T:
        try:
            async with self._rate_limited():
                return await put(part)
        except Refused:
            if not any(run.styles for run in part):
                raise
        async with self._rate_limited():
            return await put([TextRun(plain(part))])

    @asynccontextmanager
    async def _rate_limited(self, seconds: float = 90) -> AsyncIterator[None]:
        """Wait until the chat may be written to."""
        while (wait := max(limiter.wait for limiter in self.limiters)) > 0:
            await asyncio.sleep(min(wait, 1))
        if self.runtime.closing:
            raise asyncio.CancelledError  # the next runtime sends it
        for limiter in self.limiters:
            limiter.take()
        try:
            async with self.link.calling(self.adapter, seconds):
                yield
        except Retry as error:
            self.limiters[0].hold(error.after or 0)
            raise


def _key(row: OutboxRow, number: int) -> str:
    return hashlib.sha256(f"{row['time']} {row['id']} {number}".encode()).hexdigest()[:24]
