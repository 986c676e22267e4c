"""The model's Undo asks about mail and events only where their own tools would."""

import pytest

from tests.features.accounts.test_calendar import approved
from tests.features.accounts.test_invitations import LUNCH
from tests.features.accounts.test_mail import ids

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("scope", ["once", "always"])
async def test_an_event_goes_unasked_only_from_a_trusted_calendar(yabby, diary, scope):
    await yabby.run("CalendarAdd", **LUNCH)
    await yabby.answer(scope=scope)
    await yabby.run("Undo")
    assert ("Lunch" in diary.text(), bool(yabby.approvals)) == (scope == "once",) * 2


async def test_an_event_with_a_guest_asks_on_a_trusted_calendar_too(yabby, diary, inbox, smtp):
    yabby.configure(permissions={"allow": ["Calendar(mine)"]})
    await approved(yabby, "CalendarAdd", **LUNCH, guests="kim@example.org")
    await yabby.run("Undo")
    assert "Lunch" in diary.text()
    assert [card["tool"] for card in yabby.approvals] == ["Undo"]


async def test_mail_comes_back_to_the_inbox_unasked(yabby, inbox):
    inbox.arrives("Offer")
    await yabby.run("MailFile", ids=await ids(yabby), action="archive")
    await yabby.run("Undo")
    assert len(inbox.holds()) == 1


async def test_mail_that_was_saved_from_the_trash_does_not_go_back_unasked(yabby, inbox):
    inbox.arrives("Deed")
    await approved(yabby, "MailDelete", ids=await ids(yabby))
    await yabby.run("MailFile", ids=await ids(yabby, folder="Trash"), action="move", folder="INBOX")
    await yabby.run("Undo")
    assert len(inbox.holds()) == 1
    assert [card["tool"] for card in yabby.approvals] == ["Undo"]


async def test_a_rule_against_deleting_events_holds_for_undo(yabby, diary):
    rules = {"allow": ["Calendar(mine)"], "deny": ["CalendarChange(delete:true)"]}
    yabby.configure(permissions=rules)
    await yabby.run("CalendarAdd", **LUNCH)
    await yabby.run("Undo")
    assert "Lunch" in diary.text()
    assert [card["tool"] for card in yabby.approvals] == ["Undo"]
