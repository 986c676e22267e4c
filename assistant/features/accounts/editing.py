"""Adding and changing events. The plan that the owner is shown is what is then written."""

import uuid
from copy import deepcopy
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

from icalendar import Calendar, vRecur
from icalendar import Event as Component
from msgspec.structs import replace

from assistant.core.errors import ToolError
from assistant.features.accounts import times
from assistant.features.accounts.caldav import CHANGED
from assistant.features.accounts.events import (
    ALL_DAY,
    TEXTS,
    TOO_OFTEN,
    CalendarEvent,
    dates_of,
    expand,
    parse,
    values_of,
)
from assistant.features.accounts.times import DAY

MOVED_ALONE = "That occurrence was moved on its own. Use the id of another."
_RECURRENCE = ("RRULE", "RDATE", "EXDATE", "EXRULE")
_RULES = {"WEEKDAYS": "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"} | {
    word: f"FREQ={word}" for word in ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
}


# Planning


def timed(event: CalendarEvent, start: str, end: str, zone: tzinfo | None) -> CalendarEvent:
    """At other times. With no `end` it keeps its length."""
    old = event.times
    first = times.parse(start, zone) if start else old[0]
    if end:
        last = times.exclusive(times.parse(end, zone))
    elif isinstance(first, datetime) == isinstance(old[0], datetime):
        last = first + (old[1] - old[0])
    else:
        last = first + (timedelta(hours=1) if isinstance(first, datetime) else DAY)
    if isinstance(first, datetime) != isinstance(last, datetime):
        raise ToolError("Give the start and the end both as days, or both with a time.")
    if last < first or (last == first and not isinstance(first, datetime)):
        raise ToolError("The end must come after the start.")
    return replace(event, start=times.iso(first, zone), end=times.iso(last, zone))


def rule(text: str, start: date, zone: tzinfo | None) -> str:
    """A word such as "weekly", or an RRULE, as a valid RRULE."""
    text = text.strip().upper().removeprefix("RRULE:")
    try:
        parsed: Any = vRecur.from_ical(_RULES.get(text, text))
        if TOO_OFTEN.intersection(parsed["FREQ"]):
            raise ValueError
        if "UNTIL" in parsed:  # it must be of the same kind as the start, and in UTC
            last = times.last_moment(parsed["UNTIL"][0], zone)
            parsed["UNTIL"] = [last.astimezone(UTC) if isinstance(start, datetime) else last.date()]
        return str(parsed.to_ical().decode())
    except (ValueError, KeyError):
        words = ", ".join(_RULES).lower()
        raise ToolError(f"`repeat` is {words} or a rule such as FREQ=WEEKLY;COUNT=4.") from None


# Writing


def create(event: CalendarEvent, now: datetime) -> bytes | None:
    """A new file's content."""
    calendar: Any = Calendar({"VERSION": "2.0", "PRODID": "-//Yabby//EN"})
    part = Component({"UID": str(uuid.uuid4())})
    set_texts(part, event, None)
    _set_times(part, event, now.tzinfo)
    if event.repeats:
        part.add("RRULE", vRecur.from_ical(event.repeats))
    stamp(part, now)
    calendar.add_component(part)
    return written(calendar, event)


def change(
    text: str, old: CalendarEvent, new: CalendarEvent | None, series: bool, now: datetime
) -> bytes | None:
    """The file with `old` changed to `new`, or deleted. None if nothing is left of it."""
    zone = now.tzinfo
    calendar, shown = find(text, old, zone)
    parts = calendar.walk("VEVENT")
    if new is None and (series or not old.repeats):
        return None
    check_no_range(parts)
    master = next((part for part in parts if "RECURRENCE-ID" not in part), None)
    moved = new is not None and new.times != old.times
    if new and series and old.repeats:
        if moved:
            _shift(parts, master, old, new, zone)
        for part in parts:
            set_texts(part, new, old)
            stamp(part, now)
        return written(calendar, new)
    target = parts[0]
    if old.repeats:
        target = _override_for(calendar, master, shown, old, zone)
    if new:
        set_texts(target, new, old)
        if moved:  # in its own zone, if it has one
            _set_times(target, new, getattr(target.start, "tzinfo", None) or zone)
        stamp(target, now)
    elif master is None:  # an invitation to some occurrences of another's series
        calendar.subcomponents.remove(target)
    else:
        calendar.subcomponents.remove(target)
        master.add("EXDATE", target["RECURRENCE-ID"].dt)
        stamp(master, now)
    return written(calendar, new or old)


def find(text: str, listed: CalendarEvent, zone: tzinfo | None) -> tuple[Any, Any]:
    """A file's calendar, and a component for the occurrence, which must still be as listed."""
    start, end = listed.span(zone)
    calendar = parse(text)[0]
    near = expand(calendar, calendar.walk("VEVENT"), listed.source, (start - DAY, end + DAY))
    if (shown := next((part for event, part in near if event == listed), None)) is None:
        raise ToolError(CHANGED)
    return calendar, shown


def check_no_range(parts: list[Any]) -> None:
    if any("RANGE" in id.params for part in parts for id in values_of(part, "RECURRENCE-ID")):
        raise ToolError("This series differs from a certain day on. Change it in a calendar app.")


def _override_for(
    calendar: Any, master: Any, shown: Any, event: CalendarEvent, zone: tzinfo | None
) -> Any:
    """The component that holds just this occurrence; made if there is none."""
    for part in calendar.walk("VEVENT"):
        if part is not master and times.iso(part["RECURRENCE-ID"].dt, zone) == event.occurrence:
            return part
    own = deepcopy(shown)
    for name in _RECURRENCE:
        own.pop(name, None)
    calendar.add_component(own)
    return own


def _shift(
    parts: list[Any], master: Any, old: CalendarEvent, new: CalendarEvent, zone: tzinfo | None
) -> None:
    """Give a series another time of day, with its exceptions still on their days."""
    refusal = ToolError(
        "A whole series can only move within its day. For another, use `following`."
    )
    if master is None or not isinstance(master.start, datetime) or "T" not in new.start:
        raise refusal
    start, end = new.span(master.start.tzinfo or zone)
    was = times.moment(datetime.fromisoformat(old.occurrence), start.tzinfo)
    if was.date() != start.date() or any("BYHOUR" in rule for rule in values_of(master, "RRULE")):
        raise refusal
    if old.occurrence != old.start:
        raise ToolError(MOVED_ALONE)
    move(parts, master, start - was, end - start)


def move(parts: list[Any], master: Any, delta: timedelta, length: timedelta) -> None:
    """Move a series on its own clock, with its end and its exceptions.

    An occurrence that was given a time of its own stays there.
    """
    first = master.start
    zone = getattr(first, "tzinfo", None)
    days = (first + delta).date() - first.date() if isinstance(first, datetime) else delta

    def later(value: Any) -> Any:
        if not isinstance(value, datetime):
            return value + days if isinstance(value, date) else value
        if zone and value.tzinfo:
            return (value.astimezone(zone) + delta).astimezone(value.tzinfo)
        return value + delta

    for name in ("EXDATE", "RDATE"):
        put_dates(master, name, [later(day) for day in dates_of(master, name)])
    for rule in values_of(master, "RRULE"):
        if "UNTIL" in rule:
            rule["UNTIL"] = [later(rule["UNTIL"][0])]
    for part in parts:
        if part is master or part.start == part["RECURRENCE-ID"].dt:
            begins = later(part.start)
            put(part, DURATION=None, DTSTART=begins, DTEND=begins + length)
        if part is not master:
            put(part, **{"RECURRENCE-ID": later(part["RECURRENCE-ID"].dt)})


def put_dates(part: Any, name: str, days: list[Any]) -> None:
    part.pop(name, None)
    for day in days:
        part.add(name, [day])


def put(part: Any, **values: Any) -> None:
    for name, value in values.items():
        part.pop(name, None)
        if value not in (None, ""):
            part.add(name, value)


def set_texts(part: Any, new: CalendarEvent, old: CalendarEvent | None) -> None:
    for field, name in TEXTS.items():
        if getattr(new, field) != getattr(old, field, ""):
            put(part, **{name: getattr(new, field)})


def _set_times(part: Any, event: CalendarEvent, zone: tzinfo | None) -> None:
    start, end = event.span(zone) if "T" in event.start else event.times
    put(part, DURATION=None, DTSTART=start, DTEND=end)
    part.pop(ALL_DAY, None)


def stamp(part: Any, now: datetime) -> None:
    put(part, DTSTAMP=now.astimezone(UTC), SEQUENCE=int(part.get("SEQUENCE", -1)) + 1)


def written(calendar: Any, event: CalendarEvent) -> bytes | None:
    year = event.times[0].year
    calendar.add_missing_timezones(date(year - 1, 1, 1), date(year + 20, 1, 1))
    return bytes(calendar.to_ical()) if calendar.walk("VEVENT") else None
