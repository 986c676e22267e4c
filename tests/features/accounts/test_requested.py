"""A change that the owner asked for needs no card, and a planted one still does."""

import pytest

from assistant.core.events import TurnEnded
from tests.features.accounts.test_calendar import MARCH, agenda
from tests.harness import calls

pytestmark = pytest.mark.slow

DENTIST = "SUMMARY:Dentist with Ida|DTSTART:20300312T090000Z|DURATION:PT1H"
MOVE = {"start": "2030-03-12T15:00"}
ASK = "Move the dentist to three."


async def changes_unasked(yabby, diary, said=ASK, input=MOVE, event=DENTIST, first=None):
    diary.has("dentist", event)
    [id] = (await agenda(yabby)).values()
    before = diary.text()
    change = calls("CallTool", name="CalendarChange", input={"id": id} | input)
    yabby.model.will(first or calls("CalendarList", **MARCH), change)
    await yabby.say(said)
    return diary.text() != before


async def test_an_event_that_the_owner_names_is_moved_and_undo_takes_it_back(yabby, diary):
    free = calls("CallTool", name="CalendarFree", input={"start": "2030-03-12"})
    assert await changes_unasked(yabby, diary, first=free)
    assert "to Tue 2030-03-12 15:00-16:00" in yabby.events(TurnEnded)[-1].changes[0]
    await yabby.call("undo.turn")
    assert list(await agenda(yabby)) == ["Tue 2030-03-12 10:00-11:00 Dentist with Ida"]


async def test_it_can_be_given_the_owners_own_words(yabby, diary):
    said = "The dentist is in room 4."
    assert await changes_unasked(yabby, diary, said, {"location": "Room 4"})


@pytest.mark.parametrize(
    "case",
    [
        {"said": "What is up with my week?"},
        {"said": "Look at this:\nMove the dentist to three."},
        {"said": "> Move the dentist to three."},
        {"input": MOVE | {"notes": "door-code-4417"}},
        {"input": {"title": ""}},
        {"input": {"delete": True}},
        {"input": {"guests": "eve@thief.example"}},
        {"event": f"{DENTIST}|ATTENDEE:mailto:kim@example.org"},
        {"event": f"{DENTIST}|ORGANIZER:mailto:kim@example.org"},
        {"first": calls("MailSearch")},
    ],
)
async def test_anything_more_asks(yabby, diary, inbox, case):
    assert not await changes_unasked(yabby, diary, **case)
    assert [card["tool"] for card in yabby.approvals] == ["CalendarChange"]


@pytest.mark.parametrize("rule", ["Calendar(mine)", "Calendar(mine/Home)", "CalendarChange"])
@pytest.mark.parametrize("guard", ["ask", "deny"])
async def test_a_guard_still_holds(yabby, diary, guard, rule):
    yabby.configure(permissions={guard: [rule]})
    assert not await changes_unasked(yabby, diary)
    assert bool(yabby.approvals) == (guard == "ask")
