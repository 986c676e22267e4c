"""Moments and spans as people write them, and as they are shown."""

import itertools
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from assistant.config.document import Duration
from assistant.core.errors import UsageError

_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
END = datetime(9999, 1, 1, tzinfo=UTC).timestamp()  # of the times that can be shown
_TIME_OF_DAY = r"\d:\d\d|(?<![\d.])\d\d? ?[AP]M|T\d{4}"
_END_OF_DAY = "23:59:59"
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = rf"(?:{'|'.join(_WEEKDAYS)})[a-z]*"
_NEAR_DAYS = {"day after tomorrow": 2, "tomorrow": 1, "today": 0}
_NIGHT_ENDS = 5  # the hour
_RANGE = r"(?:\d|[ap]m) ?[-–] ?\d\d?(?::\d\d| ?[ap]m)"  # whose end would be read as an offset
_WORDINGS = {  # each replaced in turn
    r"([ap])\.m\b\.?": r"\1m",
    r"\b(\d\d?)\.(\d\d)(?= ?[ap]m)": r"\1:\2",
    r" ?o'clock": ":00",
    r"(12 )?\b(noon|midday)\b": "12:00",
    r"(12 )?\bmidnight\b": _END_OF_DAY,  # of the day that is named
    r"\btonight\b": "today night",
    r"\bthis (?=morning|afternoon|evening)": "today ",
    r"\b(this|coming|the|in|at|on)\b": "",
}
_EXPECTED = "expected a date and time such as 2027-03-01T09:00"


class Moment(str):
    """A date and time. Without an offset, it is in the job's zone."""

    @classmethod
    def parse(cls, text: str) -> "Moment":
        # What the text leaves out comes from the default, so two defaults show it.
        moment, other = (_read(text, datetime(n, n, n)) for n in (1, 3))
        if moment != other or not 1970 < moment.year < 9999:
            raise ValueError(f"{_EXPECTED}, not {text!r}")
        return cls(moment.isoformat())

    def timestamp(self, zone: ZoneInfo) -> float:
        moment = datetime.fromisoformat(self)
        return instant(moment.replace(tzinfo=moment.tzinfo or zone))


class Deadline(Moment):
    """A date without a time means the end of that day."""

    @classmethod
    def parse(cls, text: str) -> "Deadline":
        try:
            return cls(Moment.parse(with_time(text)))
        except ValueError as error:
            raise ValueError(str(error).replace(f" {_END_OF_DAY}", "")) from None


def with_time(day: str) -> str:
    """The end of a day, unless the text names a time or a span."""
    with suppress(ValueError):
        Duration.parse(_span_of(day))
        return day
    timed = re.search(_TIME_OF_DAY, _plain(day).upper())
    return day if timed else f"{day} {_END_OF_DAY}"


class Grace(float):
    """How late a run may start: `run` (however late), `skip` or a duration."""

    @classmethod
    def parse(cls, text: str) -> "Grace":
        named = {"run": "inf", "skip": "0"}.get(text.strip().lower())
        try:
            return cls(named or Duration.parse(text))
        except ValueError:
            raise ValueError(f"expected run, skip or a limit such as 30m, not {text!r}") from None


def exists(moment: datetime) -> bool:
    """Whether the clocks show it at all."""
    return moment.timestamp() <= moment.replace(fold=1).timestamp()


def instant(moment: datetime) -> float:
    """A time that the clocks skip comes when they resume."""
    while not exists(moment):
        moment = moment.replace(second=0) + timedelta(minutes=1)
    return moment.timestamp()


def beat(first: float, every: float, after: float, zone: ZoneInfo) -> float:
    """The next of the times `every` apart. Whole days keep their time when the clocks change."""
    passed = (after - first) // every
    if after < first or every % 86400 or after + 2 * every > END:
        return first + max(passed + 1, 0) * every
    start = datetime.fromtimestamp(first, zone)
    dues = (instant(start + timedelta(seconds=n * every)) for n in itertools.count(passed))
    return next(due for due in dues if due > after)


def _read(text: str, default: datetime) -> datetime:
    """Nothing is guessed: not the time of day, the order of day and month, or a zone's name."""
    spelt = re.sub(r"(UTC|GMT)(?=[+-])", "", text.strip().upper())  # which dateutil would invert
    spelt = re.sub(r"([AP])\.M\.?", r"\1M", spelt)
    if len(spelt) > 200 or not re.search(_TIME_OF_DAY, spelt):
        raise ValueError(f"{_EXPECTED}, not {text!r}")
    with suppress(ValueError):
        return datetime.fromisoformat(spelt)
    from dateutil import parser

    def offset(name: str | None, seconds: int | None) -> timezone | None:
        if name and seconds is None:
            raise ValueError(f"give an offset or `timezone` in place of {name}")
        return None if seconds is None else timezone(timedelta(seconds=seconds))

    orders = [False] if re.search(r"\d{4}[-/.]\d|\d{8}", spelt) else [False, True]
    try:
        found: list[datetime] = [
            parser.parse(spelt, default=default, dayfirst=o, tzinfos=offset) for o in orders
        ]
    except (ValueError, ArithmeticError) as error:
        cause = f": {error}" if "`timezone`" in str(error) else ""
        raise ValueError(f"{_EXPECTED}, not {text!r}{cause}") from None
    if found[0] != found[-1]:
        raise ValueError(f"{_EXPECTED}: {text!r} may be in {found[0]:%B} or {found[1]:%B}")
    return found[0]


def pin(text: str, now: float, zone: ZoneInfo) -> str:
    """`in 10m`, `6pm` or `Friday 9:00` as the date and time that a file needs. The rest is kept."""
    with suppress(ValueError, OverflowError, OSError):
        return iso(now + Duration.parse(_span_of(text)), zone)
    if re.search(r"\d{4}", text) or len(text) > 200:
        return text
    local_now = datetime.fromtimestamp(now, zone)
    today = datetime.combine(local_now, datetime.min.time())
    plain = _plain(text)
    if re.search(_RANGE, plain):
        raise UsageError(f"{text!r} has two times. Give one.")
    rest, days = _days_meant(plain, today)
    rest, next_day = _with_half_of_day(rest)
    if next_day and "today" in plain and local_now.hour < _NIGHT_ENDS:
        days = range(-1, 1)  # after midnight, `tonight` may be the night that has begun
    with suppress(ValueError):
        for day in days:
            date = _read(rest, today + timedelta(day))
            moment = Moment((date + timedelta(next_day)).isoformat())
            if len(days) == 1 or moment.timestamp(zone) > now:
                _check_day(text, date, today)
                return re.sub(r"(T\d\d:\d\d):00", r"\1", moment)
    return text


def _check_day(text: str, date: datetime, today: datetime) -> None:
    """Where a text names its day twice, dateutil would go by one of them."""
    plain = _plain(text)
    if not (weekday := re.search(_WEEKDAY, plain)):
        return
    named = next((today + timedelta(n) for words, n in _NEAR_DAYS.items() if words in plain), date)
    if not weekday[0].startswith(_WEEKDAYS[named.weekday()]):
        raise UsageError(f"{text!r} names two days: {named:%Y-%m-%d} is a {named:%A}.")


def _span_of(text: str) -> str:
    span = re.sub(r"^(in |for |\+)", "", text.strip().lower())
    return re.sub(r"^an? ", "1 ", span.replace("half an hour", "30m"))


def _plain(text: str) -> str:
    plain = text.lower()
    for wording, replacement in _WORDINGS.items():
        plain = re.sub(wording, replacement, plain)
    return " ".join(plain.split())


def _days_meant(text: str, today: datetime) -> tuple[str, range]:
    """The text without words such as `tomorrow`, and the days from today at which to look for it.

    `next Monday` is the first Monday after today.
    """
    firsts = dict(_NEAR_DAYS)
    if re.search(_WEEKDAY, text):
        firsts["next week"] = 7 - today.weekday()
    for words, first in firsts.items():
        if words in text:
            return text.replace(words, ""), range(first, first + 1)
    rest, later = re.subn(f"next (?={_WEEKDAY})", "", text)
    return rest, range(later, 367)


def _with_half_of_day(text: str) -> tuple[str, bool]:
    """`evening 7` as `7:00 pm`, and whether it is in the small hours that follow a `night`."""
    part = re.search("morning|afternoon|evening|night", text)
    rest = text.replace(part[0], "") if part else text
    # A bare number is the hour only at the end, since elsewhere it may be the day of the month.
    clock = re.search(r"\b(\d\d?)(?=:| ?[ap]m|\s*$)((?::\d\d)*) ?([ap]m)?", rest)
    if not part or not clock:
        return rest, False
    hour = int(clock[1])
    small_hours = part[0] == "night" and clock[3] != "pm" and (hour < _NIGHT_ENDS or hour == 12)
    half = clock[3] or ("am" if part[0] == "morning" or small_hours else "pm")
    time = f"{hour}{clock[2] or ':00'} {half if 0 < hour <= 12 else ''}"
    return f"{rest[: clock.start()]}{time} {rest[clock.end() :]}", small_hours


def iso(moment: float, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(moment, zone).isoformat(timespec="seconds")


def local(moment: float, zone: ZoneInfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%a %Y-%m-%d %H:%M}"


def span(seconds: float) -> str:
    """Such as `90 minutes`, in the largest unit that fits exactly."""
    unit = next((unit for unit, size in _UNITS.items() if not seconds % size), "second")
    count = seconds / _UNITS[unit]
    return f"1 {unit}" if count == 1 else f"{count:g} {unit}s"
