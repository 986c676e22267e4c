"""Days and times as the model writes them and as the owner reads them."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from assistant.core.errors import ToolError

DAY = timedelta(days=1)
MAX_DAYS = 732
_LATE = time(23, 59, 59)
Span = tuple[datetime, datetime]


def has_clock(text: str) -> bool:
    """Whether it gives more than a day."""
    return not re.fullmatch(r"(\d{4}-?\d\d-?\d\d)?", text.strip())


def parse(text: str, zone: tzinfo | None) -> date:
    """A day, or a moment in the zone. Not "tomorrow": an approval may be answered days later."""
    text = text.strip()
    try:
        value = datetime.fromisoformat(text.upper())
        if not 1900 < value.year < 3000:
            raise ValueError
    except ValueError:
        raise ToolError(f"{text!r} is no time. Write 2027-03-01 or 2027-03-01T09:30.") from None
    if not has_clock(text):
        return value.date()
    if value.tzinfo:
        return value.astimezone(zone)
    local = value.replace(tzinfo=zone)
    if local.astimezone(UTC).astimezone(zone).time() != value.time():
        raise ToolError(f"The clocks skip {text} in {zone}.")
    return local


def moment(value: date, zone: tzinfo | None) -> datetime:
    """In the zone. A day starts at midnight, and a time with no zone is the same everywhere."""
    if not isinstance(value, datetime):
        return datetime.combine(value, time(), zone)
    return value.astimezone(zone) if value.tzinfo else value.replace(tzinfo=zone)


def exclusive(end: date) -> date:
    """People name the last day; iCalendar names the day after."""
    return end if isinstance(end, datetime) else end + DAY


def last_moment(value: date, zone: tzinfo | None) -> datetime:
    """Of a day, its last second."""
    return moment(value if isinstance(value, datetime) else datetime.combine(value, _LATE), zone)


def iso(value: date, zone: tzinfo | None) -> str:
    return (moment(value, zone) if isinstance(value, datetime) else value).isoformat()


def relative(text: str, now: datetime) -> date:
    """As `parse`, for reading, where "tomorrow" is safe."""
    today = now.date()
    words = {"yesterday": today - DAY, "today": today, "tomorrow": today + DAY, "now": now}
    return words.get(text.strip().lower()) or parse(text, now.tzinfo)


def span(start: str, end: str, now: datetime) -> Span:
    """By default, to the end of the first day."""
    first = moment(relative(start or "today", now), now.tzinfo)
    last = moment(exclusive(relative(end, now) if end else first.date()), now.tzinfo)
    if last <= first:
        raise ToolError("The end must come after the start.")
    if last - first > MAX_DAYS * DAY:
        raise ToolError(f"That is longer than the limit of {MAX_DAYS} days.")
    return first, last


def show(start: date, end: date, zone: tzinfo | None) -> str:
    if not isinstance(start, datetime):
        last = f" to {end - DAY:%a %F}" if end - start > DAY else ""
        return f"{start:%a %F}{last}, all day"
    start = moment(start, zone)
    end = moment(end, zone)
    until = f"-{end:%H:%M}" if end.date() == start.date() else f" to {end:%a %F %H:%M}"
    return f"{start:%a %F %H:%M}{until}"


def daily(within: Span, hours: str, weekends: bool) -> Iterator[Span]:
    """The same hours of each day in a span."""
    found = re.fullmatch(r"(\d\d?)(?::([0-5]\d))?\s*[-–]\s*(\d\d?)(?::([0-5]\d))?", hours.strip())
    numbers = [int(number or 0) for number in found.groups()] if found else [0] * 4
    opens, closes = (timedelta(hours=h, minutes=m) for h, m in (numbers[:2], numbers[2:]))
    if not opens < closes <= DAY:
        raise ToolError(f"{hours!r} are no hours of a day. Write 09:00-17:00.")
    day = moment(within[0].date(), within[0].tzinfo)
    while day < within[1]:
        if weekends or day.weekday() < 5:
            yield max(day + opens, within[0]), min(day + closes, within[1])
        day += DAY


def gaps(windows: Iterable[Span], busy: Iterable[Span], least: timedelta) -> Iterator[Span]:
    taken = sorted(busy)
    for start, end in windows:
        for begins, ends in [*(one for one in taken if one[0] < end), (end, end)]:
            if begins.timestamp() - start.timestamp() >= least.total_seconds():
                yield start, begins
            start = max(start, ends)
