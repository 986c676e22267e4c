"""Writing calendar events so that the change can be taken back."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from assistant.changes.disk import digest
from assistant.changes.kinds import Attempt, Kind, Left, Reversed, Step
from assistant.changes.record import Record
from assistant.core.errors import ToolError
from assistant.core.text import shorten
from assistant.features.accounts.caldav import Dav, DavNotFound, DavRefusal
from assistant.features.accounts.calendars import Calendars
from assistant.features.accounts.events import EventSource
from assistant.files import write_atomically
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

_BOOKKEEPING = ("DTSTAMP", "LAST-MODIFIED", "SEQUENCE", "PRODID", "CREATED")
_SEQUENCE = re.compile(r"(?im)^SEQUENCE(?:;[^:\n]*)?:\+?(\d+)\r?\n")


class EventStep(Step):
    """`kept` is the event's file as it was before; None if there was none."""

    account: str
    url: str
    after: str | None = None  # the state that was left there; None for nothing


class Written(NamedTuple):
    url: str
    before: str  # the file's text; empty if there was none
    after: str


class EventChanges(Kind[EventStep]):
    name = "calendar"
    step_type = EventStep

    def __init__(self, runtime: Runtime, calendars: Calendars, record: Record) -> None:
        super().__init__(runtime)
        self.calendars = calendars
        self.record = record

    async def write(
        self, source: EventSource, edit: Callable[[str], bytes | None], label: str, session: Session
    ) -> Written:
        """`edit` turns an event's file into the new one, or into None to delete it.

        If the source has no address, the event is new and `edit` is given no text.
        """
        url = source.url or f"{await self.calendars.destination(source)}{uuid.uuid4()}.ics"
        step = EventStep(source.account, url)
        async with self.calendars.connect(source.account) as dav:
            text, etag = await dav.get(url) if source.url else ("", "")
            content = edit(text)
            if text:
                copy = self.record.new_copy()
                write_atomically(copy, text)
                step.kept = copy.name
            await self._put(dav, step, content, etag, label, session)
        return Written(url, text, content.decode() if content else "")

    async def _put(
        self,
        dav: Dav,
        step: EventStep,
        content: bytes | None,
        etag: str,
        label: str,
        session: Session,
    ) -> None:
        step.after = _state(content.decode() if content else "")
        change = self.record.add(self.name, [step], label, session)
        try:
            await dav.put(step.url, content, etag)
        except DavRefusal:
            self.record.drop(change)
            raise
        step.after = await _stored(dav, step.url, step.after)
        self.record.save(change, [step])

    async def reverse(
        self, steps: Sequence[tuple[EventStep, Attempt]]
    ) -> list[Reversed[EventStep] | Left]:
        return [await self._reverse(step, attempt.spare) for step, attempt in steps]

    async def _reverse(self, step: EventStep, spare: Path) -> Reversed[EventStep] | Left:
        wanted = (self.folder / step.kept).read_bytes().decode() if step.kept else ""
        async with self.calendars.connect(step.account) as dav:
            try:
                present, etag = await dav.get(step.url)
            except DavNotFound:
                present = ""
                etag = ""
            name = f'the event "{_title(wanted or present)}"'
            after = _state(wanted)
            if _state(present) != after:
                if _state(present) != step.after:
                    return Left(name, "it has changed since.")
                if present:
                    write_atomically(spare, present)
                content = _as_newest_revision(wanted, present).encode()
                await dav.put(step.url, content or None, etag)
                after = await _stored(dav, step.url, after)
            elif present and step.after and not spare.exists():
                write_atomically(spare, present)  # nothing differs, so redo must not delete it
        kept = spare.name if spare.exists() else None
        inverse = EventStep(step.account, step.url, after, kept=kept)
        return Reversed(inverse, name, "Restored" if wanted else "Removed")


async def _stored(dav: Dav, url: str, sent: str | None) -> str | None:
    """The state of what was just sent, since a server may rewrite an event as it stores it."""
    if not sent:
        return None
    try:
        text, _ = await dav.get(url)
    except ToolError:  # the write itself went through
        return sent
    return _state(text)


def _as_newest_revision(old: str, present: str) -> str:
    """An old file with a SEQUENCE above both files', since servers refuse one that goes back.

    It is edited as text, so that nothing else in it changes and an earlier undo still fits.
    """
    numbers = [int(number) for number in _SEQUENCE.findall(old + present)]
    newest = max(numbers, default=0) + 1
    without_numbers = _SEQUENCE.sub("", old)
    return re.sub(r"(?im)^BEGIN:VEVENT(\r?\n)", rf"\g<0>SEQUENCE:{newest}\1", without_numbers)


def _lines(text: str) -> list[str]:
    return re.sub(r"\r?\n[ \t]", "", text).splitlines()


def _state(text: str) -> str | None:
    """A digest of an event's file, without what a server changes each time that it saves."""
    lines = sorted(line for line in _lines(text) if not line.startswith(_BOOKKEEPING))
    return digest("\n".join(lines).encode()) if text else None


def _title(text: str) -> str:
    titles = (line.partition(":")[2] for line in _lines(text) if line.startswith("SUMMARY"))
    return shorten(re.sub(r"\\([,;\\])", r"\1", next(titles, "")))
