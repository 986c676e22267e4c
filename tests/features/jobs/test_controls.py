"""Skipping, snoozing, moving and ending jobs."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from assistant.features.jobs import times
from assistant.features.jobs.jobfile import Keys
from assistant.features.jobs.runner import JobRunner
from assistant.runtime.profile import Profile
from tests.harness import calls, says, until
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow

ZONE = ZoneInfo("Europe/Berlin")
ALERT = {"mail": "work", "match": "from:kim"}
GRANT = ["WebFetch(domain:api.example)"]


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("next Monday 9am", "03-08T09:00"),
        ("Next Tue at 14:30", "03-02T14:30"),
        ("Tuesday next week 9am", "03-09T09:00"),
        ("this Monday 9am", "03-01T09:00"),
        ("on Friday at noon", "03-05T12:00"),
        ("tonight 9pm", "03-01T21:00"),
        ("9 p.m. tonight", "03-01T21:00"),
        ("tonight at 9", "03-01T21:00"),
        ("tonight 21:15", "03-01T21:15"),
        ("tonight 1am", "03-02T01:00"),
        ("tonight at midnight", "03-01T23:59:59"),
        ("this afternoon 3:30", "03-01T15:30"),
        ("tomorrow evening at 7", "03-02T19:00"),
        ("tomorrow at 7 in the morning", "03-02T07:00"),
        ("Friday night 11", "03-05T23:00"),
        ("the day after tomorrow 8.30am", "03-03T08:30"),
        ("7:30 Friday evening", "03-05T19:30"),
        ("in the evening at 7:30 on Friday 5 March", "03-05T19:30"),
        ("in half an hour", "03-01T08:30:00+01:00"),
        ("in an hour", "03-01T09:00:00+01:00"),
        ("tonight", None),
        ("next Monday", None),
        ("next week 9am", None),
        ("last Monday 9am", None),
    ],
)
def test_times_as_people_say_them(words, meant):
    monday = datetime(2027, 3, 1, 8, tzinfo=ZONE).timestamp()
    assert times.pin(words, monday, ZONE) == (f"2027-{meant}" if meant else words)


@pytest.mark.parametrize(("words", "meant"), [("2am", "01T02:00"), ("12:15", "02T00:15")])
def test_tonight_after_midnight_is_the_night_that_has_begun(words, meant):
    late = datetime(2027, 3, 1, 0, 30, tzinfo=ZONE).timestamp()
    assert times.pin(f"tonight {words}", late, ZONE) == f"2027-03-{meant}"


@pytest.mark.parametrize(
    "words", ["Thursday 5 March 9am", "tomorrow Friday 9am", "Friday 9:00-10:00", "today 9am-10am"]
)
def test_two_days_or_two_times_are_refused(words):
    with pytest.raises(UsageError, match="two"):
        times.pin(words, datetime(2027, 3, 1, 8, tzinfo=ZONE).timestamp(), ZONE)


async def test_the_schema_has_every_key_and_text_does_for_any_value(yabby, jobs):
    words = {"once": "true", "max_cost": "2", "allow": GRANT[0]}
    await jobs.schedule(name="a", kind="reminder", text="Hi", every="1h", **words)
    assert "until it first has something to report" in (await jobs.listing())["a"]["schedule"]
    tools = json.loads(yabby.model.last.raw)["tools"]
    [schema] = [tool["input_schema"] for tool in tools if tool["name"] == "Schedule"]
    assert {*schema["properties"]} == {"action", "name", "text", *Keys.__struct_fields__}
    assert all("type" in key for key in schema["properties"].values())


async def test_keys_that_a_model_fills_with_nothing_are_left_out(yabby, jobs):
    blanks = {"cron": "", "max_steps": 0, "max_cost": 0.0, "inputs": {}, "webhook": False}
    await jobs.schedule(name="a", kind="reminder", text="Hi", every="1h", allow=[], **blanks)
    assert (await jobs.listing())["a"]["schedule"] == "every hour"


@pytest.mark.parametrize("keys", [{"cron": "0 0 * * *", "timezone": "UTC"}, {"every": "1d"}])
async def test_a_skip_leaves_out_one_run_across_a_restart(yabby, jobs, keys):
    jobs.write("bins", "Bins!", kind="reminder", **keys)
    await jobs.start()
    assert "skips Tue 2027-03-02" in await yabby.say("/jobs skip bins")
    assert (await yabby.call("jobs.next", name="bins"))[0].startswith("2027-03-03")
    await jobs.start("2027-03-02T00:01Z")
    assert jobs.inbox == []
    await jobs.jump("2027-03-03T00:00:01Z")
    assert jobs.inbox == ["Bins!"]
    await yabby.say("/jobs skip bins")
    assert "skips Fri 2027-03-05" in await yabby.say("/jobs skip bins")
    assert "Next: Thu 2027-03-04" in await yabby.say("/jobs resume bins")


@pytest.mark.parametrize(
    "keys", [{"at": "2027-04-01T09:00"}, {"webhook": True}, {"every": "1d", "paused": True}]
)
async def test_what_has_no_run_to_skip_says_so(yabby, jobs, keys):
    jobs.write("a", **keys)
    with pytest.raises(UsageError, match=r"instead|is paused"):
        await yabby.say("/jobs skip a")


async def test_once_ends_at_the_first_delivery_and_resuming_starts_it_anew(yabby, jobs, model):
    jobs.write("parcel", every="1h", once=True)
    await jobs.start()
    model.will(says("A try."), says("NO_REPLY"), says("It is here."))
    await jobs.run("parcel")
    for hour in (1, 2, 3):
        await jobs.jump(f"2027-03-01T0{hour}:00Z")
    await jobs.start("2027-03-01T06:00Z")
    assert (jobs.inbox, len(model.requests)) == (["A try.", "It is here."], 3)
    assert "ended" in await yabby.say("/jobs")
    assert "Next:" in await yabby.say("/jobs resume parcel")


async def test_events_behind_the_one_that_ends_a_job_get_no_run(yabby, jobs, model):
    path = jobs.write("a", webhook=True, once=True, keep=False)
    await jobs.start()
    for body in ("one", "two"):
        yabby.runtime.service(JobRunner).add("a", "webhook", body)
    await jobs.settle()
    await until(lambda: not path.exists())
    assert (len(model.requests), await jobs.statuses("a")) == (1, ["quiet", "ok"])


async def test_until_takes_in_its_last_day_and_can_be_raised(yabby, jobs):
    keys = {"kind": "reminder", "cron": "0 20 * * *", "timezone": "UTC"}
    jobs.write("pill", "Pill!", until="2027-03-02", **keys)
    await jobs.start()
    for day in (1, 2, 3, 4):
        await jobs.jump(f"2027-03-0{day}T20:00Z")
    assert jobs.inbox == ["Pill!", "Pill!", "The job pill ended on Tue 2027-03-02 23:59."]
    with pytest.raises(UsageError, match="has passed"):
        await yabby.say("/jobs resume pill")
    jobs.write("pill", "Pill!", until="2027-03-05", **keys)
    assert (await jobs.listing())["pill"]["next"].startswith("2027-03-05T20:00")


async def test_a_wait_that_runs_out_rings_and_its_file_goes(yabby, jobs):
    await jobs.start()
    await jobs.schedule(name="a", text="Tell me.", webhook=True, once=True, until="Friday")
    await yabby.answer()
    await jobs.jump("2027-03-07T00:00Z")
    assert "ended on Fri 2027-03-05 23:59, and had nothing" in jobs.outbox[-1]["text"]
    assert await jobs.listing() == {}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"every": "1h", "match": "from:kim"}, "needs `mail`"),
        ({"mail": "work", "match": "kim OR ada"}, "Cannot search by OR"),
        ({"every": "1h", "until": "2020-01-01"}, "has passed"),
        ({"every": "1h", "until": "soon"}, "not 'soon'"),
        ({"every": "1w", "until": "tomorrow"}, "would never run"),
    ],
)
async def test_terms_that_cannot_work_are_refused(yabby, jobs, keys, cause):
    with pytest.raises(UsageError, match=cause):
        await yabby.call("jobs.add", name="a", text="Hi", keys=keys)


async def test_a_reminder_is_snoozed_after_its_job_has_gone(yabby, jobs, model):
    await jobs.start()
    with pytest.raises(UsageError, match="no reminder"):
        await yabby.say("/snooze")
    await jobs.schedule(kind="reminder", text="Call Ada", at="5m")
    asked = len(model.requests)
    await jobs.jump("2027-03-01T00:05Z")
    assert "Call Ada" in await yabby.say("/snooze 1h")
    await yabby.say("/snooze")  # which moves it
    await jobs.start("2027-03-01T00:15Z")
    await jobs.jump("2027-03-01T02:00Z")
    assert (jobs.inbox, await jobs.listing()) == (["Call Ada"] * 2, {})
    assert len(model.requests) == asked


@pytest.mark.parametrize(
    ("keys", "call", "asks"),
    [
        ({}, {"action": "skip"}, False),
        ({}, {"action": "try"}, False),
        ({}, {"cron": "0 6 * * *"}, False),
        ({}, {"cron": "0 9 * * 1", "until": "2027-06-01"}, False),
        ({"kind": "command"}, {"action": "pause"}, False),
        ({"kind": "command"}, {"action": "remove"}, False),
        ({"kind": "command"}, {"cron": "0 6 * * *"}, False),
        ({"kind": "command"}, {"at": "1m"}, True),
        ({"kind": "command"}, {"action": "try"}, True),
        ({"gate": "date"}, {"action": "try"}, True),
        ({"paused": True}, {"action": "try"}, True),
        ({"paused": True}, {"paused": False}, True),
        ({"until": "2027-04-01"}, {"until": "2028-04-01"}, True),
        ({"once": True}, {"once": False}, True),
        ({"cron": None, "at": "2027-04-01T09:00"}, {"at": "tomorrow 9am"}, False),
        ({"cron": None, "at": "2027-04-01T09:00"}, {"every": "52w"}, True),
        ({}, {"every": "1h"}, True),
        ({"cron": None, "every": "60m"}, {"every": "59m"}, True),
        ({"cron": "0 7 * * 1"}, {"cron": "0-9 7 1 1,7 *"}, True),
        ({"cron": "0 7 * * 1-5"}, {"cron": "30 8 * * 1-5", "timezone": "Europe/Oslo"}, False),
        ({"paused": True, "allow": [], "deliver": "telegram:9"}, {"action": "try"}, True),
        ({}, {"allow": []}, False),
        ({"allow": ["Bash", "MailSend"]}, {"allow": ["Bash"], "cron": "0 6 * * *"}, False),
        ({"cron": None, "webhook": True, "kind": "command"}, {"allow": []}, False),
        ({}, {"allow": ["Bash"]}, True),
        ({}, {"allow": [], "every": "1h"}, True),
        ({}, {"allow": [], "text": "Something else."}, True),
        ({"gate": "date"}, {"allow": [], "gate": ""}, True),
        ({"kind": "reminder"}, ALERT, False),
        ({"kind": "reminder"}, {"mail": "work"}, True),
        ({"kind": "reminder"}, ALERT | {"gate": "date"}, True),
        ({"kind": "reminder"}, ALERT | {"kind": "prompt"}, True),
        ({"kind": "reminder", "deliver": "telegram:9"}, {"text": "Bins!"}, False),
        ({"kind": "reminder", "deliver": "telegram:9"}, ALERT, True),
        ({"kind": "reminder", "deliver": "telegram:9"}, {"calendar": "15m"}, True),
        ({}, {"webhook": True}, True),
        ({}, {"cron": "0 6 * * *", "text": "Something else."}, True),
        ({}, {"cron": "0 6 * * *", "deliver": "telegram:9"}, True),
        ({}, {"cron": "0 6 * * *", "allow": ["Bash"]}, True),
    ],
)
async def test_only_what_gives_a_job_more_power_asks(yabby, jobs, model, keys, call, asks):
    jobs.write("a", "true", **{"cron": "0 7 * * *", "timezone": "UTC", "allow": GRANT} | keys)
    await jobs.schedule(**{"action": "update", "name": "a"} | call)
    assert bool(yabby.approvals) == asks
    if not asks:
        assert yabby.runtime.db.value("select count(*) from changes") == 1


async def test_a_grant_that_is_taken_away_is_named_and_undo_gives_it_back(yabby, jobs):
    jobs.write("a", every="1d", allow=["Recall", "MailSend"])
    assert "loses its permission to use the tool MailSend" in await jobs.schedule(
        "update", name="a", allow=["Recall"]
    )
    assert [grant["rule"] for grant in await yabby.call("jobs.grants")] == ["Recall"]
    await yabby.call("undo.turn")
    assert [grant["rule"] for grant in await yabby.call("jobs.grants")] == ["Recall", "MailSend"]


async def test_small_moves_bring_a_command_no_further_forward_than_one(yabby, jobs):
    jobs.write("a", "true", kind="command", at="2027-04-01T18:00")
    await jobs.start()
    for at in ("2027-04-01T10:00", "2027-04-01T02:00"):
        await jobs.schedule(action="update", name="a", at=at)
        assert not yabby.approvals
    await jobs.schedule(action="update", name="a", at="2027-03-31T18:00")
    assert yabby.approvals


async def test_a_change_to_a_job_stands_first_in_the_receipt(yabby, jobs, model):
    jobs.write("a", every="1d")
    write = Call("Write", {"file_path": "note.txt", "content": "Hi"})
    model.will(Reply(calls=[write, Call("Schedule", {"action": "skip", "name": "a"})]))
    main = (await yabby.start()).sessions.open("main")
    ended = await main.outcome(await main.submit(MessageReceived("Please.")))
    assert ended.changes[0].startswith("the job a skips")
    assert (len(ended.changes), jobs.outbox) == (2, [])


async def test_a_change_made_in_the_background_rings(yabby, jobs, model):
    jobs.write("a", every="1d")
    model.will(calls("Schedule", action="pause", name="a"))
    task = (await yabby.start()).sessions.open("behind", Profile(kind="task", label="task tidy"))
    await task.submit(MessageReceived("Tidy up.", author="agent"))
    await task.settled()
    assert not yabby.approvals
    assert "(task tidy): paused the job a" in jobs.outbox[0]["text"]
    await yabby.call("undo.turn")
    assert not (await jobs.listing())["a"]["paused"]
