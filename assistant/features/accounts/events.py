"""Reading iCalendar: the events in a span, and those in an invitation."""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import recurring_ical_events
from icalendar import Calendar
from icalendar.timezone import tzp
from msgspec import Struct
from msgspec.structs import replace

from assistant.features.accounts import times
from assistant.features.accounts.repair import repaired
from assistant.features.accounts.times import DAY, Span

TEXTS = {"title": "SUMMARY", "location": "LOCATION", "notes": "DESCRIPTION"}
TOO_OFTEN = {"SECONDLY", "MINUTELY"}  # a year of these would take minutes to work out
ALL_DAY = "X-MICROSOFT-CDO-ALLDAYEVENT"  # Outlook's, beside times from midnight to midnight
AGENT = "SCHEDULE-AGENT"  # who tells a guest of changes; by default the server (RFC 6638)
BY_MAIL = "CLIENT"
MAX_INVITED = 20  # events shown from one message
_BLOCK = r"(?m)^BEGIN:{0}\r?\n(?:(?!(?:BEGIN|END):{0}).*\n)*+END:{0}\r?\n"  # with its lines
_ZONE = re.compile(_BLOCK.format("VTIMEZONE"))
_PART = re.compile(_BLOCK.format("VEVENT"))
_DAYS = re.compile(r"\nDT(?:START|END)\b.*:(\d{8})(?:T\d{6}Z?)?\r?(?=\n\S)")  # on unfolded lines
# Signs that an event may reach past those days, or names them in a way that _DAYS misses.
_LASTING = re.compile(r"(?i)\n(RRULE|RDATE|RECURRENCE-ID|DURATION(?!:PT\d\d?[HM])|(?-i:dt))")

_parsing = threading.Lock()
_zones: dict[str, str] = {}  # the definitions that the library has met, by their TZID lines


class EventSource(Struct, frozen=True):
    account: str
    calendar: str = ""
    url: str = ""  # of the series; a feed's events have none, and cannot be changed

    def __str__(self) -> str:
        return f"{self.account}/{self.calendar}".rstrip("/")


class CalendarEvent(Struct, tag="Event"):
    """One occurrence. Times are ISO text in the owner's zone; days are a plain date."""

    source: EventSource
    start: str
    end: str  # exclusive
    title: str
    location: str = ""
    notes: str = ""
    organiser: str = ""
    guests: list[str] = []
    link: str = ""
    doubt: str = ""  # about its time
    repeats: str = ""
    declined_by: list[str] = []
    busy: bool = True
    uid: str = ""
    occurrence: str = ""  # its place in the series, wherever it has been moved to
    mailed: list[str] = []  # the addresses of the guests whom the server does not tell of changes
    involves_others: bool = False  # some occurrence in its series has a guest or an organiser
    floating: bool = False  # its times name no zone, so the clock shows the same in each
    series_zone: str = ""  # the zone whose clock its series keeps, if that is a known one

    @property
    def times(self) -> tuple[date, date]:
        kind = datetime if "T" in self.start else date
        return kind.fromisoformat(self.start), kind.fromisoformat(self.end)

    def span(self, zone: tzinfo | None) -> Span:
        start, end = self.times
        return times.moment(start, zone), times.moment(end, zone)

    def in_zone(self, zone: tzinfo | None) -> "CalendarEvent":
        """As it would have been read by an owner in that zone."""

        def there(text: str) -> str:
            if "T" not in text:
                return text
            value = datetime.fromisoformat(text)
            return times.iso(value.replace(tzinfo=None) if self.floating else value, zone)

        return replace(
            self, start=there(self.start), end=there(self.end), occurrence=there(self.occurrence)
        )

    def show(self, zone: tzinfo | None, calendar: str = "", exceptions: Sequence[str] = ()) -> str:
        """The whole of it. `calendar` is what to call the one that it is in."""
        fields = {
            "Title": self.title,
            "When": f"{times.show(*self.times, zone)} ({zone})",
            "Caution": self.doubt,
            "Repeats": self.repeats and self.repeats + self._drift(zone),
            "Where": self.location,
            "Link": self.link,
            "Organiser": self.organiser,
            "Guests": ", ".join(self.guests),
            "Calendar": calendar,
        }
        lines = [f"{name}: {' '.join(text.split())}" for name, text in fields.items() if text]
        return "\n".join([*lines, *exceptions, "", self.notes]).strip()

    def _drift(self, zone: tzinfo | None) -> str:
        """A remark, if the clocks of its series and of the owner do not change together."""
        if not self.series_zone:
            return ""
        first = self.span(zone)[0].astimezone(ZoneInfo(self.series_zone))
        hours = {(first + week * 7 * DAY).astimezone(zone).time() for week in range(52)}
        if len(hours) == 1:
            return ""
        return f", by {self.series_zone} time: its hour here shifts when the clocks change"


def parse(text: str, *, only_events: bool = False) -> list[Any]:
    """The calendars in a text. What will be written back needs more than `only_events`.

    The library keeps the first definition of a zone's name for good, though Outlook calls any zone
    `Customized Time Zone`. So it is made to forget when a name comes with another meaning.
    """
    text = repaired(text, only_events=only_events)
    defined = {"".join(re.findall(r"\nTZID.*", one)): one for one in _ZONE.findall(text)}
    with _parsing:
        if any(_zones.get(name, one) != one for name, one in defined.items()):
            tzp.use_default()
        _zones.update(defined)
        try:
            return list(Calendar.from_ical(text, multiple=True))
        except Exception:  # the parser has many ways to fail
            if not (only_events and defined):
                raise
        # A faulty zone, then. Most are known by their names, and `_doubt` tells of the others.
        tzp.use_default()
        return list(Calendar.from_ical(_ZONE.sub("", text), multiple=True))


def read(text: str, source: EventSource, span: Span) -> tuple[list[CalendarEvent], list[str]]:
    """The events that touch a span, and what could not be read."""
    if not (whole := re.match(r"(?is).*END:VCALENDAR", text.lstrip())):  # sites add comments after
        return [], [f"Something in {source} is cut off, or is not iCalendar."]
    try:
        calendars = parse(_near(whole[0], span), only_events=True)
    except Exception as error:  # the parser has many ways to fail
        return [], [f"Something in {source} is not iCalendar: {str(error)[:100]}"]
    found = []
    problems = [] if calendars else [f"Something in {source} is not iCalendar."]
    # One series at a time, so that a faulty one hides no other.
    for calendar in calendars:
        for parts in _series(calendar):
            try:
                found += [event for event, _ in expand(calendar, parts, source, span)]
            except Exception as error:
                title = str(parts[0].get("SUMMARY", ""))[:80]
                problems.append(
                    f"The event {title!r} in {source} cannot be read: {str(error)[:100]}"
                )
    return found, problems


def _series(calendar: Any) -> list[list[Any]]:
    """The components of each. Careless feeds give different events one UID, or none."""
    series = defaultdict(list)
    versions = set()
    for number, part in enumerate(calendar.walk("VEVENT")):
        key = str(part.get("UID", number))
        if "RECURRENCE-ID" not in part:
            version = key, str(part.get("SEQUENCE", 0))
            key = f"{key} {number}" if version in versions else key
            versions.add(version)
        series[key].append(part)
    return list(series.values())


def _near(text: str, span: Span) -> str:
    """Without the single events that are plainly far from a span: parsing years of them is slow."""
    first = f"{span[0] - 7 * DAY:%Y%m%d}"
    last = f"{span[1] + 7 * DAY:%Y%m%d}"

    def far(part: str) -> bool:
        days = _DAYS.findall(part)
        if len(days) != 1 + ("\nDTEND" in part) or _LASTING.search(part):
            return False
        return bool(max(days) < first or min(days) > last)

    return _PART.sub(lambda found: "" if far(found[0]) else found[0], text)


def expand(
    calendar: Any, parts: list[Any], source: EventSource, span: Span
) -> list[tuple[CalendarEvent, Any]]:
    """The occurrences of one series, each with a component of its own."""
    for part in parts:
        _include_last_day(part)
    rules = [rule for part in parts for rule in values_of(part, "RRULE")]
    if any(TOO_OFTEN.intersection(rule.get("FREQ", ())) for rule in rules):
        raise ValueError("it repeats more than once an hour")
    alone = Calendar(calendar)  # its properties, such as the zone of times that name none
    alone.subcomponents = parts
    return [
        (_event(part, parts, source, span[0].tzinfo), part)
        for part in recurring_ical_events.of(alone).between(*span)
        if str(part.get("STATUS", "")).upper() != "CANCELLED"
    ]


def invitation(text: str, zone: tzinfo | None) -> str:
    """The events in a calendar part of a message, whose own text often names no time."""
    calendar = parse(text, only_events=True)[0]
    method = str(calendar.get("METHOD", "")).upper()
    heading = {"CANCEL": "Cancelled event", "REPLY": "Answer about an event"}.get(method, "Event")
    shown = [replace(event, notes="").show(zone) for event in invited(calendar, zone)]
    return "\n\n".join(f"{heading}:\n{one}" for one in shown)


def invited(calendar: Any, zone: tzinfo | None) -> list[CalendarEvent]:
    parts = calendar.walk("VEVENT")[:MAX_INVITED]
    return [_event(part, [part], EventSource(""), zone) for part in parts]


def _include_last_day(part: Any) -> None:
    """Many programs end a series of times with a plain day, which the library would leave out."""
    for rule in values_of(part, "RRULE"):
        start = part["DTSTART"].dt
        until = rule.get("UNTIL", [None])[0]
        if isinstance(start, datetime) and until and not isinstance(until, datetime):
            last = times.last_moment(until, start.tzinfo)
            rule["UNTIL"] = [last.astimezone(UTC) if start.tzinfo else last]


def _event(part: Any, series: list[Any], source: EventSource, zone: tzinfo | None) -> CalendarEvent:
    start = part["DTSTART"].dt
    end = part["DTEND"].dt if "DTEND" in part else part.end
    timed = isinstance(start, datetime)
    floating = timed and not start.tzinfo
    if timed and str(part.get(ALL_DAY, "")).upper() == "TRUE" and start.time() == time():
        start = start.date()
        end = end.date()
        timed = False
    if not timed and end == start:  # the end should be the day after
        end += DAY
    repeats = ", ".join(
        rule.to_ical().decode() for one in series for rule in values_of(one, "RRULE")
    )
    if not repeats and (len(series) > 1 or "RDATE" in series[0]):
        repeats = "on set dates"
    guests = values_of(part, "ATTENDEE")
    occurrence = part.get("RECURRENCE-ID")
    transparency = str(part.get("TRANSP", "OPAQUE" if timed else "TRANSPARENT"))
    return CalendarEvent(
        source,
        times.iso(start, zone),
        times.iso(end, zone),
        **{field: str(part.get(name, "")) for field, name in TEXTS.items()},
        organiser=", ".join(map(_person, values_of(part, "ORGANIZER"))),
        guests=[_person(one) for one in guests],
        declined_by=[address_of(one) for one in guests if one.params.get("PARTSTAT") == "DECLINED"],
        link=str(part.get("URL", "")),
        doubt=_doubt(series),
        repeats=repeats,
        busy=transparency.upper() == "OPAQUE",
        uid=str(part.get("UID", "")),
        occurrence=times.iso(occurrence.dt, zone) if repeats and occurrence else "",
        mailed=[address_of(one) for one in guests if one.params.get(AGENT) == BY_MAIL],
        involves_others=any("ATTENDEE" in one or "ORGANIZER" in one for one in series),
        floating=floating,
        series_zone=_series_zone(series) if repeats and timed else "",
    )


def _series_zone(series: list[Any]) -> str:
    starts = (part["DTSTART"].dt for part in series if "RRULE" in part)
    own = getattr(next(starts, None), "tzinfo", None)
    return "UTC" if own is UTC else getattr(own, "key", None) or ""


def _doubt(series: list[Any]) -> str:
    """The library takes a time in a zone that it cannot find for a local one."""
    for start in (start for part in series for start in values_of(part, "DTSTART")):
        name = start.params.get("TZID")
        if name and isinstance(start.dt, datetime) and not start.dt.tzinfo:
            return f"the time may be wrong: its zone, {name}, is unknown"
    return ""


def address_of(person: Any) -> str:
    return re.sub(r"(?i)^mailto:", "", person)


def _person(person: Any) -> str:
    name = person.params.get("CN")
    address = address_of(person)
    return f"{name} <{address}>" if name and name != address else address


def values_of(part: Any, name: str) -> list[Any]:
    value = part.get(name, [])
    return value if isinstance(value, list) else [value]


def dates_of(part: Any, name: str) -> list[Any]:
    """All that the EXDATE or RDATE lines list."""
    return [one.dt for some in values_of(part, name) for one in some.dts]
