"""What can be done with the owner's calendars, over all their accounts."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from assistant.core.errors import ToolError
from assistant.core.messages import Json
from assistant.core.text import shorten
from assistant.features.accounts import caldav, editing, events, splitting, times
from assistant.features.accounts.caldav import Dav
from assistant.features.accounts.config import CalendarAccount
from assistant.features.accounts.errors import AccountError
from assistant.features.accounts.events import CalendarEvent, EventSource
from assistant.features.accounts.registry import Accounts, from_each
from assistant.features.accounts.store import ShownItems
from assistant.features.accounts.times import DAY, Span
from assistant.runtime.runtime import Runtime

MAX_LISTED = 200
MAX_CLASHES = 5
REDISCOVER_SECONDS = 600
EventsAndProblems = tuple[list[CalendarEvent], list[str]]


class _Discovery(NamedTuple):
    account: CalendarAccount  # its settings at that time
    time: float
    urls: dict[str, str]  # by the calendar's name


class Calendars:
    def __init__(self, runtime: Runtime, accounts: Accounts, shown: ShownItems) -> None:
        self.runtime = runtime
        self.accounts = accounts
        self.shown = shown
        self._discovered: dict[str, _Discovery] = {}

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(int(self.runtime.now()), self.runtime.settings.zone)

    @asynccontextmanager
    async def connect(self, name: str) -> AsyncIterator[Dav]:
        name = self.accounts.one("calendar", name)
        with self.accounts.using("calendar", name):
            secret = await self.accounts.secret("calendar", name)
            async with caldav.connect(self.accounts.config.calendars[name], secret) as dav:
                yield dav

    async def _calendars(self, dav: Dav, name: str, wanted: list[str]) -> dict[str, str]:
        """Addresses by name: of those wanted, or else all."""
        account = self.accounts.config.calendars[name]
        now = self.runtime.now()
        known = self._discovered.get(name)
        if not known or known.account != account or now > known.time + REDISCOVER_SECONDS:
            known = _Discovery(account, now, await dav.calendars())
            self._discovered[name] = known
        spellings = {title.casefold(): title for title in known.urls}
        chosen = {}
        for calendar in wanted or known.urls:
            title = spellings.get(calendar.casefold())
            if title is None:
                del self._discovered[name]  # it may be there by the next try
                titles = ", ".join(known.urls)
                raise ToolError(f"{name} has no calendar {calendar}. It has: {titles}.")
            chosen[title] = known.urls[title]
        return chosen

    def _split(self, calendar: str) -> tuple[str, str]:
        """`account/Calendar`, `account` or, where there is one account, `Calendar`."""
        account, _, calendar_name = calendar.partition("/")
        names = self.accounts.names("calendar")
        if len(names) == 1 and account.casefold() != names[0].casefold():
            return names[0], calendar
        return account, calendar_name

    async def in_words(self, source: EventSource) -> str:
        """What the owner calls a calendar: its name, and its account if another has that name."""
        if not source.account:
            return ""
        title = source.calendar or source.account
        if not source.url:  # it may be spelled otherwise, or left out if it is the only one
            title = _title_meant(source, await self._titles(source.account) or []) or title
        others = (name for name in self.accounts.config.calendars if name != source.account)
        is_unique = all(
            theirs is not None and title.casefold() not in map(str.casefold, theirs)
            for theirs in await asyncio.gather(*map(self._titles, others))
        )
        return title if is_unique or title == source.account else f"{title} ({source.account})"

    async def discover(self) -> None:
        """Learn which calendars each account has, unless that is known or cannot be found out."""
        await asyncio.gather(*map(self._titles, self.accounts.config.calendars))

    async def _titles(self, name: str) -> list[str] | None:
        """Of an account's calendars, as last seen. None if they cannot be found out."""
        account = self.accounts.config.calendars.get(name)
        if not account or account.feed:
            return [name]
        if (known := self._discovered.get(name)) and known.account == account:
            return list(known.urls)
        if self.accounts.failing("calendar", name):
            return None
        try:
            async with self.connect(name) as dav:
                return list(await self._calendars(dav, name, []))
        except ToolError:
            return None

    # Reading

    async def between(self, span: Span, calendar: str) -> EventsAndProblems:
        account, calendar_name = self._split(calendar)
        names = self.accounts.names("calendar", account)
        answers, problems = await from_each(
            names, lambda name: self._read(name, calendar_name, span)
        )
        found = [event for some, _ in answers for event in some]
        found.sort(key=lambda event: (*event.span(span[0].tzinfo), event.title))
        return found, problems + [problem for _, some in answers for problem in some][:10]

    async def _read(self, name: str, calendar_name: str, span: Span) -> EventsAndProblems:
        account = self.accounts.config.calendars[name]
        async with self.connect(name) as dav:
            if account.feed:
                files = [(EventSource(name), await feed(dav))]
                problems: list[str] = []
            else:
                calendars = await self._calendars(
                    dav, name, [calendar_name] if calendar_name else account.only
                )
                files, problems = await _files_of(dav, name, calendars, span)
        found, unreadable = await asyncio.to_thread(_read_files, files, span)
        return found, problems + unreadable

    async def agenda(self, start: str, end: str, query: str, calendar: str) -> str:
        now = self.now
        words = query.casefold().split()
        span = times.span(start, end, now)
        if words and not start and not end:  # "when is the dentist?"
            span = span[0], span[0] + 365 * DAY
        found, problems = await self.between(span, calendar)
        texts = ((event, event.show(now.tzinfo, str(event.source)).casefold()) for event in found)
        found = [event for event, text in texts if all(word in text for word in words)]
        with self.runtime.db.atomic():
            lines = [self._line(event, len(found) <= 3) for event in found[:MAX_LISTED]]
        if len(found) > MAX_LISTED:
            lines.append(f"And {len(found) - MAX_LISTED} more. Ask for a shorter span.")
        heading = f"{times.show(*span, now.tzinfo)}, times in {now.tzinfo}:"
        return "\n".join([*problems, heading, *(lines or ["No events."])])

    def _line(self, event: CalendarEvent, in_full: bool) -> str:
        when = times.show(*event.times, self.runtime.settings.zone)
        details = [event.location]
        if event.organiser:
            details.append(f"from {event.organiser}")
        if event.guests:
            details.append("with " + ", ".join(event.guests))
        details.append(event.doubt)
        if self.declined(event):
            details.append("declined")
        if event.repeats:
            details.append("repeats")
        details += [str(event.source), event.link, event.notes]
        about = (shorten(detail, 4000 if in_full else 150) for detail in details if detail)
        title = shorten(event.title, 200)
        return " | ".join([f"[{self._id(event)}] {when} {title}", *about])

    def _id(self, event: CalendarEvent) -> str:
        """It changes with the event, but not with the owner's zone."""
        return self.shown.add(event, event.in_zone(UTC))

    def declined(self, event: CalendarEvent) -> bool:
        config = self.accounts.config
        addresses = {account.address.lower() for account in config.mail.values()}
        calendar = config.calendars.get(event.source.account)
        addresses.add((calendar.user or "").lower() if calendar else "")
        return any(address.lower() in addresses for address in event.declined_by)

    async def free(self, start: str, end: str, minutes: int, hours: str, weekends: bool) -> str:
        now = self.now
        zone = now.tzinfo
        span = times.span(start, end, now)
        within_a_day = span[1] - span[0] < DAY  # such as an evening, which is asked about whole
        hours = hours or ("00:00-24:00" if within_a_day else "09:00-17:00")
        only_weekend = all(day.weekday() > 4 for day, _ in times.daily(span, "0-24", True))
        windows = list(times.daily((max(span[0], now), span[1]), hours, weekends or only_weekend))
        found, problems = await self.between(span, "")
        found = [event for event in found if not self.declined(event)]
        busy = [event.span(zone) for event in found if event.busy]
        gaps = times.gaps(windows, busy, timedelta(minutes=max(minutes, 1)))
        lines = [times.show(*gap, zone) for gap in gaps] or [f"Never, within {hours}."]
        days = [e for e in found if not e.busy and "T" not in e.start]
        lines += [f"Not counted: {shorten(e.title)}, {times.show(*e.times, zone)}" for e in days]
        problems += dict.fromkeys(f"{shorten(e.title)}: {e.doubt}." for e in found if e.doubt)
        warning = ["So some of this time may be taken."] if problems else []
        return "\n".join([*problems, *warning, f"Free, in {zone}:", *lines])

    async def clashes(self, event: CalendarEvent, with_ids: bool = False) -> list[str]:
        """A line for each other event that takes some of its time, as far as that can be found."""
        if "T" not in event.start:
            return []
        zone = self.now.tzinfo
        start, end = event.span(zone)
        try:
            found, _ = await self.between((start, end), "")
        except ToolError:
            return []
        return [
            f"It overlaps: {times.show(*other.times, zone)} {shorten(other.title)}"
            + (f" [{self._id(other)}]" if with_ids else "")
            for other in found
            if other.busy and not self.declined(other)
            if other.span(zone)[0] < end and start < other.span(zone)[1]
            if (other.title, other.times) != (event.title, event.times)
            if not event.uid or (other.uid, other.occurrence) != (event.uid, event.occurrence)
        ][:MAX_CLASHES]

    # Planning needs no server, so that the owner can be shown exactly what will be written

    def writable(self, calendar: str) -> EventSource:
        """Where a new event goes."""
        account, calendar_name = self._split(calendar)
        settings = self.accounts.config.calendars
        writable = [name for name in self.accounts.names("calendar", account) if settings[name].url]
        if len(writable) != 1:
            choice = f"Say which calendar: {', '.join(writable)}."
            raise ToolError(choice if writable else "A feed is read-only.")
        return EventSource(writable[0], calendar_name or settings[writable[0]].default or "")

    def rules_for(self, source: EventSource) -> list[str]:
        """The rule that names a calendar, however the call spelled it, and then any other.

        An only calendar goes by its account's name. Call `discover` first.
        """
        known = self._discovered.get(source.account)
        titles = list(known.urls) if known else []
        if (title := _title_meant(source, titles)) is None:
            return [f"Calendar({source})"]
        in_full = f"Calendar({source.account}/{title})"
        return [f"Calendar({source.account})", in_full] if len(titles) == 1 else [in_full]

    def plan_new(self, input: Json) -> CalendarEvent:
        source = self.writable(input["calendar"])
        now = self.now
        texts = {name: input[name] for name in events.TEXTS}
        blank = CalendarEvent(
            source, now.isoformat(), (now + timedelta(hours=1)).isoformat(), **texts
        )
        if not input["start"].strip():
            raise ToolError("Give the start.")
        event = editing.timed(blank, input["start"], input["end"], now.tzinfo)
        repeats = input["repeat"] and editing.rule(input["repeat"], event.times[0], now.tzinfo)
        return replace(event, repeats=repeats)

    def plan_change(self, input: Json) -> tuple[CalendarEvent, CalendarEvent | None]:
        old = self.shown.get(input["id"], CalendarEvent, "CalendarList").in_zone(self.now.tzinfo)
        if not old.source.url:
            raise ToolError(f"{old.source} is a feed, which is read-only.")
        if input["delete"]:
            return old, None
        new = replace(old, **{key: input[key] for key in events.TEXTS if input[key] is not None})
        new = editing.timed(new, input["start"], input["end"], self.now.tzinfo)
        if new == old and not input["guests"]:
            raise ToolError("That would change nothing.")
        return old, new

    async def plan_split(self, old: CalendarEvent, new: CalendarEvent | None) -> splitting.Split:
        """This one does ask the server: what is left of a series shows only in its file."""
        async with self.connect(old.source.account) as dav:
            text, _ = await dav.get(old.source.url)
        return splitting.split(text, old, new, self.now)

    # Writing

    async def destination(self, source: EventSource) -> str:
        """The address of the calendar that a new event goes to."""
        name = source.account
        calendar_name = source.calendar
        async with self.connect(name) as dav:
            calendars = await self._calendars(dav, name, [calendar_name] if calendar_name else [])
        if len(calendars) > 1:
            choices = ", ".join(f"{name}/{one}" for one in calendars)
            raise ToolError(f"Say which calendar: {choices}.")
        return next(iter(calendars.values()))

    def id_of(self, event: CalendarEvent, url: str, text: str) -> str | None:
        """The id of an event that was just written as `text`, as a listing would give it."""
        known = self._discovered.get(event.source.account)
        titles = (
            title for title, own in (known.urls if known else {}).items() if url.startswith(own)
        )
        source = EventSource(event.source.account, next(titles, event.source.calendar), url)
        start, end = event.span(self.now.tzinfo)
        near, _ = events.read(text, source, (start - DAY, end + DAY))
        written = next((one for one in near if one.times == event.times), None)
        return self._id(written) if written else None


def _title_meant(source: EventSource, titles: list[str]) -> str | None:
    """The one of an account's calendars that a source names, or leaves out as the only one."""
    fitting = [one for one in titles if source.calendar.casefold() in ("", one.casefold())]
    return fitting[0] if len(fitting) == 1 else None


async def _files_of(
    dav: Dav, account: str, calendars: dict[str, str], span: Span
) -> tuple[list[tuple[EventSource, str]], list[str]]:
    """A calendar that is refused, as one that shows only busy times is, hides no other."""
    wider = span[0] - DAY, span[1] + DAY  # the server's days are not the owner's
    problems = []

    async def read(title: str) -> list[tuple[EventSource, str]]:
        try:
            found = await dav.between(calendars[title], *wider)
        except caldav.DavRefusal as error:
            problems.append(f"The calendar {account}/{title} cannot be read: {error}")
            return []
        return [(EventSource(account, title, url), text) for url, text in found]

    lists = await asyncio.gather(*map(read, calendars))
    if len(problems) == len(calendars):
        raise ToolError("\n".join(problems))
    return [file for files in lists for file in files], problems


def _read_files(files: list[tuple[EventSource, str]], span: Span) -> EventsAndProblems:
    found = []
    problems = []
    for source, text in files:
        its_events, its_problems = events.read(text, source, span)
        found += its_events
        problems += its_problems
    return found, problems


async def feed(dav: Dav) -> str:
    try:
        text, _ = await dav.get(dav.client.server)
    except ToolError as error:
        raise AccountError(str(error)) from None
    if not re.search(r"(?i)(?:^|[\r\n])\s?BEGIN:VCALENDAR", text[:10_000].lstrip()):
        raise AccountError(f"{dav.host} gave something other than a calendar.")
    return text
