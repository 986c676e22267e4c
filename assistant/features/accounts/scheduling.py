"""Invitations and their answers in iCalendar's terms (RFC 5546), as they travel by mail."""

from collections.abc import Iterable
from copy import deepcopy
from datetime import UTC, datetime
from email.message import EmailMessage
from typing import Any

from icalendar import Calendar, Event, vCalAddress

from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.features.accounts import repair
from assistant.features.accounts.events import AGENT, BY_MAIL, address_of, parse, values_of

# What an answer repeats of its invitation.
_ECHOED = ("UID", "SEQUENCE", "RECURRENCE-ID", "DTSTART", "DTEND", "DURATION", "SUMMARY")


def person(name: str, address: str) -> vCalAddress:
    value = vCalAddress(f"mailto:{address}")
    if name:
        value.params["CN"] = name
    return value


def add_guests(
    content: bytes, organiser: tuple[str, str], guests: Iterable[tuple[str, str]]
) -> bytes:
    """Each is a name and an address. They are marked so that the server does not write too."""
    calendar = parse(content.decode())[0]
    for name, address in guests:
        for part in calendar.walk("VEVENT"):
            if "ORGANIZER" not in part:
                part["ORGANIZER"] = person(*organiser)
            guest = person(name, address)
            guest.params.update({"PARTSTAT": "NEEDS-ACTION", "RSVP": "TRUE", AGENT: BY_MAIL})
            part.add("ATTENDEE", guest)
    return bytes(calendar.to_ical())


def for_guests(text: str, now: datetime, *, cancelled: bool) -> Any:
    """An event's file as its guests get it, without the owner's alarms."""
    calendar = parse(text)[0]
    calendar["METHOD"] = "CANCEL" if cancelled else "REQUEST"
    for part in calendar.walk("VEVENT"):
        part.subcomponents = []
        _stamp(part, now)
        for one in (*values_of(part, "ORGANIZER"), *values_of(part, "ATTENDEE")):
            one.params.pop(AGENT, None)
        if cancelled:
            part["STATUS"] = "CANCELLED"
            part["SEQUENCE"] = int(part.get("SEQUENCE", 0)) + 1
    return calendar


def request_in(message: EmailMessage) -> Any:
    """The invitation in a message: one event or series, from one organiser. Else None."""
    if not (found := mime.calendar(message)):
        return None
    try:
        calendar = parse(repair.calendar_text(*found), only_events=True)[0]
        parts = calendar.walk("VEVENT")
        identities = {(str(part["UID"]), address_of(part["ORGANIZER"])) for part in parts}
    except Exception:  # the parser has many ways to fail
        return None
    is_request = str(calendar.get("METHOD", "")).upper() == "REQUEST"
    return calendar if is_request and len(identities) == 1 else None


def organiser_of(calendar: Any) -> str:
    """Its address; empty if there is none."""
    return address_of(calendar.walk("VEVENT")[0].get("ORGANIZER", ""))


def reply(request: Any, own: tuple[str, str], status: str, now: datetime) -> Any:
    """`own` is the owner's name and address, and `status` a PARTSTAT."""
    calendar = Calendar({"VERSION": "2.0", "PRODID": "-//Yabby//EN", "METHOD": "REPLY"})
    calendar.subcomponents += request.walk("VTIMEZONE")
    for invited in request.walk("VEVENT"):
        part = Event({name: invited[name] for name in (*_ECHOED, "ORGANIZER") if name in invited})
        part["ATTENDEE"] = guest = person(*own)
        guest.params["PARTSTAT"] = status
        _stamp(part, now)
        calendar.add_component(part)
    return calendar


def answered(request: Any, present: str, own: tuple[str, str], status: str) -> bytes:
    """The file to keep in the owner's calendar. `present` is the one that is there, if any."""
    calendar: Any = parse(present)[0] if present else Calendar(request)
    calendar.pop("METHOD", None)
    # Anyone who knows an event's UID could otherwise have it replaced.
    if present and organiser_of(calendar).lower() != organiser_of(request).lower():
        raise ToolError("The calendar has this event from another organiser. Nothing was sent.")
    zones = {zone.tz_name for zone in calendar.walk("VTIMEZONE")}
    calendar.subcomponents += [z for z in request.walk("VTIMEZONE") if z.tz_name not in zones]
    kept = {_occurrence(part): part for part in calendar.walk("VEVENT")}
    for part in map(deepcopy, request.walk("VEVENT")):
        part.subcomponents = []  # the sender's alarms
        if (old := kept.get(_occurrence(part))) is not None:
            if int(old.get("SEQUENCE", 0)) > int(part.get("SEQUENCE", 0)):
                raise ToolError("The calendar has a newer version. Answer the latest invitation.")
            part.subcomponents = old.subcomponents
            calendar.subcomponents.remove(old)
        guests = values_of(part, "ATTENDEE")
        guest = next((one for one in guests if address_of(one).lower() == own[1].lower()), None)
        if guest is None:  # invited through a list
            part.add("ATTENDEE", guest := person(*own))
        guest.params["PARTSTAT"] = status
        guest.params.pop("RSVP", None)
        calendar.add_component(part)
    for part in calendar.walk("VEVENT"):
        for organiser in values_of(part, "ORGANIZER"):
            organiser.params[AGENT] = BY_MAIL
    return bytes(calendar.to_ical())


def enclose(message: EmailMessage, text: str, calendar: Any) -> None:
    """Give a message its text, with the calendar part where mail programs look for it."""
    message.set_content(text)
    content = calendar.to_ical().decode()
    message.add_alternative(content, subtype="calendar", params={"method": str(calendar["METHOD"])})


def _occurrence(part: Any) -> object:
    return part["RECURRENCE-ID"].dt if "RECURRENCE-ID" in part else None


def _stamp(part: Any, now: datetime) -> None:
    part.pop("DTSTAMP", None)
    part.add("DTSTAMP", now.astimezone(UTC))
