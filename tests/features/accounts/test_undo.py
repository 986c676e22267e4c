import re

import pytest

from tests.features.accounts.test_calendar import STANDUP, STANDUPS, agenda, approved
from tests.features.accounts.test_mail import ids
from tests.harness import calls

pytestmark = pytest.mark.slow


async def test_undo_takes_back_the_filing_and_not_the_turn_before(yabby, inbox):
    inbox.arrives("Bill", Message_ID="<1@x>")
    inbox.append(b"Subject: No id\r\n\r\nHi")
    await yabby.run("Write", file_path="notes", content="x")
    await yabby.run("MailFile", ids=await ids(yabby), action="archive")
    assert await yabby.say("/undo") == "Moved 2 messages in home from Archive to INBOX."
    assert (set(inbox.holds()), inbox.holds("Archive")) == ({"Bill", "No id"}, {})
    assert (yabby.workspace / "notes").exists()
    await yabby.say("/redo")
    assert (inbox.holds(), set(inbox.holds("Archive"))) == ({}, {"Bill", "No id"})


@pytest.mark.parametrize("marking", [{"action": "read"}, {"action": "label", "folder": "To do"}])
async def test_a_mark_is_taken_off_only_where_it_was_new_even_after_a_move(yabby, inbox, marking):
    inbox.arrives("Old")
    await yabby.run("MailFile", ids=await ids(yabby), **marking)
    inbox.arrives("New")
    before = inbox.holds()
    both = await ids(yabby)
    await yabby.run("MailFile", ids=both, **marking)
    await approved(yabby, "MailDelete", ids=both)
    await yabby.say("/undo")
    assert inbox.holds()["New"] == before["Old"]
    await yabby.say("/undo")
    assert inbox.holds() == before


async def test_a_draft_is_undone_and_sent_mail_is_named(yabby, inbox):
    await yabby.run("MailDraft", to="bob@example.org", subject="Later", body="Hi")
    await approved(yabby, "MailSend", to="bob@example.org", subject="Now", body="Hi")
    assert 'Cannot be undone: sent "Now" to bob@example.org.' in await yabby.say("/undo")
    for command, drafts in [("/undo", []), ("/redo", ["Later"]), ("/undo", [])]:
        await yabby.say(command)
        assert list(inbox.holds("Drafts")) == drafts


async def test_undo_stays_at_a_turn_whose_server_fails(yabby, inbox):
    inbox.arrives("Bill")
    await yabby.run("Write", file_path="notes", content="x")
    await yabby.run("MailFile", ids=await ids(yabby), action="archive")
    yabby.configure(mail={"home": inbox.settings | {"password": "wrong"}})
    for _ in range(2):
        assert "refused the login" in await yabby.say("/undo")
    assert await yabby.say("/undo skip") == "Removed notes."
    yabby.configure(mail={"home": inbox.settings})
    await yabby.say("/undo")
    assert list(inbox.holds()) == ["Bill"]


async def test_events_are_undone_and_redone(yabby, diary):
    await approved(yabby, "CalendarAdd", title="Yoga", start="2030-03-05T18:00")
    states = [[], list(await agenda(yabby))]
    for change in ({"start": "2030-03-06T09:00"}, {"delete": True}):
        [id] = (await agenda(yabby)).values()
        await approved(yabby, "CalendarChange", id=id, **change)
        states.append(list(await agenda(yabby)))
    for command, order in [("/undo", (2, 1, 0)), ("/redo", (1, 2, 3))]:
        for state in order:
            assert '"Yoga"' in await yabby.say(command)
            assert list(await agenda(yabby)) == states[state]


async def test_undo_and_redo_never_lower_an_events_sequence(yabby, diary):
    await approved(yabby, "CalendarAdd", title="Yoga", start="2030-03-05T18:00")
    [id] = (await agenda(yabby)).values()
    await approved(yabby, "CalendarChange", id=id, title="Pilates")
    for command, title, sequence in [("/undo", "Yoga", "2"), ("/redo", "Pilates", "3")]:
        await yabby.say(command)
        assert f"SUMMARY:{title}" in diary.text()
        assert re.findall(r"SEQUENCE:(\d+)", diary.text()) == [sequence]


async def test_an_event_that_changed_since_is_left_and_its_guests_are_named(yabby, diary):
    diary.has("standup", *STANDUP)
    await approved(yabby, "CalendarChange", id=(await agenda(yabby))[STANDUPS[0]], delete=True)
    diary.has("standup", STANDUP[0].replace("Standup", "Theirs"))
    report = await yabby.say("/undo")
    assert "may have told the guests" in report and "it has changed since" in report
    assert "Theirs" in diary.text()


async def test_undo_counts_the_messages_of_several_calls(yabby, model, inbox):
    for subject in ("One", "Two", "Three"):
        inbox.arrives(subject)
    for id in await ids(yabby):
        model.will(calls("MailFile", ids=[id], action="archive"))
    await yabby.say("Archive them.")
    assert await yabby.say("/undo") == "Moved 3 messages in home from Archive to INBOX."
