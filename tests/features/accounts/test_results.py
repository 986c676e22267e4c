"""A result says what happened and how to go on, so that the model needs no step to find out."""

import json
from email.message import EmailMessage

import pytest

from assistant.core.events import TurnEnded
from tests.features.accounts.test_calendar import MARCH, agenda, approved
from tests.features.accounts.test_mail import ids

pytestmark = pytest.mark.slow

GYM = "SUMMARY:Gym|DTSTART:20300312T090000Z|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3"


async def test_a_change_says_whether_it_met_one_occurrence_or_the_series(yabby, diary):
    yabby.configure(permissions={"allow": ["Calendar(mine)"]})
    diary.has("gym", GYM)
    first, second, _ = (await agenda(yabby)).values()
    assert await yabby.run("CalendarChange", id=first, delete=True) == (
        "Deleted only the occurrence on Tue 2030-03-12 of the event in the calendar Home. "
        "The other occurrences stay as they were."
    )
    moved = await yabby.run("CalendarChange", id=second, start="2030-03-19T12:00")
    assert moved.startswith("Changed only the occurrence on Tue 2030-03-19")
    assert "12:00-13:00" in moved
    _, last = (await agenda(yabby)).values()
    gone = await yabby.run("CalendarChange", id=last, delete=True, series=True)
    assert gone == "Deleted every occurrence of the event in the calendar Home."
    assert not await agenda(yabby)
    receipts = [ended.changes for ended in yabby.events(TurnEnded) if ended.changes]
    assert 'only the occurrence on Tue 2030-03-12 of "Gym"' in receipts[0][0]
    assert 'deleted every occurrence of "Gym"' in receipts[-1][0]


async def test_filing_counts_what_really_changed(yabby, inbox):
    inbox.arrives("One")
    inbox.arrives("Two")
    both = await ids(yabby)
    assert await yabby.run("MailFile", ids=both[:1], action="flag") == "Flagged 1 message."
    again = await yabby.run("MailFile", ids=both, action="flag")
    assert again == "Flagged 1 message. 1 message needed no change."
    archived = await yabby.run("MailFile", ids=both, action="archive")
    assert archived == "Archived 2 messages. Now in Archive, under new ids."


async def test_a_listing_shows_the_tools_that_follow_it_once(yabby, model, inbox, diary):
    yabby.configure(permissions={"deny": ["MailDelete"]})
    assert "CalendarChange(id: string, title?: string" in await yabby.run("CalendarList", **MARCH)
    mail = await yabby.run("MailSearch")
    assert "MailFile(ids: [string], action: archive|move|" in mail
    assert "MailDelete" not in mail
    await yabby.restart(daemon=False)
    for tool in ("CalendarList", "MailSearch"):
        assert "CallTool" not in await yabby.run(tool)
    assert len({json.dumps(json.loads(one.raw)["tools"]) for one in model.requests}) == 1


@pytest.mark.parametrize("guess", [{"scope": "all"}, {"series": "every one"}])
async def test_a_wrong_argument_changes_nothing_and_gets_the_signature(yabby, diary, guess):
    yabby.configure(permissions={"allow": ["Calendar(mine)"]})
    diary.has("gym", GYM)
    input = {"id": next(iter((await agenda(yabby)).values())), "delete": True} | guess
    refusal = await yabby.run("CallTool", name="CalendarChange", input=input)
    assert f"Bad arguments for CalendarChange: {next(iter(guess))}" in refusal
    assert "delete?: boolean, series?: boolean" in refusal
    assert len(await agenda(yabby)) == 3


async def test_deleting_names_the_trash_as_the_server_does(yabby, inbox):
    inbox.arrives("Offer")
    result = await approved(yabby, "MailDelete", ids=await ids(yabby))
    assert result == "Moved 1 message to Papierkorb. Now there, under new ids."
    assert yabby.events(TurnEnded)[-1].changes == ["moved 1 message to Papierkorb"]


async def test_an_attachment_has_one_name_in_a_listing_and_when_read(yabby, inbox):
    names = ["Räkning för mars och april, med påminnelse om betalning.pdf", 'Q4 "VAT" list.txt']
    enclosed = EmailMessage()
    enclosed.set_content("See the list")
    enclosed.add_attachment("Rent", filename=names[1])
    message = EmailMessage()
    message.set_content("Papers")
    message.add_attachment(bytes(100_000), "application", "pdf", filename=names[0])
    message.add_attachment(enclosed)
    inbox.append(message.as_bytes())
    [id] = await ids(yabby)
    inbox.arrives("No papers")
    listing = await yabby.run("MailSearch")
    assert f"| 2 attachments: {', '.join(names)}\n" in listing
    assert listing.count("attachment") == 1
    assert f"Attachment: {names[1]} (" in await yabby.run("MailRead", id=id)
    assert "Rent" in await yabby.run("MailRead", id=f"{id}/{names[1]}")
