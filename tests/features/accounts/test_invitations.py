"""Inviting guests and answering invitations, on real mail and calendar servers."""

import re
from email.message import EmailMessage

import pytest
from icalendar import Calendar

from tests.features.accounts.servers import ics
from tests.features.accounts.test_calendar import agenda, approved
from tests.features.accounts.test_mail import ids

pytestmark = pytest.mark.slow

LUNCH = {"title": "Lunch", "start": "2030-03-05T12:00"}


def review(inbox, day=5, sequence=0, organiser="ada@example.org"):
    return (
        f"SUMMARY:Review|DTSTART:2030030{day}T090000Z|DURATION:PT1H|SEQUENCE:{sequence}|"
        f"ORGANIZER;CN=Ada:mailto:{organiser}|ATTENDEE:mailto:bob@example.org|"
        f"ATTENDEE;RSVP=TRUE;PARTSTAT=NEEDS-ACTION:MAILTO:{inbox.address.upper()}"
    )


def invite(inbox, **details):
    message = EmailMessage()
    message["From"] = "Ada <ada@example.org>"
    message["Subject"] = "Invitation: Review"
    message.set_content("Please come.")
    text = ics(f"UID:review|{review(inbox, **details)}").replace(
        "VERSION", "METHOD:REQUEST\r\nVERSION"
    )
    message.add_alternative(text, subtype="calendar", params={"method": "REQUEST"})
    inbox.append(message.as_bytes())


def last_sent(smtp):
    """Its recipients, its method and its event."""
    to, message = smtp.sent[-1]
    [part] = [part for part in message.walk() if part.get_content_type() == "text/calendar"]
    calendar = Calendar.from_ical(part.get_content())
    assert part.get_param("method") == calendar["METHOD"]
    assert "SCHEDULE-AGENT" not in part.get_content()
    return to, calendar["METHOD"], calendar.walk("VEVENT")[0]


def id_in(result):
    return re.search(r"Id: (\w+)", result)[1]


async def test_a_new_event_gives_an_id_that_can_change_it(yabby, diary):
    id = id_in(await approved(yabby, "CalendarAdd", **LUNCH, repeat="weekly"))
    id = id_in(await approved(yabby, "CalendarChange", id=id, start="2030-03-05T13:00"))
    assert (await agenda(yabby))["Tue 2030-03-05 13:00-14:00 Lunch"] == id


async def test_guests_are_invited_and_hear_of_a_move_and_a_cancellation(yabby, inbox, diary, smtp):
    await yabby.run("CalendarAdd", **LUNCH, guests=['"Berg, Åke" <ake@example.org>'])
    [card] = yabby.approvals
    assert "mails the event to ake@example.org" in card["reason"]
    assert "never written to ake@example.org" in card["reason"]
    assert not card["rules"]
    await yabby.answer()
    to, method, event = last_sent(smtp)
    assert (to, method) == (["ake@example.org"], "REQUEST")
    assert event["ORGANIZER"] == f"mailto:{inbox.address}"
    assert event["ATTENDEE"].params["CN"] == "Berg, Åke"
    assert f"UID:{event['UID']}" in diary.text()

    change = {"start": "2030-03-06T12:00", "guests": "bob@example.org, AKE@example.org"}
    result = await approved(yabby, "CalendarChange", id=id_in(yabby.model.results[-1]), **change)
    to, method, moved = last_sent(smtp)
    assert (to, method) == (["ake@example.org", "bob@example.org"], "REQUEST")
    assert (moved["UID"], moved["SEQUENCE"], moved.start.day) == (event["UID"], 1, 6)

    await approved(yabby, "CalendarChange", id=id_in(result), delete=True)
    to, method, gone = last_sent(smtp)
    assert (len(to), method, gone["UID"], gone["SEQUENCE"]) == (2, "CANCEL", event["UID"], 2)
    assert "Lunch" not in diary.text()


async def test_inviting_needs_a_mail_account_and_says_when_the_mail_fails(yabby, diary, request):
    lunch = LUNCH | {"guests": "nobody@example.org"}
    assert "yabby connect mail" in await yabby.run("CalendarAdd", **lunch)
    request.getfixturevalue("inbox")
    result = await approved(yabby, "CalendarAdd", **lunch)
    assert "mailing guests failed: Not sent" in result
    assert list((await agenda(yabby)).values()) == [id_in(result)]


async def test_the_owner_is_not_invited_to_their_own_event(yabby, inbox, diary, smtp):
    await approved(yabby, "CalendarAdd", **LUNCH, guests=inbox.address.upper())
    assert not smtp.sent
    await approved(yabby, "CalendarAdd", **LUNCH, guests=[inbox.address, "bob@example.org"])
    assert last_sent(smtp)[0] == ["bob@example.org"]


async def test_an_account_that_cannot_send_says_so_before_any_question(yabby, postbox, diary):
    yabby.configure(mail={"home": postbox.login})
    invite(postbox)
    [id] = await ids(yabby)
    assert "cannot send" in await yabby.run("MailSend", reply_to=id, body="Yes")
    assert "cannot send" in await yabby.run("MailRsvp", id=id, answer="accept")
    assert "Review" not in diary.text()


async def test_accepting_tells_the_organiser_and_adds_the_event(yabby, inbox, diary, smtp):
    invite(inbox)
    [id] = await ids(yabby)
    assert "MailRsvp" in await yabby.run("MailRead", id=id)
    await yabby.run("MailRsvp", id=id, answer="accept", note="See you")
    for line in ("Answer: accept", "See you", "When: Tue 2030-03-05 10:00-11:00", "Calendar: Home"):
        assert line in yabby.approvals[0]["preview"]
    await yabby.answer()
    to, method, event = last_sent(smtp)
    assert (to, method, event["UID"]) == (["ada@example.org"], "REPLY", "review")
    assert event["ATTENDEE"] == f"mailto:{inbox.address}"
    assert event["ATTENDEE"].params["PARTSTAT"] == "ACCEPTED"
    [(line, id)] = (await agenda(yabby)).items()
    assert line == "Tue 2030-03-05 10:00-11:00 Review"
    assert "Only its organiser" in await yabby.run("CalendarChange", id=id, guests="e@example.org")
    report = await yabby.say("/undo")
    assert "Accepted: Review" in report
    assert "Review" not in diary.text()


async def test_declining_adds_nothing_and_marks_what_is_there(yabby, inbox, diary, smtp):
    invite(inbox, day=6, sequence=1)
    [id] = await ids(yabby)
    await approved(yabby, "MailRsvp", id=id, answer="decline")
    assert last_sent(smtp)[2]["ATTENDEE"].params["PARTSTAT"] == "DECLINED"
    assert "Review" not in diary.text()
    diary.has("review", review(inbox))
    await approved(yabby, "MailRsvp", id=id, answer="decline")
    [line] = re.findall(
        r"(?m)^\[.*", await yabby.run("CalendarList", start="2030-03-05", end="2030-03-06")
    )
    assert re.search("2030-03-06 .* declined", line)


@pytest.mark.parametrize(
    ("details", "cause"),
    [({"sequence": 1, "day": 6}, "newer version"), ({"organiser": "b@b.example"}, "another organ")],
)
async def test_a_stale_or_forged_invitation_replaces_nothing(
    yabby, inbox, diary, smtp, details, cause
):
    diary.has("review", review(inbox, **details))
    before = diary.text()
    invite(inbox)
    assert cause in await yabby.run("MailRsvp", id=(await ids(yabby))[0], answer="accept")
    assert (diary.text(), smtp.sent) == (before, [])


async def test_answering_needs_an_invitation_but_no_calendar(yabby, inbox, smtp):
    invite(inbox)
    inbox.arrives("Plain")
    plain, id = await ids(yabby)
    assert "no invitation" in await yabby.run("MailRsvp", id=plain, answer="accept")
    await approved(yabby, "MailRsvp", id=id, answer="tentative")
    assert last_sent(smtp)[2]["ATTENDEE"].params["PARTSTAT"] == "TENTATIVE"
