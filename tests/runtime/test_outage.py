"""An outage delays work, and does not lose it."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from assistant.core import events as e
from assistant.features.jobs import jobfile
from assistant.runtime import outage, retry
from tests.features.workflows import kit
from tests.gateways.chats.fake_telegram import FakeTelegram
from tests.gateways.chats.helpers import connect
from tests.harness import MODEL, Model, calls, free_port, says, until, wait_for
from tests.standin import Reply, StandIn

pytestmark = pytest.mark.slow

OVERLOADED = Reply("Overloaded", status=529)
CRASHED = Reply("Internal server error", status=500)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(outage, "PAUSES", (0.02,))
    monkeypatch.setattr(outage, "TELL_AFTER", 0)


def go_down(model):
    model.otherwise = lambda request: OVERLOADED


def come_back(model):
    model.otherwise = lambda request: says("Back.")


def warnings(yabby, session="main"):
    return [notice.text for notice in yabby.events(e.Notice, session) if notice.level != "info"]


def inbox(yabby):
    return [row["text"] for row in yabby.runtime.db.rows("select text from inbox")]


async def ending(yabby):
    return (await until(lambda: yabby.events(e.TurnEnded)))[0]


async def more_attempts(model, count=3):
    wanted = len(model.requests) + count
    await until(lambda: len(model.requests) >= wanted)


async def waiting(yabby, model):
    go_down(model)
    await yabby.start(daemon=True)
    await yabby.send("Hello")
    await until(lambda: warnings(yabby))


async def let_time_pass(yabby, model, monkeypatch, turns):
    """Once that many turns are waiting, move the event loop's clock past their time limits."""
    outages = yabby.runtime.service(outage.Outages)
    await until(lambda: (outages.describe() or "").endswith(f": {turns}."))
    loop = asyncio.get_running_loop()
    real_time = loop.time
    monkeypatch.setattr(loop, "time", lambda: real_time() + 31)
    await more_attempts(model)


def write_job(yabby, **keys):
    yabby.home.create()
    yabby.set_clock("2027-03-01T07:00Z")
    text = jobfile.render({"at": "2027-03-01T07:00", **keys}, "Brief me.")
    (yabby.home.jobs / "briefing.md").write_text(text)


async def test_with_no_connection_a_message_and_a_job_are_answered_once_it_is_back(yabby):
    port = free_port()
    yabby.config["providers"]["anthropic"]["base_url"] = f"http://127.0.0.1:{port}"
    yabby.configure()
    write_job(yabby)
    await yabby.start(daemon=True)
    await yabby.send("Hello")
    await until(lambda: warnings(yabby) and inbox(yabby))
    yabby.skew += 30
    with StandIn(lambda request: says("Back."), port):
        assert (await ending(yabby)).text == "Back."
        await until(lambda: "Back." in inbox(yabby))
    [warning] = warnings(yabby)
    assert "Waiting for the model" in warning
    assert "The job briefing is waiting" in inbox(yabby)[0]
    assert len(inbox(yabby)) == 2


async def test_the_wait_survives_any_number_of_restarts_and_is_said_once(yabby, model):
    await waiting(yabby, model)
    for _ in range(4):
        await yabby.restart()
        await more_attempts(model, 6)
    come_back(model)
    assert (await ending(yabby)).text == "Back."
    assert len(warnings(yabby)) == 1


async def test_a_shutdown_does_not_wait_for_the_model(yabby, model):
    await waiting(yabby, model)
    await yabby.runtime.close(grace=None)
    come_back(model)
    await yabby.start(daemon=True)
    assert (await ending(yabby)).text == "Back."


async def test_stop_ends_the_wait(yabby, model):
    await waiting(yabby, model)
    await yabby.say("/stop")
    assert (await ending(yabby)).status == "stopped"


async def test_a_message_waits_for_an_hour(yabby, model):
    await waiting(yabby, model)
    yabby.skew += 3500
    await more_attempts(model)
    yabby.skew += 101
    assert "not back within an hour" in (await ending(yabby)).reason


async def test_another_model_can_be_chosen_meanwhile(yabby, model):
    await waiting(yabby, model)
    model.otherwise = lambda request: OVERLOADED if request.wire == "anthropic" else says("Other.")
    yabby.configure(model="local/any")
    assert (await ending(yabby)).text == "Other."


async def test_a_job_waits_past_its_timeout_and_through_a_long_stop(yabby, model, monkeypatch):
    go_down(model)
    write_job(yabby, timeout="30s")
    await yabby.start(daemon=True)
    await until(lambda: inbox(yabby))
    yabby.skew += 5 * 3600
    await yabby.restart()
    await let_time_pass(yabby, model, monkeypatch, turns=1)
    come_back(model)
    await until(lambda: len(inbox(yabby)) == 2)
    assert inbox(yabby)[1] == "Back."


@pytest.mark.parametrize("restart", [False, True])
async def test_a_job_waits_no_longer_than_missed_allows(yabby, model, restart):
    go_down(model)
    write_job(yabby, missed="30m")
    await yabby.start(daemon=True)
    await until(lambda: inbox(yabby))
    yabby.skew += 1801
    if restart:
        await yabby.restart()
    await until(lambda: len(inbox(yabby)) == 2)
    assert "model" in inbox(yabby)[1]
    [run] = await yabby.call("jobs.history", name="briefing")
    assert run["status"] == "failed"


async def test_a_subagents_wait_is_said_in_the_conversation_that_it_works_for(yabby, model):
    model.will(calls("Agent", prompt="Look into it.", description="Look"))
    await waiting(yabby, model)
    await yabby.restart()
    await more_attempts(model, 6)
    come_back(model)
    assert (await ending(yabby)).text == "Back."
    assert model.results == ["Back."]
    assert len(warnings(yabby)) == 1


async def test_a_workflows_nodes_wait_past_their_timeout_and_say_so_once(yabby, model, monkeypatch):
    go_down(model)
    kit.save(yabby, kit.node("left", "topic", timeout="30s"), kit.node("right", "topic"))
    await yabby.start(daemon=True)
    run = await kit.start(yabby)
    await until(lambda: inbox(yabby))
    await yabby.restart()
    await let_time_pass(yabby, model, monkeypatch, turns=2)
    come_back(model)
    assert (await kit.wait(yabby, run))["state"]["left"] == "Back."
    assert len(warnings(yabby, run["session"])) == 1
    assert sum("The workflow flow is waiting" in text for text in inbox(yabby)) == 1


async def test_a_chat_hears_of_the_wait_once_and_then_gets_its_answer(yabby, model):
    telegram = await FakeTelegram().start()
    try:
        go_down(model)
        await connect(yabby, telegram)
        await telegram.say("Hello")
        await until(lambda: telegram.texts())
        await more_attempts(model)
        come_back(model)
        await until(lambda: len(telegram.texts()) == 2)
        assert "Waiting for the model" in telegram.texts()[0]
        assert telegram.texts()[1] == "Back."
    finally:
        await yabby.close()
        await telegram.stop()


async def test_without_a_daemon_it_waits_briefly_and_then_gives_up(yabby, model, monkeypatch):
    monkeypatch.setattr(outage, "WITHOUT_DAEMON", 60)
    model.will(*[OVERLOADED] * 7)
    assert (await yabby.say("Hello")).text == "Done."
    monkeypatch.setattr(outage, "WITHOUT_DAEMON", 1)
    go_down(model)
    assert "Gave up after about a minute" in (await yabby.say("Again")).reason


async def test_a_wrong_key_fails_at_once(yabby, model):
    model.will(Reply("invalid x-api-key", status=401))
    await yabby.start(daemon=True)
    assert "rejected the key" in (await yabby.say("Hello")).reason
    assert len(model.requests) == 1


async def test_a_fallback_with_a_wrong_key_does_not_end_the_wait(yabby, model):
    with Model() as other:
        other.otherwise = lambda request: Reply("bad key", status=401)
        yabby.config["providers"]["local"]["base_url"] = f"{other.url}/v1"
        yabby.configure(fallback_models=["local/any"])
        await yabby.start(daemon=True)
        model.will(*[OVERLOADED] * 7)
        assert (await yabby.say("Hello")).text == "Done."


async def test_replies_that_keep_breaking_off_are_not_paid_for_without_end(yabby, model):
    model.otherwise = lambda request: says("Half of a reply", cut_after=3)
    await yabby.start(daemon=True)
    assert (await yabby.say("Hello")).status == "failed"
    assert len(model.requests) == 4 + outage.MAX_GARBLED


@pytest.mark.parametrize("seconds", [8, 34.4])
async def test_a_wait_that_the_body_names_is_kept(yabby, model, monkeypatch, seconds):
    pauses = []
    sleep = asyncio.sleep

    async def note(*arguments):
        pauses.append(arguments[-1])
        await sleep(0)

    monkeypatch.setattr(retry, "asyncio", type("Clock", (), {"sleep": note}))
    monkeypatch.setattr(outage.Outage, "_sleep", note)
    detail = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}
    error = {"code": 429, "message": "You exceeded your current quota.", "details": [detail]}
    model.will(Reply(status=429, body={"error": error}))
    await yabby.start(daemon=True)
    assert (await yabby.say("Hello")).text == "Done."
    assert pauses == [seconds]
    assert "{" not in yabby.events(e.Notice)[0].text


@pytest.mark.parametrize("name", [MODEL, "local/any"])
async def test_a_server_that_crashes_on_the_history_is_not_waited_for(yabby, model, name):
    yabby.configure(model=name)
    yabby.write("news.txt", "zebra")
    model.will(calls("Read", file_path="news.txt"))
    model.otherwise = lambda request: CRASHED if b"zebra" in request.raw else says("Fine.")
    await yabby.start(daemon=True)
    await yabby.send("Read it")
    assert (await ending(yabby)).text == "Fine."
    assert "without the result of" in warnings(yabby)[-1]


async def test_a_server_that_crashes_on_everything_costs_no_history(yabby, model):
    await yabby.start(daemon=True)
    model.will(*[CRASHED] * 21)
    assert (await yabby.say("Hello")).text == "Done."
    assert len(yabby.events(e.EpochStarted)) == 1


def test_a_kill_during_the_wait_loses_nothing(yabby, model):
    go_down(model)
    daemon = yabby.start_daemon()
    yabby.spawn("run", "--session", "main", "Hello")
    wait_for(lambda: len(model.requests) >= 5)
    daemon.kill()
    daemon.wait()
    come_back(model)
    yabby.start_daemon()
    with closing(sqlite3.connect(yabby.home.database)) as db:
        query = "select body ->> 'text' from events where type = 'turn_ended'"
        assert wait_for(lambda: db.execute(query).fetchall()) == [("Back.",)]


async def test_status_names_an_outage_for_as_long_as_turns_wait(yabby, model):
    async def faults():
        health = (await yabby.call("daemon.status"))["health"]
        return [row["detail"] for row in health if row["kind"] == "model" and not row["ok"]]

    await waiting(yabby, model)
    [fault] = await faults()
    assert "Overloaded" in fault
    assert "Turns waiting for it: 1." in fault
    come_back(model)
    await ending(yabby)
    assert await faults() == []


async def test_an_outage_just_after_a_too_long_refusal_is_waited_out(yabby, model):
    await yabby.start(daemon=True)
    for number in range(6):
        await yabby.say(f"Part {number}. " + "Some words to remember. " * 400)
    model.will(Reply("prompt is too long", status=400), *[OVERLOADED] * 12)
    ended = await yabby.say("And now?")
    assert (ended.status, ended.text) == ("done", "Done.")
    assert yabby.events(e.EpochStarted)[-1].reason == "compaction"
    [warning] = warnings(yabby)
    assert "Waiting for the model" in warning
