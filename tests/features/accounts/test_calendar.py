import re
from datetime import UTC, datetime

import pytest

from assistant.core.events import TurnEnded
from assistant.features.accounts import events
from tests.features.accounts.servers import ics, website

pytestmark = pytest.mark.slow

# New York's clocks change on 10 March 2030, and Berlin's on the 31st.
STANDUP = (
    "SUMMARY:Standup|DTSTART;TZID=America/New_York:20300304T090000|DURATION:PT30M"
    "|RRULE:FREQ=WEEKLY;UNTIL=20300401T130000Z|EXDATE;TZID=America/New_York:20300318T090000"
    "|ATTENDEE:mailto:ada@example.org",
    "SUMMARY:Late standup|RECURRENCE-ID;TZID=America/New_York:20300325T090000"
    "|DTSTART;TZID=America/New_York:20300326T110000|DURATION:PT30M",
)
MARCH = {"start": "2030-03-01", "end": "2030-04-01"}
STANDUPS = [
    "Mon 2030-03-04 15:00-15:30 Standup",
    "Mon 2030-03-11 14:00-14:30 Standup",
    "Tue 2030-03-26 16:00-16:30 Late standup",
    "Mon 2030-04-01 15:00-15:30 Standup",
]


async def agenda(yabby, **span):
    """Ids, by time and title."""
    text = await yabby.run("CalendarList", **span or MARCH)
    return {line: id for id, line in re.findall(r"^\[(\w+)\] (.*?) \|", text, re.MULTILINE)}


async def approved(yabby, tool, **input):
    assert await yabby.run(tool, **input) is None
    await yabby.answer()
    return yabby.model.results[-1]


async def test_recurrences_exceptions_and_zones(yabby, diary):
    diary.has("standup", *STANDUP)
    assert list(await agenda(yabby)) == STANDUPS
    assert yabby.runtime.sessions.get("main").conversation.outside


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Los_Angeles"])
async def test_days_and_floating_times_are_the_owners(yabby, diary, zone):
    yabby.configure(timezone=zone)
    diary.has("a", "SUMMARY:Fair|DTSTART;VALUE=DATE:20300305|DTEND;VALUE=DATE:20300307")
    diary.has("b", "SUMMARY:Pills|DTSTART:20300307T233000|DTEND:20300307T234500")
    diary.has("c", "SUMMARY:Off|STATUS:CANCELLED|DTSTART;VALUE=DATE:20300304")
    days = [list(await agenda(yabby, start=f"2030-03-0{day}")) for day in (4, 6, 7, 8)]
    fair = "Tue 2030-03-05 to Wed 2030-03-06, all day Fair"
    assert days == [[], [fair], ["Thu 2030-03-07 23:30-23:45 Pills"], []]


async def test_free_time_counts_every_calendar(yabby, diary):
    diary.make("Work")
    diary.has("standup", *STANDUP, calendar="work")
    diary.has("a", "SUMMARY:Long|DTSTART:20300303T200000Z|DTEND:20300304T090000Z")
    diary.has("b", "SUMMARY:Maybe|TRANSP:TRANSPARENT|DTSTART:20300304T110000Z|DURATION:PT1H")
    diary.has("c", "SUMMARY:Inside|DTSTART:20300304T140500Z|DURATION:PT5M")
    diary.has("d", "SUMMARY:Birthday|DTSTART;VALUE=DATE:20300304")
    free = await yabby.run("CalendarFree", start="2030-03-02", end="2030-03-04", minutes=90)
    assert free.splitlines()[1:] == [
        "Mon 2030-03-04 10:00-15:00",
        "Mon 2030-03-04 15:30-17:00",
        "Not counted: Birthday, Mon 2030-03-04, all day",
    ]
    evening = await yabby.run("CalendarFree", start="2030-03-03T18:00", end="2030-03-03T22:00")
    assert evening.splitlines()[1:] == ["Sun 2030-03-03 18:00-21:00"]


async def test_adding_shows_the_whole_event_and_keeps_its_hour_when_clocks_change(yabby, diary):
    event = {"title": "Yoga; mat, towel\nEND:VEVENT", "start": "2030-03-25T18:00", "notes": "Ring"}
    assert await yabby.run("CalendarAdd", **event, repeat="FREQ=WEEKLY;UNTIL=20300401") is None
    assert yabby.approvals[0]["preview"] == (
        "Title: Yoga; mat, towel END:VEVENT\nWhen: Mon 2030-03-25 18:00-19:00 (Europe/Berlin)\n"
        "Repeats: FREQ=WEEKLY;UNTIL=20300401T215959Z\nCalendar: Home\n\nRing"
    )
    assert "Yoga" not in diary.text()
    await yabby.answer()
    await approved(yabby, "CalendarAdd", title="Trip", start="2030-03-02", end="2030-03-03")
    assert [line[:30] for line in await agenda(yabby)] == [
        "Sat 2030-03-02 to Sun 2030-03-",
        "Mon 2030-03-25 18:00-19:00 Yog",
        "Mon 2030-04-01 18:00-19:00 Yog",
    ]
    assert "BEGIN:VTIMEZONE" in diary.text()


@pytest.mark.parametrize(
    ("input", "cause"),
    [
        ({"start": "03/04/2030"}, "is no time"),
        ({"start": "tomorrow"}, "is no time"),
        ({"start": "2030-03-31T02:30"}, "clocks skip"),
        ({"start": "2030-03-04T10:00", "end": "2030-03-04T09:00"}, "must come after"),
        ({"start": "2030-03-04", "end": "2030-03-04T09:00"}, "both as days"),
        ({"start": "2030-03-04", "repeat": "often"}, "`repeat` is"),
        ({"start": "2030-03-04", "calendar": "Work"}, "has no calendar Work. It has: Home"),
    ],
)
async def test_a_faulty_event_is_refused_before_anyone_is_asked(yabby, diary, input, cause):
    assert cause in await yabby.run("CalendarAdd", title="A", **input)


async def test_changing_and_deleting_single_occurrences(yabby, diary):
    diary.has("standup", *STANDUP)
    first, second, late, last = (await agenda(yabby)).values()
    assert await yabby.run("CalendarChange", id=second, start="2030-03-12T10:00") is None
    [card] = yabby.approvals
    assert "-When: Mon 2030-03-11 14:00-14:30" in card["preview"]
    assert "+When: Tue 2030-03-12 10:00-10:30" in card["preview"]
    assert " Guests: ada@example.org" in card["preview"]
    await yabby.answer()
    await approved(yabby, "CalendarChange", id=late, delete=True)
    await yabby.run("CalendarChange", id=first, delete=True)
    [card] = yabby.approvals
    assert "deletes only the occurrence on Mon 2030-03-04" in card["reason"]
    assert "Repeats" not in card["preview"]
    await yabby.answer()
    receipt = yabby.events(TurnEnded)[-1].changes[-1]
    assert receipt.startswith('deleted only the occurrence on Mon 2030-03-04 of "Standup" in')
    await approved(yabby, "CalendarChange", id=last, title="Retro")
    assert list(await agenda(yabby)) == [
        "Tue 2030-03-12 10:00-10:30 Standup",
        "Mon 2030-04-01 15:00-15:30 Retro",
    ]


async def test_moving_a_series_keeps_its_exceptions_and_deleting_it_leaves_nothing(yabby, diary):
    diary.has("standup", *STANDUP)
    id = (await agenda(yabby))[STANDUPS[1]]
    change = {"id": id, "series": True}
    assert "within its day" in await approved(yabby, "CalendarChange", **change, start="2030-03-12")
    await approved(yabby, "CalendarChange", **change, start="2030-03-11T15:00")
    moved = await agenda(yabby)
    assert list(moved) == [
        "Mon 2030-03-04 16:00-16:30 Standup",
        "Mon 2030-03-11 15:00-15:30 Standup",
        STANDUPS[2],
        "Mon 2030-04-01 16:00-16:30 Standup",
    ]
    await approved(yabby, "CalendarChange", id=moved[STANDUPS[2]], series=True, delete=True)
    assert "VEVENT" not in diary.text()


async def test_an_event_that_changed_after_it_was_shown_is_left_alone(yabby, model, diary):
    diary.has("a", "SUMMARY:Placeholder|DTSTART:20300304T100000Z|DURATION:PT1H")
    [id] = (await agenda(yabby)).values()
    await yabby.run("CalendarChange", id=id, delete=True)
    diary.has("a", "SUMMARY:Interview|DTSTART:20300304T100000Z|DURATION:PT1H|X-KEPT:yes")
    await yabby.answer()
    assert "has changed since" in model.results[-1]
    [id] = (await agenda(yabby)).values()
    await approved(yabby, "CalendarChange", id=id, location="Room 4")
    assert {"SUMMARY:Interview", "X-KEPT:yes", "LOCATION:Room 4"} <= {*diary.text().splitlines()}


async def test_a_feed_is_read_only_and_a_faulty_event_hides_no_other(yabby, diary):
    text = ics(
        *(f"UID:standup|{part}" for part in STANDUP),
        "UID:b|SUMMARY:Broken|DTSTART:soon",
        "UID:c|SUMMARY:Tick|DTSTART:20200101T000000Z|RRULE:FREQ=SECONDLY",
        "UID:d|SUMMARY:Outlook|DTSTART;TZID=Pacific Standard Time:20300401T090000|DURATION:PT1H",
    )
    body = text.replace("\r\n", "\n").encode("utf-8-sig")
    with website(lambda request, _: (200, body if request.path == "/a" else b"<html>")) as url:
        feeds = {"team": {"feed": f"{url}/a"}, "gone": {"feed": f"{url}/b"}}
        yabby.configure(calendars=feeds)
        found = await agenda(yabby)
    assert list(found) == [*STANDUPS, "Mon 2030-04-01 18:00-19:00 Outlook"]
    for fault in ("'Broken' in team", "'Tick' in team", "account gone"):
        assert fault in yabby.model.results[-1]
    assert "read-only" in await yabby.run("CalendarChange", id=found[STANDUPS[0]], delete=True)
    assert "read-only" in await yabby.run("CalendarAdd", title="A", start="2030-03-04")


async def test_an_event_that_the_owner_declined_leaves_them_free(yabby, diary, inbox):
    no = "DURATION:PT1H|ATTENDEE;PARTSTAT=DECLINED:mailto:"
    diary.has("a", f"SUMMARY:Mine|DTSTART:20300304T090000Z|{no}{inbox.address.upper()}")
    diary.has("b", f"SUMMARY:Theirs|DTSTART:20300304T150000Z|{no}ada@example.org")
    free = await yabby.run("CalendarFree", start="2030-03-04")
    assert free.splitlines()[1:] == ["Mon 2030-03-04 09:00-16:00"]
    lines = (await yabby.run("CalendarList", start="2030-03-04")).splitlines()
    assert ["declined" in line for line in lines if line.startswith("[")] == [True, False]


async def test_a_search_with_no_days_looks_a_year_ahead(yabby, diary):
    yabby.set_clock("2030-03-04T12:00Z")
    diary.has("a", "SUMMARY:Dentist|DTSTART;VALUE=DATE:20301104")
    assert "Dentist" in await yabby.run("CalendarList", query="dentist")


def test_far_events_are_skipped_but_not_those_that_reach_the_span():
    reaching = [
        "DTSTART;VALUE=DATE:20290101|DTEND;VALUE=DATE:20310101",
        "DTSTART:20290101T100000Z|DURATION:P800D",
        "DTSTART:20290101T100000Z|DURATION:PT20000H",
        "DTSTART:20290101T100000Z|DTEND:2031| 0101T100000Z",
        "DTSTART:20290101T100000Z|dtend:20310101T100000Z",
        "DTSTART:20290304T100000Z|RRULE:FREQ=YEARLY",
        "DTSTART:20290101T100000Z|RDATE:20300304T100000Z",
    ]
    text = ics(
        "UID:far|DTSTART:20290101T100000Z", *(f"UID:{n}|{e}" for n, e in enumerate(reaching))
    )
    span = datetime(2030, 3, 4, tzinfo=UTC), datetime(2030, 3, 5, tzinfo=UTC)
    found, faults = events.read(text, events.EventSource("a"), span)
    assert (len(found), faults) == (len(reaching), [])


MATCH = "UID:a|SUMMARY:Match|DTSTART:20300304T100000Z"
TRAINING = "UID:a|SUMMARY:Training|DTSTART:20300304T150000Z"


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        (ics(MATCH, TRAINING), ["Match", "Training"]),
        (ics(MATCH, f"{TRAINING}|SEQUENCE:1"), ["Training"]),
        (ics(MATCH) + ics(TRAINING), ["Match", "Training"]),
        (ics(MATCH) + "<!-- Served from the cache -->", ["Match"]),
        (ics(MATCH, TRAINING)[:-30], []),
    ],
    ids=["one UID", "a newer version", "two calendars", "a comment after", "cut off"],
)
def test_a_careless_feed_loses_no_event_silently(text, titles):
    span = datetime(2030, 3, 4, tzinfo=UTC), datetime(2030, 3, 5, tzinfo=UTC)
    found, faults = events.read(text, events.EventSource("a"), span)
    assert ([event.title for event in found], bool(faults)) == (titles, not titles)


def outlook(offset, event):
    zone = "BEGIN:VTIMEZONE|TZID:Customized Time Zone|BEGIN:STANDARD|DTSTART:16010101T000000"
    zone += f"|TZOFFSETFROM:{offset}|TZOFFSETTO:{offset}|END:STANDARD|END:VTIMEZONE|BEGIN:VEVENT"
    return ics(event).replace("BEGIN:VEVENT", zone.replace("|", "\r\n"))


async def test_each_file_has_its_own_meaning_for_a_zones_name(yabby, diary):
    for name, offset in [("Delhi", "+0530"), ("Lima", "-0500")]:
        event = f"UID:{name}|SUMMARY:{name}|DTSTART;TZID=Customized Time Zone:20300304T090000"
        diary.request("PUT", f"home/{name}.ics", outlook(offset, f"{event}|DURATION:PT1H"))
    assert list(await agenda(yabby)) == [
        "Mon 2030-03-04 04:30-05:30 Delhi",
        "Mon 2030-03-04 15:00-16:00 Lima",
    ]


@pytest.mark.parametrize(
    ("event", "shown"),
    [
        (
            "DTSTART;TZID=Europe/Berlin:20300304T090000|RRULE:FREQ=WEEKLY;UNTIL=20300311",
            "Mon 2030-03-11 09:00",
        ),
        ("DTSTART:20300304T090000|RRULE:FREQ=WEEKLY;UNTIL=20300311", "Mon 2030-03-11 09:00"),
        (
            "DTSTART;TZID=Eastern Standard Time:20300304T000000|DURATION:P1D"
            "|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
            "Mon 2030-03-04, all day",
        ),
        ("DTSTART:20300304T090000Z|DTEND:20300304T100000Z|DURATION:PT1H", "10:00-11:00"),
        ("DTSTART;TZID=Ship time:20300304T090000", "its zone, Ship time, is unknown"),
        (
            "DTSTART:20300304T090000Z|URL:https://meet.test/1|ORGANIZER;CN=Ada:mailto:a@x.example"
            "|ATTENDEE;CN=Bob Roy:mailto:br@x.example",
            "from Ada <a@x.example> | with Bob Roy <br@x.example> | team | https://meet.test/1",
        ),
    ],
)
async def test_events_as_other_programs_write_them(yabby, event, shown):
    with website(lambda *_: (200, ics(f"UID:a|SUMMARY:A|{event}").encode())) as url:
        yabby.configure(calendars={"team": {"feed": url}}, timezone="Europe/Berlin")
        assert shown in await yabby.run("CalendarList", **MARCH)


async def test_one_occurrence_is_not_changed_where_later_ones_would_follow(yabby, diary):
    diary.has(
        "a",
        "SUMMARY:Swim|DTSTART:20300304T080000Z|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3",
        "SUMMARY:Swim|RECURRENCE-ID;RANGE=THISANDFUTURE:20300311T080000Z"
        "|DTSTART:20300311T100000Z|DURATION:PT1H",
    )
    before = await agenda(yabby)
    second = before["Mon 2030-03-11 11:00-12:00 Swim"]
    assert "calendar app" in await approved(yabby, "CalendarChange", id=second, delete=True)
    assert await agenda(yabby) == before


@pytest.mark.parametrize("start", [":20300304T170000", ";TZID=Europe/London:20300304T170000"])
async def test_an_id_holds_in_another_zone(yabby, diary, start):
    diary.has("swim", f"SUMMARY:Swim|DTSTART{start}|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3")
    first, second, third = (await agenda(yabby)).values()
    yabby.configure(timezone="America/New_York")
    assert "Deleted" in await approved(yabby, "CalendarChange", id=first, delete=True)
    assert list((await agenda(yabby)).values()) == [second, third]
    yabby.configure(timezone="Asia/Dubai")
    await approved(yabby, "CalendarChange", id=second, start="2030-03-11T10:00")
    assert next(iter(await agenda(yabby))) == "Mon 2030-03-11 10:00-11:00 Swim"


async def test_a_yes_to_a_time_holds_only_in_the_zone_on_the_card(yabby, diary):
    await yabby.run("CalendarAdd", title="Plumber", start="2030-03-04T09:00")
    assert "09:00-10:00 (Europe/Berlin)" in yabby.approvals[0]["preview"]
    yabby.configure(timezone="Europe/London")
    await yabby.answer()
    assert "Plumber" not in diary.text()
    assert "09:00-10:00 (Europe/London)" in yabby.approvals[0]["preview"]
    await yabby.answer()
    assert list(await agenda(yabby)) == ["Mon 2030-03-04 09:00-10:00 Plumber"]


async def test_a_calendar_is_named_with_its_account_only_to_tell_two_apart(yabby, diary):
    diary.make("Choir")
    yabby.configure(calendars={"mine": diary.settings, "work": diary.settings})
    event = {"title": "Sing", "start": "2030-03-04"}
    await approved(yabby, "CalendarAdd", **event, calendar="work/choir")
    assert yabby.events(TurnEnded)[-1].changes == ['added "Sing" to the calendar Choir (work)']
    with website(lambda *_: (200, ics().encode())) as url:
        yabby.configure(calendars={"mine": diary.settings, "school": {"feed": url}})
        await yabby.run("CalendarAdd", **event, calendar="mine/choir")
    [card] = yabby.approvals
    assert card["preview"].endswith("Calendar: Choir")
    assert "mine" not in card["reason"]


async def test_a_new_or_moved_event_names_those_that_it_overlaps(yabby, diary):
    yabby.configure(timezone="UTC", permissions={"allow": ["CalendarAdd", "CalendarChange"]})
    diary.has("bank", "SUMMARY:Bank|DTSTART:20300305T123000Z|DURATION:PT1H")
    diary.has("gym", "SUMMARY:Gym|DTSTART:20300305T110000Z|DURATION:PT1H")
    added = await yabby.run("CalendarAdd", title="Lunch", start="2030-03-05T12:00")
    assert re.findall(r"It overlaps: .* (\w+) \[", added) == ["Bank"]
    id, bank = re.findall(r"\b[0-9a-f]{10}\b", added)
    moved = await yabby.run("CalendarChange", id=id, start="2030-03-05T11:15")
    assert re.findall(r"It overlaps: .* (\w+) \[", moved) == ["Gym"]
    await yabby.run("CalendarChange", id=bank, delete=True)
    assert "Bank" not in diary.text()


async def test_a_card_names_a_clash_but_not_the_event_itself(yabby, diary):
    yabby.configure(timezone="UTC")
    diary.has("bank", "SUMMARY:Bank|DTSTART:20300305T123000Z|DURATION:PT1H")
    diary.has("gym", "SUMMARY:Gym|DTSTART:20300305T113000Z|DURATION:PT1H")
    gym, _ = (await agenda(yabby, start="2030-03-05")).values()
    await yabby.run("CalendarChange", id=gym, start="2030-03-05T12:00")
    assert re.findall(r"It overlaps: .*? ([A-Z]\w+)\.", yabby.approvals[0]["reason"]) == ["Bank"]
