"""Calendars as careless programs write them."""

from datetime import UTC, datetime

import pytest

from assistant.features.accounts import events
from tests.features.accounts.servers import ics, website

SPAN = datetime(2030, 3, 4, tzinfo=UTC), datetime(2030, 3, 12, tzinfo=UTC)
START = "DTSTART:20300304T100000Z"
RULE = "RRULE:FREQ=WEEKLY;BYDAY=MO,TU"
CLEAN = ics(f"UID:a|SUMMARY:Bins|{START}|DURATION:PT1H|{RULE}|EXDATE:20300311T100000Z")


def read(text):
    return events.read(text, events.EventSource("feed"), SPAN)


@pytest.mark.parametrize(
    ("clean", "careless"),
    [
        ("MO,TU", "MO, TU"),
        ("MO,TU", "MO,TU;UNTIL=;X-OWN=1;"),
        ("MO,TU", "MO,|TU"),
        (RULE, f"{RULE}|EXDATE:|RDATE;VALUE=DATE:|DTEND:|RECURRENCE-ID:|SEQUENCE:"),
        ("0311T100000Z", "0311T100000Z, 20300312T100000Z,"),
        (START, "DTSTART:2030-03-04T11:00:00+01:00"),
        (START, "DTSTART:20300304T1000Z "),
        (START, f"{START}|{START}|SUMMARY:Bins"),
        ("PT1H", "P1H"),
        ("VERSION:2.0", "VERSION:2.0|A stray line|<!-- cached -->|END:VEVENT|X-WR-TIMEZONE:"),
        ("VERSION:2.0", "REFRESH-INTERVAL;VALUE=DURATION:1H|BEGIN:VTODO|DUE:soon|END:VTODO"),
        ("VERSION:2.0", "BEGIN:VTIMEZONE|TZID:Empty|END:VTIMEZONE"),
        ("BEGIN:VCALENDAR", "Warning: no cache|BEGIN:VCALENDAR"),
        ("END:VEVENT", "BEGIN:VALARM|TRIGGER:soon|END:VEVENT"),
        ("END:VEVENT\r\n", ""),
        ("\r\n", "\r"),
        ("\r\n", " \r\r\n"),
    ],
)
def test_a_slip_changes_no_event(clean, careless):
    assert [event.end for event in read(CLEAN)[0]] == [
        "2030-03-04T11:00:00+00:00",
        "2030-03-05T11:00:00+00:00",
    ]
    assert clean in CLEAN
    assert read(CLEAN.replace(clean, careless.replace("|", "\r\n"))) == read(CLEAN)


def test_a_description_keeps_the_lines_that_were_not_folded():
    [event], _ = read(ics(f"DESCRIPTION:Swimming|Bring: a towel|and a coin|{START}"))
    assert event.notes == "Swimming\nBring: a towel\nand a coin"


def test_a_day_that_ends_on_itself_lasts_that_day():
    [event], _ = read(ics("DTSTART:20300305|DTEND:20300305"))
    assert (event.start, event.end) == ("2030-03-05", "2030-03-06")


def test_what_is_written_back_keeps_its_alarms():
    text = ics(f"{START}|BEGIN:VALARM|TRIGGER:-PT5M|END:VALARM")
    assert b"TRIGGER:-PT5M" in events.parse(text)[0].to_ical()


async def test_a_feed_is_read_in_any_encoding(yabby):
    text = CLEAN.replace("Bins", "Müllabfuhr")
    served = {
        "/folded": (text.encode().replace(b"\xc3", b"\xc3\r\n "), "text/calendar"),
        "/latin": (text.encode("latin-1"), "text/calendar; charset=ISO-8859-1"),
        "/mislabelled": (text.encode(), "text/calendar; charset=ISO-8859-1"),
        "/unlabelled": (text.encode("cp1252"), "text/plain"),
        "/wide": (text.encode("utf-16"), "text/calendar"),
    }

    def answer(request, _):
        body, kind = served[request.path]
        return 200, body, {"Content-Type": kind}

    with website(answer) as url:
        yabby.configure(calendars={path[1:]: {"feed": url + path} for path in served})
        shown = await yabby.run("CalendarList", start="2030-03-04")
    assert shown.count("Müllabfuhr") == len(served)
