"""Changing and deleting an occurrence and all later ones, on a real calendar server."""

import pytest

from assistant.core.errors import ToolError
from assistant.features.accounts.caldav import Dav
from tests.features.accounts.test_calendar import STANDUP, agenda, approved
from tests.features.accounts.test_invitations import id_in

pytestmark = pytest.mark.slow

BERLIN = ";TZID=Europe/Berlin:2030"
MONDAY = f"SUMMARY:Pilates|DTSTART{BERLIN}0304T180000|DURATION:PT1H"
# Eight Mondays. The clocks change on 31 March.
PILATES = (
    f"{MONDAY}|RRULE:FREQ=WEEKLY;COUNT=8;BYDAY=MO|EXDATE{BERLIN}0311T180000,20300401T180000"
    "|BEGIN:VALARM|ACTION:DISPLAY|DESCRIPTION:Mat|TRIGGER:-PT1H|END:VALARM",
    f"SUMMARY:Early|RECURRENCE-ID{BERLIN}0318T180000|DTSTART{BERLIN}0318T070000|DURATION:PT1H",
    f"SUMMARY:Park|RECURRENCE-ID{BERLIN}0408T180000|DTSTART{BERLIN}0408T180000|DURATION:PT1H",
    f"SUMMARY:Late|RECURRENCE-ID{BERLIN}0415T180000|DTSTART{BERLIN}0416T200000|DURATION:PT1H",
)
EARLIER = ["Mon 2030-03-04 18:00-19:00 Pilates", "Mon 2030-03-18 07:00-08:00 Early"]
WEDNESDAYS = {"following": True, "start": "2030-03-27T19:00"}


async def listed(yabby):
    return await agenda(yabby, start="2030-03-01", end="2030-12-31")


async def nth(yabby, place):
    return list((await listed(yabby)).values())[place]


async def test_a_series_moves_to_another_day_with_its_count_and_exceptions(yabby, diary):
    diary.has("pilates", *PILATES)
    before = list(await listed(yabby))
    assert await yabby.run("CalendarChange", id=await nth(yabby, 2), **WEDNESDAYS) is None
    [card] = yabby.approvals
    assert "changes the occurrence on Mon 2030-03-25 and all later ones" in card["reason"]
    assert card["preview"].splitlines() == [
        " Title: Pilates",
        "-When: Mon 2030-03-25 18:00-19:00 (Europe/Berlin)",
        "-Repeats: FREQ=WEEKLY;COUNT=5;BYDAY=MO",
        "+When: Wed 2030-03-27 19:00-20:00 (Europe/Berlin)",
        "+Repeats: FREQ=WEEKLY;COUNT=5;BYDAY=WE",
        " Calendar: Home",
        "-Not on: Mon 2030-04-01 18:00",
        "-Differs: Mon 2030-04-08 18:00-19:00 Park",
        "+Not on: Wed 2030-04-03 19:00",
        "+Differs: Wed 2030-04-10 19:00-20:00 Park",
        " Differs: Tue 2030-04-16 20:00-21:00 Late",
    ]
    await yabby.answer()
    id = id_in(yabby.model.results[-1])
    after = await listed(yabby)
    assert list(after) == [
        *EARLIER,
        "Wed 2030-03-27 19:00-20:00 Pilates",
        "Wed 2030-04-10 19:00-20:00 Park",
        "Tue 2030-04-16 20:00-21:00 Late",
        "Wed 2030-04-24 19:00-20:00 Pilates",
    ]
    assert id == after["Wed 2030-03-27 19:00-20:00 Pilates"]
    assert "RRULE:FREQ=WEEKLY;UNTIL=20300325T165959Z;BYDAY=MO" in diary.text()
    assert diary.text().count("BEGIN:VALARM") == 2
    for command, expected in [("/undo", before), ("/redo", after), ("/undo", before)]:
        await yabby.say(command)
        assert list(await listed(yabby)) == list(expected)


async def test_deleting_ends_the_series_and_from_the_first_leaves_nothing(yabby, diary):
    diary.has("pilates", *PILATES)
    before = list(await listed(yabby))
    ending = {"following": True, "delete": True}
    await approved(yabby, "CalendarChange", id=await nth(yabby, 2), **ending, series=True)
    assert list(await listed(yabby)) == EARLIER
    await approved(yabby, "CalendarChange", id=await nth(yabby, 0), **ending)
    assert "VEVENT" not in diary.text()
    await yabby.say("/undo")
    await yabby.say("/undo")
    assert list(await listed(yabby)) == before


@pytest.mark.parametrize(
    ("event", "change", "starts"),
    [
        (  # the last one stays, though the clocks change between its old day and its new one
            f"{MONDAY}|RRULE:FREQ=WEEKLY;UNTIL=20300325T170000Z|EXDATE:20300318T170000Z",
            {"start": "2030-03-17T18:00"},
            ["03-04 18:00", "03-17 18:00", "03-31 18:00"],
        ),
        (
            "SUMMARY:Bins|DTSTART;VALUE=DATE:20300304|RRULE:FREQ=WEEKLY;INTERVAL=2;UNTIL=20300415"
            "|EXDATE;VALUE=DATE:20300401",
            {"start": "2030-03-17"},
            ["03-04, all ", "03-17, all ", "04-14, all "],
        ),
        (
            "SUMMARY:Rent|DTSTART:20300301T090000|RRULE:FREQ=MONTHLY;BYMONTHDAY=1;COUNT=3",
            {"start": "2030-04-05T10:00"},
            ["03-01 09:00", "04-05 10:00", "05-05 10:00"],
        ),
        (
            f"{MONDAY}|RRULE:FREQ=WEEKLY;BYDAY=MO,TH;COUNT=3|RDATE{BERLIN}0316T180000",
            {"start": "2030-03-07T08:00"},
            ["03-04 18:00", "03-07 08:00", "03-11 08:00", "03-16 08:00"],
        ),
        (  # the clocks skip the second before the cut
            f"SUMMARY:Bake|DTSTART{BERLIN}0330T030000|DURATION:PT1H|RRULE:FREQ=DAILY;COUNT=3",
            {},
            ["03-30 03:00", "03-31 03:00", "04-01 03:00"],
        ),
        (
            f"{MONDAY}|RDATE{BERLIN}0306T180000,20300309T180000",
            {"start": "2030-03-06T08:00"},
            ["03-04 18:00", "03-06 08:00", "03-09 08:00"],
        ),
    ],
)
async def test_other_kinds_of_series_change_from_their_second_on(
    yabby, diary, event, change, starts
):
    diary.has("a", event)
    id = await nth(yabby, 1)
    await approved(yabby, "CalendarChange", id=id, following=True, title="New", **change)
    lines = list(await listed(yabby))
    assert [line[9:20] for line in lines] == starts
    assert [line.endswith("New") for line in lines] == [False] + [True] * (len(starts) - 1)


async def test_with_nothing_earlier_the_series_stays_one(yabby, diary):
    diary.has("a", f"{MONDAY}|RRULE:FREQ=WEEKLY;COUNT=3|EXDATE{BERLIN}0304T180000")
    id = await nth(yabby, 0)
    await approved(yabby, "CalendarChange", id=id, following=True, start="2030-03-13T18:00")
    assert [line[:14] for line in await listed(yabby)] == ["Wed 2030-03-13", "Wed 2030-03-20"]
    assert [line for line in diary.text().splitlines() if line.startswith("UID")] == ["UID:a"]


@pytest.mark.parametrize(
    ("parts", "change", "cause"),
    [
        (STANDUP, {"delete": True}, "has guests or an organiser"),
        (PILATES, {"guests": "ada@example.org"}, "the whole of a series"),
        (PILATES, {"start": "2030-03-20T18:00"}, "moved on its own"),
        ([f"{MONDAY}|RRULE:FREQ=DAILY;COUNT=3"], {"start": "2030-03-05"}, "whole days and times"),
        (
            [f"{MONDAY}|RRULE:FREQ=WEEKLY;BYDAY=MO,TH;COUNT=4"],
            {"start": "2030-03-08T18:00"},
            "how the rest of this series moves",
        ),
        (
            [f"{MONDAY}|RRULE:FREQ=WEEKLY;COUNT=3|RDATE{BERLIN}0306T180000"],
            {"title": "New"},
            "an extra date",
        ),
    ],
)
async def test_what_cannot_be_split_is_refused_before_anyone_is_asked(
    yabby, diary, parts, change, cause
):
    diary.has("a", *parts)
    id = await nth(yabby, 1)
    assert cause in await yabby.run("CalendarChange", id=id, following=True, **change)


async def test_undo_leaves_both_halves_if_one_has_changed(yabby, diary):
    diary.has("pilates", *PILATES)
    await approved(yabby, "CalendarChange", id=await nth(yabby, 2), **WEDNESDAYS)
    diary.has("pilates", f"{MONDAY}|LOCATION:Hall")
    before = diary.text()
    assert "has changed since" in await yabby.say("/undo")
    assert diary.text() == before


@pytest.mark.parametrize("cut_off", [False, True])
async def test_a_fault_between_the_two_writes_loses_nothing(yabby, diary, monkeypatch, cut_off):
    put = Dav.put

    async def disturbed(dav, url, content, etag=""):
        if etag and cut_off:
            raise ToolError("The connection broke.")
        if etag:  # another app saves it just then
            diary.has("pilates", f"X-SAVED:again|{PILATES[0]}", *PILATES[1:])
        await put(dav, url, content, etag)

    diary.has("pilates", *PILATES)
    before = list(await listed(yabby))
    with monkeypatch.context() as patch:
        patch.setattr(Dav, "put", disturbed)
        result = await approved(yabby, "CalendarChange", id=await nth(yabby, 2), **WEDNESDAYS)
    assert ("may not have ended" if cut_off else "left alone") in result
    if cut_off:
        await yabby.say("/undo")
    assert list(await listed(yabby)) == before


@pytest.mark.parametrize(
    ("start", "drifts"), [(":20300304T170000Z", True), (";TZID=Europe/Oslo:20300304T180000", False)]
)
async def test_a_series_that_keeps_other_clocks_says_so(yabby, diary, start, drifts):
    diary.has("piano", f"SUMMARY:Piano|DTSTART{start}|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=9")
    await yabby.run("CalendarChange", id=await nth(yabby, 2), **WEDNESDAYS)
    shown = yabby.approvals[0]["preview"]
    await yabby.answer()
    for text in (shown, yabby.model.results[-1]):
        assert ("time: its hour here shifts" in text) == drifts
