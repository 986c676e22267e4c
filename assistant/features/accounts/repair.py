"""Mending the slips in iCalendar text that calendar apps overlook and the parser does not."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from icalendar import TypesFactory

from assistant.decoding import to_text

MAX_DEPTH = 20
_PROPERTY = re.compile(r'([A-Za-z][\w-]*) ?((?:;(?:"[^"]*"|[^":])*+)?):(.*)', re.ASCII)
_TEXTS = ("SUMMARY", "LOCATION", "DESCRIPTION")
_TIMES = ("DTSTART", "DTEND", "RECURRENCE-ID", "EXDATE", "RDATE")
_SINGLE = (*_TEXTS, "DTSTART", "DTEND", "DURATION", "RECURRENCE-ID", "UID", "SEQUENCE", "STATUS")
_TOP_LEVEL = ("VEVENT", "VTODO", "VJOURNAL", "VFREEBUSY", "VTIMEZONE")
_NOT_READ = ("VALARM", "VTODO", "VJOURNAL", "VFREEBUSY")
_READ_OF_CALENDAR = ("METHOD", "CALSCALE", "X-WR-TIMEZONE")

Property = tuple[str, str, str]  # its name, its parameters with their semicolons, and its value


def calendar_text(data: bytes, charset: str | None) -> str:
    """Lines are folded after so many bytes, which may be in the middle of a character."""
    return to_text(re.sub(rb"\r?\n[ \t](?=[\x80-\xbf])", b"", data), charset=charset)


def repaired(text: str, *, only_events: bool) -> str:
    """`only_events` leaves out alarms, tasks and the like, so that their faults cost no event."""
    lines = []
    for parents, (name, parameters, value) in _nested(_properties(text)):
        is_heading = len(parents) == 1 and name not in ("BEGIN", "END", *_READ_OF_CALENDAR)
        if only_events and (is_heading or any(part in _NOT_READ for part in parents)):
            continue
        if value := _value(name, value):
            lines.append(f"{name}{parameters}:{value}\r\n")
    return "".join(lines)


def _properties(text: str) -> list[Property]:
    """A line that is no property belongs to the one before it, or to nothing."""
    found: list[tuple[str, str, list[str]]] = []  # each value in pieces
    unfolded = re.sub(r"\n[ \t]", "", re.sub(r"[\r\n]+", "\n", text))
    for line in unfolded.split("\n"):
        name, _, pieces = found[-1] if found else ("", "", [])
        parts = _PROPERTY.fullmatch(line)
        if parts and (name not in _TEXTS or _is_name(parts[1])):
            found.append((parts[1].upper(), parts[2], [parts[3]]))
        elif name in _TEXTS and line and not re.match(r"[A-Z-]+;", line):
            pieces.append(f"\\n{line}")
        elif name in ("RRULE", *_TIMES) and re.fullmatch(r"[A-Z\d,;=]+", line):
            pieces.append(line)
    return [(name, parameters, "".join(pieces)) for name, parameters, pieces in found]


def _is_name(word: str) -> bool:
    """As opposed to the "Bring" of "Bring: a towel", on a description's second line."""
    name = word.upper()
    return word == name or name in TypesFactory.types_map or name.startswith(("X-", "BEGIN", "END"))


def _nested(properties: Iterable[Property]) -> Iterator[tuple[list[str], Property]]:
    """Each with the components that it is in. Every BEGIN gets its END."""
    parents: list[str] = []
    seen = set[str]()  # the names in this event

    def close(depth: int) -> Iterator[tuple[list[str], Property]]:
        while len(parents) > depth:
            yield parents, ("END", "", parents[-1])
            parents.pop()

    for name, parameters, value in properties:
        component = value.strip().upper()
        if name == "BEGIN" and (parents or component == "VCALENDAR"):
            if component in ("VCALENDAR", *_TOP_LEVEL):
                yield from close(0 if component == "VCALENDAR" else 1)
                seen.clear()
            if len(parents) == MAX_DEPTH:
                raise ValueError(f"its parts are nested more than {MAX_DEPTH} deep")
            parents.append(component)
            yield parents, (name, "", component)
        elif name == "END":
            if component in parents:
                yield from close(parents.index(component))
        elif parents:
            if parents[-1] == "VEVENT" and name in _SINGLE and component:
                if name in seen:
                    continue
                seen.add(name)
            yield parents, (name, parameters, value)
    yield from close(0)


def _value(name: str, value: str) -> str:
    """Empty if the property says nothing."""
    value = value.strip()
    if name in _TIMES:
        return ",".join(_time(one.strip()) for one in value.split(",") if one.strip())
    if name == "RRULE":
        return _rule(value) or value
    if name == "DURATION":  # P1H for PT1H
        return re.sub(r"^P(?=\d+H)", "PT", value.upper())
    if name == "SEQUENCE":
        return value if value.isdecimal() else ""
    return value


def _rule(text: str) -> str:
    """Without spaces, empty settings or a program's own."""
    settings = re.findall(r"(?<![\w-])([\w-]+)=([^;]+)", "".join(text.upper().split()))
    return ";".join(
        f"{key}={_time(value) if key == 'UNTIL' else value.strip(',')}"
        for key, value in settings
        if not key.startswith("X-")
    )


def _time(text: str) -> str:
    """Any spelling of ISO 8601, such as 2030-03-04T10:00+01:00, in iCalendar's own."""
    text = text.upper()
    if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
        return text.replace("-", "")
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text.replace("T24", "T00"))
        time += timedelta(days="T24" in text)
        time = time.astimezone(UTC) if time.tzinfo else time
        return f"{time.year:04}{time:%m%dT%H%M%S}{'Z' if time.tzinfo else ''}"
    return text
