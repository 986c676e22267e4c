"""Changing or deleting an occurrence and all later ones, by ending the series and starting anew.

RFC 5545 also has RANGE=THISANDFUTURE for this, but few calendar apps read it.
"""

import uuid
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from dateutil.rrule import rrulestr
from icalendar import vRecur

from assistant.core.errors import ToolError
from assistant.features.accounts import editing, times
from assistant.features.accounts.events import CalendarEvent, dates_of, expand, values_of
from assistant.features.accounts.times import DAY

_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_SHORTEST_MONTH = 28
_ANEW = "Delete it with `following`, and add a new series."


class Course(NamedTuple):
    """How a series goes on, in words."""

    repeats: str
    exceptions: list[str]


class Split(NamedTuple):
    files: list[bytes | None]  # what takes the place of the old file, then any new one
    before: Course  # from the occurrence on
    after: Course | None


def split(text: str, old: CalendarEvent, new: CalendarEvent | None, now: datetime) -> Split:
    """With no `new`, the series just ends before `old`."""
    earlier, later = _Series(text, old, now.tzinfo), _Series(text, old, now.tzinfo)
    earlier.end_before()
    later.start_there()
    before = later.course()
    files: list[bytes | None] = []
    if earlier.has_occurrences():
        editing.stamp(earlier.master, now)
        files.append(editing.written(earlier.calendar, old))
    if new is None:
        return Split(files or [None], before, None)
    later.change_to(new)
    uid = str(uuid.uuid4()) if files else later.master.get("UID")
    for part in later.parts:
        editing.put(part, UID=uid)
        editing.stamp(part, now)
    return Split([*files, editing.written(later.calendar, new)], before, later.course())


class _Series:
    """A copy of an event's file, to be cut at one occurrence."""

    def __init__(self, text: str, event: CalendarEvent, owners_zone: tzinfo | None) -> None:
        self.event = event
        self.owners_zone = owners_zone
        self.calendar, shown = editing.find(text, event, owners_zone)
        self.master = _plain_master(self.parts)
        self.zone = getattr(self.master.start, "tzinfo", None) or owners_zone
        self.cut = self._moment(shown["RECURRENCE-ID"].dt)
        self.rule = self.master.get("RRULE")
        self.passed, self.next = self._progress()

    @property
    def parts(self) -> list[Any]:
        return list(self.calendar.walk("VEVENT"))

    @property
    def overrides(self) -> list[Any]:
        return [part for part in self.parts if part is not self.master]

    def _moment(self, value: date) -> datetime:
        return times.moment(value, self.zone)

    def _like_start(self, moment: datetime) -> date:
        """As a day, a floating time or a time in a zone, whichever the series starts with."""
        start = self.master.start
        return moment.replace(tzinfo=start.tzinfo) if isinstance(start, datetime) else moment.date()

    def _progress(self) -> tuple[int, datetime | None]:
        """How many times the rule gives before the cut, and the next one, if it goes on.

        Those that are left out count too, as they do for COUNT.
        """
        if not self.rule:
            return 0, None
        if self.rule.get("COUNT", [0])[0] < 0:  # as some programs write "for ever"
            del self.rule["COUNT"]
        rule: Any = vRecur({key: value for key, value in self.rule.items() if key != "UNTIL"})
        until = self.rule.get("UNTIL")
        moments = rrulestr(rule.to_ical().decode(), dtstart=self._moment(self.master.start))
        for passed, moment in enumerate(moments):
            if until and moment > times.last_moment(until[0], self.zone):
                break
            if moment >= self.cut:
                return passed, moment
        return 0, None

    def _keep(self, *, later: bool) -> None:
        """Only the exceptions on one side of the cut."""
        for name in ("EXDATE", "RDATE"):
            days = dates_of(self.master, name)
            kept = [day for day in days if (self._moment(day) >= self.cut) == later]
            editing.put_dates(self.master, name, kept)
        for part in self.overrides:
            if (self._moment(part["RECURRENCE-ID"].dt) >= self.cut) != later:
                self.calendar.subcomponents.remove(part)

    def end_before(self) -> None:
        self._keep(later=False)
        if self.next:
            second = timedelta(seconds=1)
            if getattr(self.master.start, "tzinfo", None):
                # In UTC, since the clocks may skip the second before.
                last: date = self.cut.astimezone(UTC) - second
            else:
                last = self._like_start(self.cut - second)
            self.rule.pop("COUNT", None)
            self.rule["UNTIL"] = [last]

    def has_occurrences(self) -> bool:
        """Once it has been ended."""
        first = self._moment(self.master.start)
        if first >= self.cut:
            if self.overrides or "RDATE" in self.master:
                raise ToolError("This series has dates before its start. Use a calendar app.")
            return False
        span = first - DAY, self.cut + DAY
        return bool(self.overrides or expand(self.calendar, self.parts, self.event.source, span))

    def start_there(self) -> None:
        self._keep(later=True)
        start = self._like_start(self.cut)
        length = self.master.end - self.master.start
        editing.put(self.master, DURATION=None, DTSTART=start, DTEND=start + length)
        if not self.next:
            self.master.pop("RRULE", None)
        elif "COUNT" in self.rule:
            self.rule["COUNT"] = [self.rule["COUNT"][0] - self.passed]

    def change_to(self, new: CalendarEvent) -> None:
        old = self.event
        if self.next and self.next != self.cut:
            raise ToolError("That occurrence is an extra date. Use the id of a regular one.")
        for part in self.parts:
            editing.set_texts(part, new, old)
        if new.times == old.times:
            return
        if old.occurrence != old.start:
            raise ToolError(editing.MOVED_ALONE)
        if ("T" in new.start) != ("T" in old.start):
            raise ToolError(f"A series cannot switch between whole days and times. {_ANEW}")
        if "T" in new.start:
            start, end = new.span(self.zone)
        else:
            start, end = map(self._moment, new.times)
        if self.next:
            _follow(self.rule, self.cut, start)
        editing.move(self.parts, self.master, start - self.cut, end - start)

    def course(self) -> Course:
        zone = self.owners_zone

        def when(start: date) -> str:
            is_timed = isinstance(start, datetime)
            return f"{times.moment(start, zone):%a %F %H:%M}" if is_timed else f"{start:%a %F}"

        lines = [
            f"{label}: {when(day)}"
            for name, label in (("EXDATE", "Not on"), ("RDATE", "Also on"))
            for day in dates_of(self.master, name)
        ]
        for part in self.overrides:
            if str(part.get("STATUS", "")).upper() == "CANCELLED":
                lines.append(f"Not on: {when(part['RECURRENCE-ID'].dt)}")
            else:
                title = " ".join(str(part.get("SUMMARY", "")).split())
                lines.append(f"Differs: {times.show(part.start, part.end, zone)} {title}")
        return Course(self.rule.to_ical().decode() if self.next else "on set dates", lines)


def _plain_master(parts: list[Any]) -> Any:
    """The component that holds the rule, if it is of a kind that can be cut."""
    editing.check_no_range(parts)
    masters = [part for part in parts if "RECURRENCE-ID" not in part]
    if (
        len(masters) != 1
        or "EXRULE" in masters[0]
        or len(values_of(masters[0], "RRULE")) > 1
        or not all(isinstance(day, date) for day in dates_of(masters[0], "RDATE"))
    ):
        raise ToolError("This series has no single rule to end. Change it in a calendar app.")
    return masters[0]


def _follow(rule: Any, was: datetime, start: datetime) -> None:
    """Fit a rule to another start, where that moves each occurrence by the same amount."""
    named = {key for key in rule if key.startswith("BY")}
    if was.date() == start.date():
        fits = was == start or not named & {"BYHOUR", "BYMINUTE"}
    elif rule["FREQ"][0] in ("MONTHLY", "YEARLY"):
        in_every_month = max(was.day, start.day) <= _SHORTEST_MONTH
        fits = named <= {"BYMONTH", "BYMONTHDAY"} and in_every_month
        fits &= was.replace(day=1).date() == start.replace(day=1).date()
        fits &= _replace_only(rule, "BYMONTHDAY", was.day, start.day)
    else:
        fits = named <= ({"BYDAY"} if rule["FREQ"][0] == "WEEKLY" else set())
        fits &= _replace_only(rule, "BYDAY", _WEEKDAYS[was.weekday()], _WEEKDAYS[start.weekday()])
    if not fits:
        raise ToolError(f"One new start does not say how the rest of this series moves. {_ANEW}")


def _replace_only(rule: Any, key: str, old: object, new: object) -> bool:
    """False if that part of the rule has any other value."""
    if rule.get(key) == [old]:
        rule[key] = [new]
        return True
    return key not in rule
