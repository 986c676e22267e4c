"""Mail and calendars with the scheduler and a chat gateway, as the owner meets them."""

import re
import time
from datetime import datetime

import pytest

from assistant.features.jobs.scheduler import Scheduler
from tests.gateways.chats.fake_telegram import FakeTelegram
from tests.gateways.chats.helpers import connect, quiet
from tests.harness import calls, says, until
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


@pytest.fixture
async def telegram(yabby):
    service = await FakeTelegram().start()
    yield service
    await yabby.close()
    await service.stop()


def write_job(yabby, name, keys, text):
    yabby.home.create()
    (yabby.home.jobs / f"{name}.md").write_text(f"---\n{keys}\n---\n{text}\n")


def brief(request):
    """The model knows only what the tools gave it."""
    *_, agenda, mail = request.tool_results.values()
    events = re.findall(r"^\[\w+\] \w+ \S+ (.*?) \|", agenda, re.MULTILINE)
    letters = re.findall(r"^\[(\w+)\] (\w+) <.*?> \| (.*?) \|", mail, re.MULTILINE)
    lines = [f"{n}. {who}: {what} (id {id})" for n, (id, who, what) in enumerate(letters, 1)]
    return says("\n\n".join([f"Today: {'; '.join(events)}", *lines]))


def answer_first(request):
    id = re.search(rb"1\. \w+: [^(]*\(id (\w+)\)", request.raw)[1].decode()
    return calls("MailSend", reply_to=id, body="Yes, noon suits me.")


async def test_a_whole_morning(yabby, model, inbox, diary, smtp, telegram):
    def set_clock(moment):
        yabby.skew = datetime.fromisoformat(moment).timestamp() - time.time()

    inbox.arrives("Your bill", sender="Power <bills@example.net>")
    inbox.arrives("Lunch today?", "Does noon suit you?", Message_ID="<lunch@example.org>")
    diary.has("a", "SUMMARY:Standup|DTSTART:20300107T080000Z|DURATION:PT15M|RRULE:FREQ=WEEKLY")
    diary.has("b", "SUMMARY:Dentist|DTSTART:20300305T080000Z|DURATION:PT1H")
    write_job(yabby, "briefing", 'cron: "30 7 * * 1-5"', "Load the briefing skill and give it.")
    set_clock("2030-03-04T07:00+01:00")
    await connect(yabby, telegram)
    await until(lambda: yabby.runtime.db.value("select next from jobs where name = 'briefing'"))

    gather = Reply(calls=[Call("CalendarList", {}), Call("MailSearch", {"unread": True})])
    model.will(calls("Skill", skill="briefing"), gather, brief)
    set_clock("2030-03-04T07:30:01+01:00")
    yabby.runtime.service(Scheduler).tick()
    briefing = (await telegram.wait("Your bill")).text
    assert "Today: 09:00-09:15 Standup\n" in briefing
    assert "Ada: Lunch today?" in briefing
    assert not yabby.runtime.db.rows("select * from approvals")
    assert not any(inbox.holds().values())

    model.will(answer_first, says("Ada has your answer."))
    await telegram.say("answer the first one")
    card = await telegram.wait("Yes, noon suits me.")
    assert "To: Ada <ada@example.org>\nSubject: Re: Lunch today?" in card.text
    await quiet(yabby)
    await connect(yabby)  # the question outlives the daemon
    assert not smtp.sent

    await telegram.press(card, next(iter(card.buttons)))
    await telegram.wait("Ada has your answer.")
    [(recipients, message)] = smtp.sent
    assert (recipients, message["In-Reply-To"]) == (["ada@example.org"], "<lunch@example.org>")
    assert list(inbox.holds("Sent")) == ["Re: Lunch today?"]


async def test_a_job_gets_each_new_message_once_as_outside_text(yabby, model, inbox):
    def told():
        return [row["text"] for row in yabby.runtime.db.rows("select text from inbox")]

    model.otherwise = lambda request: says(re.findall(rb"Subject: (\w+)", request.raw)[-1].decode())
    inbox.arrives("Old")
    write_job(yabby, "triage", "mail: home", "Does this matter?")
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.get("mail:job:triage", {}).get("mailbox"))
    assert not model.requests
    inbox.arrives("First")
    await until(told)
    await yabby.close()
    inbox.arrives("Second")
    runtime = await yabby.start(daemon=True)
    await until(lambda: len(told()) == 2)
    assert [text.split()[-1] for text in told()] == ["First", "Second"]
    marks = "select body ->> 'outside' as outside from events where type = 'message_received'"
    assert runtime.db.rows(marks) == [{"outside": 1}] * 2
