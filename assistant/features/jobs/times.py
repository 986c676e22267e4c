"""Moments and spans as people write them, and as they are shown."""

import itertools
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from assistant.config.document import Duration

_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
END = datetime(9999, 1, 1, tzinfo=UTC).timestamp()  # of the times that can be shown
_TIME_OF_DAY = r"\d:\d\d|(?<![\d.])\d\d? ?[AP]M|T\d{4}"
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
    plain = text.strip().lower()
    with suppress(ValueError, OverflowError, OSError):
        return iso(now + Duration.parse(plain.removeprefix("in ").removeprefix("+")), zone)
    if re.search(r"\d{4}", plain):
        return text
    today = datetime.combine(datetime.fromtimestamp(now, zone), datetime.min.time())
    rest, named = re.subn("today|tomorrow", "", plain)
    with suppress(ValueError):
        for days in [int("tomorrow" in plain)] if named else range(367):
            moment = Moment(_read(rest, today + timedelta(days)).isoformat())
            if named or moment.timestamp(zone) > now:
                return re.sub(r"(T\d\d:\d\d):00", r"\1", moment)
    return text


def iso(moment: float, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(moment, zone).isoformat(timespec="seconds")


def local(moment: float, zone: ZoneInfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%a %Y-%m-%d %H:%M}"


def span(seconds: float) -> str:
    """Such as `90 minutes`, in the largest unit that fits exactly."""
    unit = next((unit for unit, size in _UNITS.items() if not seconds % size), "second")
    count = seconds / _UNITS[unit]
    return f"1 {unit}" if count == 1 else f"{count:g} {unit}s"
