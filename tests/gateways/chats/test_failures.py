"""Services that throttle, hang, repeat themselves or go away, and a daemon that is killed."""

import asyncio
import sys
import time
from unittest.mock import patch

import pytest

from assistant.core.events import MessageReceived, ModelReplied
from assistant.features.jobs.scheduler import Scheduler
from gateways import receiver, sender
from gateways.hub import Hub
from gateways.telegram import adapter
from gateways.writer import Writer
from tests.gateways.chats.helpers import configure, connect, heard, inbox, photo, quiet, touches
from tests.harness import calls, says, until

pytestmark = pytest.mark.slow


async def health(yabby, name):
    return next(row for row in (await yabby.call("daemon.status"))["health"] if row["name"] == name)


def pass_time(yabby, hub, seconds):
    yabby.skew += seconds
    hub.wake()


async def test_rejected_markup_is_sent_once_more_as_plain_text(yabby, model, telegram):
    await connect(yabby, telegram)
    telegram.parses = False
    model.will(says("**Use** `List<int>`, see [this](https://example.org)."))
    await telegram.say("Go")
    await telegram.wait("Use")
    assert telegram.texts() == ["Use List<int>, see this (https://example.org)."]


async def test_a_429_pauses_that_chat_alone_and_delivery_resumes(yabby, model, fake):
    hub = await connect(yabby, fake, guests=[fake.guest])
    parts = [letter * (hub.links[fake.name].adapter.limit - 50) for letter in "abc"]
    model.will(says("\n\n".join(parts)))
    fake.once((429, 600), lambda action, text: text.startswith("b"))
    await fake.say("Go")
    await until(lambda: yabby.runtime.db.value("select 1 from outbox where attempts"))
    assert "rate limited" in (await health(yabby, fake.name))["detail"]
    hub = await connect(yabby)  # the pause outlasts a restart
    await fake.say("Hello", fake.guest)
    await fake.wait("Done.", fake.direct(fake.guest))
    assert [chat for _, chat in fake.writes].count(fake.direct(fake.owner)) == 2
    fake.held.clear()
    pass_time(yabby, hub, 600)
    await fake.wait("ccc")
    assert fake.texts() == parts


async def test_a_429_on_the_last_edit_leaves_one_whole_copy(yabby, typist, fake):
    await connect(yabby, fake)
    fake.once((429, 600), lambda action, text: action == "edit" and text.endswith("end."))
    await fake.say("Go")
    typist.type("The ")
    await fake.wait("The")
    typist.finish("end.")
    await until(lambda: yabby.runtime.db.value("select 1 from outbox where attempts"))
    hub = await connect(yabby)
    fake.held.clear()
    pass_time(yabby, hub, 600)
    await fake.wait("end.")
    assert fake.texts() == ["The end."]


async def test_a_reply_does_not_land_on_the_draft_of_one_that_failed(yabby, typist, telegram):
    await connect(yabby, telegram)
    await telegram.say("Go")
    typist.type("Old ")
    draft = await telegram.wait("Old")
    telegram.trouble = lambda action, chat, text: 403 if text == "Old news." else None
    typist.finish("news.")
    await telegram.wait("could not be delivered")
    await telegram.say("/new")
    assert await telegram.wait("afresh") is not draft


@pytest.mark.parametrize("status", [404, 405, 501, 200])
async def test_a_server_with_only_the_essential_methods_will_do(yabby, typist, telegram, status):
    telegram.otherwise = status
    hub = await connect(yabby, telegram)
    await telegram.say("Go")
    typist.type("One ")
    await telegram.wait("One")
    typist.finish("two.")
    await telegram.wait("One two.")
    telegram.push(callback_query={"from": {"id": 11}, "data": "once:nothing"})
    await telegram.say("More")
    with patch.object(Writer, "draft", autospec=True, side_effect=Writer.draft) as draft:
        typist.type("Three ")
        await until(lambda: draft.call_count > 1)  # so the first chance to show a draft is over
    typist.finish("four.")
    await telegram.wait("four.")
    assert telegram.texts()[1:] == ["One two.", "Three four."]
    assert hub.links["telegram"].health()["ok"] and not inbox(yabby)


async def test_a_minimal_server_takes_approvals_and_is_named_for_what_it_lacks(
    yabby, model, telegram, user_home
):
    telegram.otherwise = 404
    await connect(yabby, telegram)
    model.will(touches(user_home / "marker"))
    await telegram.say("Go")
    await telegram.press(await telegram.wait("this file?"), "Allow once")
    await telegram.wait("Changed: wrote")
    await telegram.say("", file=photo("red"))
    await telegram.wait(f"{telegram.url} has no getFile")
    yabby.runtime.outbox.add("owner", {"files": [str(yabby.write("a.png", "x"))]})
    await telegram.wait(f"{telegram.url} has no sendDocument")


async def test_an_orderly_stop_repeats_no_send(yabby, telegram, monkeypatch):
    monkeypatch.setattr("gateways.link.LAST_SENDS", 60)
    await connect(yabby, telegram)
    telegram.answering.clear()
    await telegram.say("Hello")
    await telegram.wait("Done.")
    runtime, stopping = yabby.runtime, asyncio.create_task(yabby.close())
    await until(lambda: not runtime.service(Hub).senders)
    telegram.answering.set()
    await stopping
    await connect(yabby)
    await quiet(yabby)
    assert telegram.texts() == ["Done."]


async def test_a_full_disk_loses_no_message_and_repeats_no_send(yabby, telegram, monkeypatch):
    monkeypatch.setattr("assistant.store.database.RETRY_SECONDS", 0.01)
    link, db = (await connect(yabby, telegram)).links["telegram"], yabby.runtime.db
    telegram.answering.clear()
    await telegram.say("/new")
    await telegram.wait("afresh")
    db.run("pragma query_only = on")
    telegram.answering.set()
    await telegram.say("Hello")
    await until(lambda: "cannot save" in (link.fault or ""))
    polls = telegram.polls
    await until(lambda: telegram.polls > polls)
    db.run("pragma query_only = off")
    await telegram.wait("Done.")
    assert telegram.texts() == ["Starting afresh.", "Done."]


@pytest.mark.parametrize("point", ["fetched", "replied", "sent"])
async def test_a_kill_gives_exactly_one_reply(yabby, model, telegram, point):
    yabby.skew = 0  # the daemon has the real clock
    yabby.configure(model="local/any")
    configure(yabby, telegram)
    daemon = await asyncio.to_thread(yabby.start_daemon)
    model.otherwise = lambda request: says("Done.", delay=100 if point == "fetched" else 0)
    if point == "replied":
        telegram.once((429, 600))
    await telegram.say("Hello")
    if point == "fetched":
        await until(lambda: not telegram.updates)  # acknowledged, so only the disk has it
    elif point == "replied":
        await until(lambda: telegram.writes)
    else:
        await telegram.wait("Done.")
        await telegram.say("/help")  # whose answer leaves only once the first is recorded
        await telegram.wait("/stop")
    daemon.kill()
    daemon.wait()
    model.otherwise = lambda request: says("Done.")
    telegram.held.clear()
    yabby.skew = 600
    telegram.updates = list(telegram.history)
    await connect(yabby)
    await telegram.wait("Done.")
    await until(lambda: not telegram.updates)
    await quiet(yabby)
    assert telegram.texts().count("Done.") == 1
    assert len(yabby.events(MessageReceived)) == len(yabby.events(ModelReplied)) == 1


async def test_a_redelivered_command_runs_once(yabby, fake):
    await connect(yabby, fake)
    await fake.say("/new")
    await fake.wait("afresh")
    await fake.redeliver()
    await fake.say("Hello")
    await fake.wait("Done.")
    assert fake.texts() == ["Starting afresh.", "Done."]


async def test_a_command_cut_off_by_a_kill_is_not_run_again(yabby, telegram, monkeypatch):
    runs = []

    async def hang(session, message):
        runs.append(message.text)
        await asyncio.Future()

    monkeypatch.setattr(receiver.slash, "run", hang)
    await connect(yabby, telegram)
    await telegram.say("/undo")
    await until(lambda: runs)
    await connect(yabby)
    await telegram.wait("A restart cut off /undo.")
    assert runs == ["/undo"]


@pytest.mark.parametrize("trouble", ["hang", 409])
async def test_polling_recovers_and_the_fault_shows(yabby, telegram, trouble, monkeypatch):
    monkeypatch.setattr(adapter, "POLL_SECONDS", 1)
    monkeypatch.setattr(adapter, "POLL_GRACE", 0.3)
    hub = await connect(yabby, telegram)
    telegram.poll_trouble = trouble
    await until(lambda: hub.links["telegram"].fault)
    assert not (await health(yabby, "telegram"))["ok"]
    yabby.runtime.notify_owner("Sending still works.", "test")
    await telegram.wait("still works")
    await telegram.say("Hello")
    monkeypatch.setattr(adapter, "POLL_GRACE", 60)
    telegram.poll_trouble = None
    await telegram.wait("Done.")
    await until(lambda: not hub.links["telegram"].fault)
    assert (await health(yabby, "telegram"))["ok"]


async def test_an_album_is_one_turn(yabby, model, telegram):
    await connect(yabby, telegram)
    yabby.frozen, db = time.time(), yabby.runtime.db
    for number, colour in enumerate(("red", "green", "blue"), 1):
        await telegram.say(f"A {colour} one", file=photo(colour), media_group_id="5")
        await until(lambda number=number: db.value("select count(*) from arrivals") == number)
        yabby.skew += 0.02
    yabby.skew += 1
    await telegram.wait("Done.")
    [message] = yabby.events(MessageReceived)
    assert message.text == "A red one\nA green one\nA blue one"
    assert heard(model).count("image/jpeg") == 3


@pytest.mark.parametrize("order", [1, -1])
async def test_a_mention_that_comes_three_times_is_one_turn(yabby, model, start, order):
    slack = await start("slack")
    await connect(yabby, slack, groups=[slack.group])
    event = slack.event("Hi", slack.stranger, slack.group, mention=True, thread="1600000000.000001")
    for kind in ["message", "app_mention"][::order]:
        await slack.deliver(event | {"type": kind})
    seen = await slack.wait("Done.", slack.group)
    yabby.skew += 90
    await slack.redeliver()
    await until(lambda: not slack.unacknowledged)
    await quiet(yabby)
    assert (len(model.requests), slack.messages, seen.thread) == (1, [seen], event["thread_ts"])


@pytest.mark.parametrize("name", ["discord", "slack"])
async def test_a_first_message_while_the_socket_is_down_is_answered(yabby, start, name):
    service = await start(name)
    await service.say("From before it was set up")
    await connect(yabby, service)
    await service.hang_up()
    await service.say("Hello")
    await service.wait("Done.")
    assert [message.text for message in yabby.events(MessageReceived)] == ["Hello"]


async def test_slacks_routine_change_of_socket_loses_nothing(yabby, start):
    slack = await start("slack")
    await connect(yabby, slack)
    await slack.socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
    slack.event("In the gap")
    await slack.wait("Done.")
    await slack.say("After it")
    await until(lambda: len(slack.messages) == 2)
    assert [event.text for event in yabby.events(MessageReceived)] == ["In the gap", "After it"]


async def test_a_discord_socket_that_fails_at_first_alarms_nobody(yabby, start):
    discord = await start("discord")
    discord.socket_failures = 1
    await connect(yabby, discord)
    assert not inbox(yabby)


async def test_a_send_whose_answer_is_lost_is_repeated_only_if_unknowable(yabby, fake):
    await connect(yabby, fake, groups=[fake.group])
    for chat in (None, fake.group):
        fake.once("lose")
        await fake.say("Hello", chat=chat, mention=bool(chat))
        await fake.wait("Done.", chat)
        await quiet(yabby)
        assert fake.texts(chat) == ["Done."] * (1 if fake.never_repeats else 2)


async def test_slacks_links_reach_the_model_as_they_were_typed(yabby, start):
    slack = await start("slack")
    await connect(yabby, slack)
    text = "<http://notes.md|notes.md> <mailto:a@e.org|a@e.org> <https://e.org/?a&amp;b|this page>"
    await slack.deliver(slack.event("") | {"text": text})
    await slack.wait("Done.")
    [message] = yabby.events(MessageReceived)
    assert message.text == "notes.md a@e.org this page (https://e.org/?a&b)"


async def test_a_reminder_comes_back_to_its_topic(yabby, model, start):
    telegram, slack = await start("telegram"), await start("slack")
    await connect(yabby, telegram, slack, private_groups=[telegram.group])
    due = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(yabby.now() + 3600))
    model.will(calls("Schedule", action="add", name="tea", kind="reminder", at=due, text="Tea!"))
    await telegram.say("Remind me", chat=telegram.group, thread="7")
    await telegram.wait("Done.", telegram.group)
    await slack.say("Hello")
    await slack.wait("Done.")
    await quiet(yabby)
    yabby.skew += 3600
    await connect(yabby)
    assert (await telegram.wait("Tea!", telegram.group)).thread == "7"
    await quiet(yabby)
    advice, *others = (message.text for message in telegram.messages)
    assert "yabby service install" in advice
    assert (len(others), slack.texts()) == (2, ["Done."])


async def test_a_result_waits_out_a_502_without_a_second_run(yabby, model, telegram):
    hub = await connect(yabby, telegram)
    telegram.trouble = lambda *_: 502
    (yabby.home.jobs / "news.md").write_text("---\nevery: 1d\ndeliver: telegram\n---\nThe news?")
    yabby.runtime.service(Scheduler).tick()
    await yabby.call("jobs.run", name="news")
    await until(lambda: yabby.runtime.db.value("select error from outbox"))
    assert (await yabby.call("jobs.history", name="news"))[0]["delivery"] == "undelivered"
    telegram.trouble = lambda *_: None
    pass_time(yabby, hub, 60)
    await telegram.wait("Done.")
    await quiet(yabby)
    assert (await yabby.call("jobs.history", name="news"))[0]["delivery"] == "delivered"
    assert len(model.requests) == 1


async def test_a_heartbeat_with_nothing_to_report_sends_nothing(yabby, model, telegram):
    yabby.write("HEARTBEAT.md", "- Check the stove.\n")
    await connect(yabby, telegram)
    model.will(says("HEARTBEAT_OK", pace=0.05))
    await yabby.call("jobs.run", name="heartbeat")
    await until(lambda: model.requests)
    await quiet(yabby)
    assert not telegram.writes and not telegram.typing


async def test_what_cannot_be_delivered_is_reported_once(yabby, telegram):
    await connect(yabby, telegram)
    yabby.runtime.outbox.add("slack:C1", {"text": "For Slack."})
    await telegram.wait("no chat gateway named slack is switched on")
    telegram.trouble = lambda *_: 403
    yabby.runtime.notify_owner("The stove is on.", "test")
    await until(lambda: "could not be delivered to telegram:11" in inbox(yabby))
    await quiet(yabby)
    assert inbox(yabby).count("could not be delivered") == 2
    assert "stove" not in str(yabby.runtime.db.rows("select body from outbox"))


async def test_a_send_that_keeps_failing_is_reported_then_given_up(yabby, telegram):
    hub, db = await connect(yabby, telegram), yabby.runtime.db
    yabby.frozen = time.time()  # so that each attempt comes only when time is passed
    telegram.trouble = lambda action, chat, text: 502 if text == "First." else None
    for text in ("First.", "Second."):
        yabby.runtime.outbox.add(f"telegram:{telegram.guest}", {"text": text})
    for attempts, report in [(sender.REPORT_AT, "I keep trying"), (sender.MAX_ATTEMPTS, "First.")]:
        await until(lambda: db.value("select 1 from outbox where id = 1 and error is not null"))
        db.run("update outbox set attempts = ? where id = 1", attempts)
        pass_time(yabby, hub, sender.MAX_BACKOFF + 1)
        await telegram.wait(report)
    await telegram.wait("Second.", telegram.guest)
    assert telegram.texts(telegram.guest) == ["Second."]


async def test_a_row_for_later_holds_up_nothing(yabby, telegram):
    hub = await connect(yabby, telegram)
    for address in ("telegram:11", "owner"):
        yabby.runtime.outbox.add(address, {"text": "Morning."}, not_before=yabby.now() + 3600)
    await telegram.say("Hello")
    await telegram.wait("Done.")
    assert telegram.texts() == ["Done."]
    pass_time(yabby, hub, 3600)
    await quiet(yabby)
    assert telegram.texts() == ["Done.", "Morning.", "Morning."]


async def test_a_flood_keeps_to_one_message_a_second(yabby, telegram):
    yabby.frozen = time.time()
    await connect(yabby, telegram, guests=[telegram.guest])
    for number in range(6):
        yabby.runtime.notify_owner(f"Note {number}", "test")
    for sent in (4, 5, 6):
        await telegram.wait(f"Note {sent - 1}")
        await telegram.say("Hello", telegram.guest)  # a round trip, in which a flood would show
        await until(lambda sent=sent: len(telegram.texts(telegram.guest)) == sent - 3)
        assert telegram.texts() == [f"Note {number}" for number in range(sent)]
        yabby.skew += 1.01


async def test_a_broken_gateway_harms_no_other_and_says_why(yabby, start, monkeypatch):
    telegram, slack, discord = [await start(name) for name in ("telegram", "slack", "discord")]
    monkeypatch.setitem(sys.modules, "discord", None)
    monkeypatch.delitem(sys.modules, "gateways.discord.adapter", raising=False)
    configure(yabby, telegram, slack, discord)
    (await yabby.start()).db.put("gateways.last", "slack")
    await yabby.close()
    yabby.config["gateways"]["slack"]["token"] = "xoxb-revoked"
    yabby.configure()
    await yabby.start(daemon=True)
    await telegram.wait(".[discord]")
    await telegram.wait("rejects a token")
    await telegram.say("Hello")
    await telegram.wait("Done.")
    assert "uv tool install" in (await health(yabby, "discord"))["detail"]
    assert (await health(yabby, "telegram"))["ok"]


async def test_stop_does_not_wait_for_a_download(yabby, model, telegram, monkeypatch):
    monkeypatch.setattr(adapter.Telegram, "download", lambda *_: asyncio.Future())
    await connect(yabby, telegram)
    await telegram.say("Read this", file=("big.pdf", b"x"))
    await telegram.say("/stop")
    await telegram.wait("Nothing was running.")
    assert "dropped" in telegram.texts()[0]
    assert not model.requests


async def test_a_failed_turn_tells_the_owner_why_and_a_guest_nothing(yabby, model, telegram):
    await connect(yabby, telegram, guests=[telegram.guest])
    model.otherwise = lambda request: says("bad key", status=401)
    await telegram.say("Hello")
    await telegram.say("Hello", telegram.guest)
    await telegram.wait("bad key")
    assert (await telegram.wait("", telegram.guest)).text == "I could not answer that."
