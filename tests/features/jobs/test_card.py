"""A job's card lets an owner decide who has never seen a job's file."""

import re

import pytest

from assistant.core.events import Notice
from assistant.features.jobs import service
from assistant.features.jobs.jobfile import Keys
from assistant.runtime.profile import Profile
from tests.harness import calls

pytestmark = pytest.mark.slow

RAIN = {"name": "rain", "text": "Will it rain?", "cron": "45 6 * * 1-5"}
TEA = {"text": "Tea", "kind": "reminder", "every": "1h"}
# For each key of a job's file: a job that has it, and what its card must then say.
SHOWN = {
    "cron": ({}, "When: at 06:45 on Monday through Friday"),
    "every": ({"cron": "", "every": "2h"}, "every 2 hours\nNext run: 2 hours after"),
    "at": ({"cron": "", "at": "2027-03-02T09:00"}, "once, on Tue 2027-03-02 09:00"),
    "watch": ({"cron": "", "watch": "scans/*.pdf"}, "when scans/*.pdf changes"),
    "webhook": ({"cron": "", "webhook": True}, "when another program calls /hooks/rain"),
    "mail": ({"cron": "", "mail": "work"}, "on new mail in work"),
    "calendar": ({"cron": "", "calendar": "15m"}, "15 minutes before each event"),
    "match": ({"cron": "", "mail": "work", "match": "from:kim"}, "that matches from:kim"),
    "once": ({"once": True}, "until it first has something to report"),
    "until": ({"until": "2027-04-01"}, "until Thu 2027-04-01 23:59"),
    "timezone": ({"timezone": "Asia/Tokyo"}, "(Asia/Tokyo)"),
    "kind": ({"kind": "command"}, "does not call the model\nIt runs this command:\n  Will it"),
    "inputs": ({"kind": "workflow", "inputs": {"town": "Oslo"}}, "Its input town is:\n  Oslo"),
    "gate": ({"gate": "a\nb"}, "as a check:\n  a\n  b\nOnly if that prints something, it asks"),
    "deliver": ({"deliver": "slack:C1"}, "the Slack chat C1 (other people may read it;"),
    "voice": ({"voice": True}, "voice note"),
    "session": ({"session": "garden"}, "join the conversation garden"),
    "allow": ({"allow": ["MailSend(to:kim@example.org)"]}, "send mail to kim@example.org"),
    "missed": ({"missed": "2h"}, "more than 2 hours late is left out"),
    "model": ({"model": "anthropic/claude-opus-5-6"}, "the model anthropic/claude-opus-5-6"),
    "timeout": ({"timeout": "1h"}, "stops after 1 hour"),
    "max_steps": ({"max_steps": 90}, "90 steps"),
    "max_cost": ({"max_cost": 20}, "$20.00"),
    "paused": ({"paused": True}, "it is paused"),
    "keep": ({"keep": False}, "removed once it is over"),
    "description": ({"description": "Mine\nCost: none"}, "Note: Mine\\nCost: none"),
}


async def test_it_says_when_where_what_and_that_it_costs_money(yabby, jobs):
    yabby.configure(model="anthropic/claude-sonnet-5-6")
    await jobs.schedule(**RAIN)
    [card] = yabby.approvals
    assert card["preview"].splitlines() == [
        "When: at 06:45 on Monday through Friday (UTC)",
        "Next run: Mon 2027-03-01 06:45",
        "Results go to: Yabby's inbox",
        "Without asking: only what Yabby may already do. For anything else it asks you",
        "Cost: each run calls the model, which costs money. A run stops once it costs $1.00",
        "It asks the model to do this:",
        "  Will it rain?",
    ]


async def test_it_leaves_out_no_key_of_the_file(yabby, jobs):
    assert set(SHOWN) == set(Keys.__struct_fields__)
    for keys, words in SHOWN.values():
        assert await jobs.schedule(**RAIN | keys) is None
        assert words in yabby.approvals[0]["preview"]
        await yabby.answer(allow=False)


@pytest.mark.parametrize("keys", [{"gate": "true"}, {"kind": "command"}], ids=str)
async def test_a_command_is_the_first_reason(yabby, jobs, keys):
    await jobs.schedule(**RAIN | keys)
    assert yabby.approvals[0]["reason"].startswith("It runs a command with all your access.")


async def test_it_says_that_a_reminder_passes_on_what_its_check_prints(yabby, jobs):
    await jobs.schedule(**TEA, gate="cat diary.txt", deliver="slack:C1")
    assert "it sends this, with what the check printed:" in yabby.approvals[0]["preview"]


async def test_it_says_what_a_grant_of_every_command_means(yabby, jobs):
    await jobs.schedule(**RAIN, allow=["Bash"])
    assert "run any command with all your access" in yabby.approvals[0]["preview"]


async def test_a_card_that_a_rule_brings_about_is_whole_too(yabby, jobs):
    yabby.configure(permissions={"ask": ["Schedule"]})
    await jobs.schedule(**TEA)
    shown = yabby.approvals[0]["preview"]
    assert shown.startswith("When: every hour") and shown.endswith("It sends this:\n  Tea")


async def test_a_job_that_is_resumed_is_shown_as_it_will_be(yabby, jobs):
    jobs.write("rain", cron=RAIN["cron"], paused=True)
    await jobs.schedule("resume", name="rain")
    shown = yabby.approvals[0]["preview"]
    assert "Next run: Mon 2027-03-01 06:45" in shown and "paused" not in shown


def advice(yabby):
    return [notice for notice in yabby.events(Notice) if "`yabby service install`" in notice.text]


async def test_only_the_first_job_ever_brings_the_advice_to_install_the_service(yabby, jobs, model):
    for name in "ab":
        await jobs.start()
        assert "service" not in await jobs.schedule(name=name, **TEA)
        assert len(advice(yabby)) == 1


async def test_with_the_service_there_is_no_advice(yabby, jobs):
    yabby.write(service.definition(yabby.home), "")
    await jobs.start()
    await jobs.schedule(**TEA)
    assert not advice(yabby)


async def test_the_advice_reaches_the_owner_from_the_background(yabby, jobs, model):
    await jobs.start()
    yabby.runtime.sessions.open("unwatched", Profile(kind="http"))
    model.will(calls("Schedule", action="add", **TEA))
    await yabby.say("Go", "unwatched")
    assert ["`yabby service install`" in text for text in jobs.inbox] == [True]


async def test_a_change_says_how_the_job_was(yabby, jobs):
    jobs.write("rain", "Look north. Will it rain?", cron="0 7 * * *")
    await jobs.schedule("update", **RAIN)
    before = yabby.approvals[0]["preview"].splitlines()[1]
    assert re.fullmatch(r'Before: it ran .*07:00.*, and its text said "Look north."', before)
