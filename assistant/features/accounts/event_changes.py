"""Writing calendar events so that the change can be taken back."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from assistant.changes.disk import digest
from assistant.changes.kinds import Attempt, Kind, Left, Reversed, Step
from assistant.changes.record import Record
from assistant.core.errors import ToolError
from assistant.core.text import shorten
from assistant.features.accounts.caldav import Dav, DavNotFound, DavRefusal
from assistant.features.accounts.calendars import Calendars
from assistant.features.accounts.events import EventSource
from assistant.files import write_atomically
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Asks
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

_BOOKKEEPING = ("DTSTAMP", "LAST-MODIFIED", "SEQUENCE", "PRODID", "CREATED")
_HALF_DONE = "The new series was added, but the old one may not have ended. Undo takes it back."
_OTHER_PEOPLE = re.compile(r"(?im)^(?:ATTENDEE|ORGANIZER)\b")
_SEQUENCE = re.compile(r"(?im)^SEQUENCE(?:;[^:\n]*)?:\+?(\d+)\r?\n")


class EventStep(Step):
    """`kept` is the event's file as it was before; None if there was none."""

    account: str
    url: str
    after: str | None = None  # the state that was left there; None for nothing
    calendar: str | None = None  # its name, if the event has had no guest and no organiser


class _Put(NamedTuple):
    step: EventStep
    content: bytes | None
    etag: str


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
        self,
        source: EventSource,
        edit: Callable[[str], Sequence[bytes | None]],
        label: str,
        session: Session,
    ) -> Written:
        """`edit` turns an event's file into the new one, or into None to delete it. After that
        it may give a file to add beside it, and then the result is about that one.

        If the source has no address, the event is new and `edit` is given no text.
        """
        url = source.url or f"{await self.calendars.destination(source)}{uuid.uuid4()}.ics"
        step = EventStep(source.account, url)
        async with self.calendars.connect(source.account) as dav:
            text, etag = await dav.get(url) if source.url else ("", "")
            content, *added = edit(text)
            if text:
                copy = self.record.new_copy()
                write_atomically(copy, text)
                step.kept = copy.name
            # What is added goes first, so that a kill in between loses no occurrence.
            puts = [
                _Put(EventStep(source.account, urljoin(url, f"{uuid.uuid4()}.ics")), one, "")
                for one in added
            ]
            puts.append(_Put(step, content, etag))
            versions = [text, *(put.content.decode() for put in puts if put.content)]
            if not any(map(_OTHER_PEOPLE.search, versions)):
                for put in puts:
                    put.step.calendar = source.calendar
            await self._put(dav, puts, label, session)
        return Written(puts[0].step.url, text, (puts[0].content or b"").decode())

    async def _put(self, dav: Dav, puts: list[_Put], label: str, session: Session) -> None:
        steps = [put.step for put in puts]
        for step, content, _ in puts:
            step.after = _state(content.decode() if content else "")
        change = self.record.add(self.name, steps, label, session)
        for done, (step, content, etag) in enumerate(puts):
            try:
                await dav.put(step.url, content, etag)
            except ToolError as error:
                if isinstance(error, DavRefusal) and await _removed(dav, steps[:done]):
                    self.record.drop(change)
                    raise
                if not done:
                    raise
                raise ToolError(f"{error} {_HALF_DONE}") from None
            step.after = await _stored(dav, step.url, step.after)
            self.record.save(change, steps)

    def may_reverse_unasked(self, gate: Gate, steps: Sequence[EventStep]) -> bool:
        needs = []
        for step in steps:
            if step.calendar is None:
                return False
            rule, *aliases = self.calendars.rules_for(EventSource(step.account, step.calendar))
            needs.append(Asks("It changes a calendar.", rule=rule, aliases=aliases))
        return gate.would_allow("CalendarChange", needs)

    async def reverse(
        self, steps: Sequence[tuple[EventStep, Attempt]]
    ) -> list[Reversed[EventStep] | Left]:
        """The halves of a split series go back together, or occurrences would double or vanish."""
        for step, _ in steps if len(steps) > 1 else ():
            async with self.calendars.connect(step.account) as dav:
                present, _etag = await _present(dav, step.url)
            if left := _conflict(step, self._kept(step), present):
                return [left] * len(steps)
        return [await self._reverse(step, attempt.spare) for step, attempt in steps]

    def _kept(self, step: EventStep) -> str:
        return (self.folder / step.kept).read_bytes().decode() if step.kept else ""

    async def _reverse(self, step: EventStep, spare: Path) -> Reversed[EventStep] | Left:
        wanted = self._kept(step)
        async with self.calendars.connect(step.account) as dav:
            present, etag = await _present(dav, step.url)
            if left := _conflict(step, wanted, present):
                return left
            after = _state(wanted)
            if _state(present) != after:
                if present:
                    write_atomically(spare, present)
                content = _as_newest_revision(wanted, present).encode()
                await dav.put(step.url, content or None, etag)
                after = await _stored(dav, step.url, after)
            elif present and step.after and not spare.exists():
                write_atomically(spare, present)  # nothing differs, so redo must not delete it
        kept = spare.name if spare.exists() else None
        inverse = EventStep(step.account, step.url, after, step.calendar, kept=kept)
        return Reversed(inverse, _name(wanted or present), "Restored" if wanted else "Removed")


async def _removed(dav: Dav, added: list[EventStep]) -> bool:
    """Take these files away again. Gives whether that worked."""
    try:
        for step in added:
            await dav.put(step.url, None)
    except ToolError:
        return False
    return True


async def _present(dav: Dav, url: str) -> tuple[str, str]:
    """The text and its ETag; both empty if there is no such file."""
    try:
        return await dav.get(url)
    except DavNotFound:
        return "", ""


def _conflict(step: EventStep, wanted: str, present: str) -> Left | None:
    if _state(present) in (_state(wanted), step.after):
        return None
    return Left(_name(wanted or present), "it has changed since.")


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


def _name(text: str) -> str:
    titles = (line.partition(":")[2] for line in _lines(text) if line.startswith("SUMMARY"))
    title = shorten(re.sub(r"\\([,;\\])", r"\1", next(titles, "")))
    return f'the event "{title}"'
