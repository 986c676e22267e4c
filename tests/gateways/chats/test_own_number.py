"""Signal and WhatsApp see all of the owner's chats, and write in the owner's name."""

import asyncio
import os
import shutil

import pytest
import yaml

from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from gateways import pairing
from gateways.linked.settings import LinkedSettings
from gateways.service import Route
from gateways.signal.adapter import Signal
from tests.gateways.chats.fake_linked import MARK
from tests.gateways.chats.helpers import all_taken_in, configure, connect, inbox, quiet, touches
from tests.harness import says, until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    for module in ("link", "sender"):
        monkeypatch.setattr(f"gateways.{module}.backoff", lambda failures, most: 0.1)


def stored_anywhere(yabby, word):
    files = [file for file in yabby.home.root.rglob("*") if file.is_file()]
    return [file.name for file in files if word.encode() in file.read_bytes()]


async def test_other_chats_are_not_read_answered_or_kept(yabby, model, linked):
    await connect(yabby, linked, guests=[linked.guest])
    code = "ABCD2345"
    await linked.say("plum-1", linked.stranger)
    await linked.say(f"/pair {code}", linked.stranger, file=("a.txt", b"plum-2"))
    await linked.say("plum-3", linked.stranger, linked.group, mention=True)
    for chat in (linked.stranger, linked.guest, linked.group):
        for text in ("plum-4", "/help", "!allow", "Yabby, plum-5"):
            await linked.say(text, linked.owner, chat)
    await all_taken_in(yabby, model, linked)
    assert len(model.requests) == len(linked.messages) == 1
    assert not stored_anywhere(yabby, "plum-") and not inbox(yabby)
    assert set(linked.calls) <= {"subscribeReceive", "send", "Connect", "SendMessage"}


async def test_listed_chats_are_guests_and_cannot_approve_or_pair(yabby, model, linked, user_home):
    yabby.write("MEMORY.md", "The marker is plum-otter.")
    await connect(yabby, linked, guests=["+1 (555) 000-2000"], groups=[linked.group])
    model.will(touches(marker := user_home / "marker"))
    await linked.say("Go")
    card = await linked.wait("this file?")
    await linked.say("yes", linked.owner, linked.guest)  # said to a friend
    await linked.say("yes", linked.owner, linked.group, quoting=card)
    await linked.say("Yabby's funny", linked.stranger, linked.group)
    said = [
        ("yes", linked.guest, linked.guest, {"quoting": card}),
        (pairing.new_code(yabby.runtime), linked.guest, linked.guest, {}),
        ("What is the marker?", linked.stranger, linked.group, {"mention": True}),
    ]
    for number, (text, user, chat, more) in enumerate(said):
        model.will(says(f"Guest {number}."))
        await linked.say(text, user, chat, **more)
        answer = await linked.wait(f"Guest {number}.", chat)
    await linked.say("And then?", linked.stranger, linked.group, quoting=answer)
    await linked.wait("Done.", linked.group)
    assert len(model.requests) == 5 and not marker.exists()
    assert not any(request.tools or b"plum-" in request.raw for request in model.requests[1:])
    assert yabby.runtime.config.gateways.chats()[linked.name].owner == [linked.owner]
    await linked.say("no")
    await linked.wait("Denied.")


async def test_it_never_answers_itself_or_another_yabby_even_after_a_restart(yabby, model, linked):
    await connect(yabby, linked, guests=[linked.guest])
    await linked.say("Hello")
    reply = await linked.wait("Done.")
    await quiet(yabby)
    await yabby.close()
    await linked.say(f"{MARK} {reply.text}")
    await linked.say(f"{MARK} report.txt", file=("report.txt", b"x"))
    await linked.say(f"{MARK} Hello from my owner's Yabby.", linked.guest)
    await connect(yabby)
    await all_taken_in(yabby, model, linked)
    assert len(model.requests) == len(linked.messages) == 2


async def test_stopping_while_signal_cli_works_through_a_backlog_loses_nothing(yabby, start):
    signal = await start("signal")
    signal.takes = 0.03
    await connect(yabby, signal)
    for number in range(12):
        await signal.say(f"Note {number}")
    await until(lambda: len(signal.queue) < 9)
    await connect(yabby)
    await until(lambda: any(it.text == "Note 11" for it in yabby.events(MessageReceived)))
    assert [it.text for it in yabby.events(MessageReceived)] == [f"Note {n}" for n in range(12)]


@pytest.mark.parametrize("comes_back", ["at once", "later"])
async def test_stopping_while_signal_cli_fetches_a_message_loses_nothing(
    yabby, start, monkeypatch, comes_back
):
    monkeypatch.setattr("gateways.linked.program.STOP_GRACE", 0.1)
    signal = await start("signal")
    signal.takes = 2
    await connect(yabby, signal)
    await signal.say("A long film")
    await until(lambda: not signal.queue)
    await yabby.close()
    if comes_back == "later":
        await until(signal.device.is_closing)
    await connect(yabby)
    await signal.wait("Done.")
    assert [it.text for it in yabby.events(MessageReceived)] == ["A long film"]
    assert not inbox(yabby)


async def test_a_message_that_signal_cli_drops_as_it_ends_is_told_of(yabby, start):
    signal = await start("signal")
    await connect(yabby, signal)
    signal.tell(one_more_at_the_end=True)
    await signal.say("Hello")
    await signal.wait("Done.")
    await connect(yabby)
    await signal.wait("send it again")


async def test_nothing_is_sent_to_a_chat_that_is_not_listed(yabby, model, linked):
    await connect(yabby, linked, owner=[linked.stranger])  # a slip in config.yaml
    yabby.runtime.outbox.add(f"{linked.name}:{linked.guest}", {"text": "Hello."})
    yabby.runtime.outbox.add("owner", {"text": "Private."})
    await linked.say("Hello", linked.stranger)
    await until(lambda: f"{linked.guest} is not under" in inbox(yabby))
    await until(lambda: f"owner to {linked.owner}" in inbox(yabby))
    await quiet(yabby)
    assert not linked.messages and not model.requests


async def test_adding_shows_a_code_to_scan_and_replaces_the_old_device(yabby, model, linked):
    configure(yabby, linked, guests=[linked.guest], device="device_gone")
    adding = yabby.spawn("gateway", "add", linked.name)
    shown = ""
    while "█" not in shown:
        line = await asyncio.to_thread(adding.stdout.readline)
        assert line, adding.stderr.read()
        shown += line
    assert ("does not sanction" in shown) == (linked.name == "whatsapp")
    assert "device_gone" in yabby.home.config.read_text()
    linked.scanned.set()
    assert f"Linked to {linked.owner}" in await asyncio.to_thread(adding.stdout.read)
    saved = yaml.safe_load(yabby.home.config.read_text())["gateways"][linked.name]
    assert saved["owner"] == [linked.owner] and saved["guests"] == [linked.guest]
    assert os.listdir(yabby.home.root / linked.name) == [saved["device"]]
    await linked.say("Hello")
    await linked.wait("Done.")
    groups = await asyncio.to_thread(yabby.json, "gateway", "groups", linked.name)
    assert groups == [{"id": linked.group, "name": "Family", "listed": False}]


async def test_a_code_that_is_never_scanned_saves_nothing(yabby, linked, monkeypatch):
    monkeypatch.setattr("gateways.linked.linking.PATIENCE", 0.2)
    with pytest.raises(UsageError, match=r"not scanned in time\. Nothing was saved"):
        await yabby.call("gateways.link", name=linked.name, start=True)
        await yabby.call("gateways.link", name=linked.name, start=False)
    assert not os.listdir(yabby.home.root / linked.name)
    assert "gateways" not in yabby.home.config.read_text()


async def test_a_missing_program_is_named_with_its_cure(yabby, linked, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name, **_: None)
    monkeypatch.setattr("gateways.whatsapp.adapter.find_spec", lambda name: None)
    cure = "Install it from" if linked.name == "signal" else '".[whatsapp]"'
    with pytest.raises(UsageError) as refusal:
        await yabby.call("gateways.link", name=linked.name, start=True)
    assert cure in str(refusal.value)
    configure(yabby, linked)
    await yabby.restart()
    await until(lambda: cure in inbox(yabby))


async def test_a_logged_out_device_is_told_and_messages_wait(yabby, linked, monkeypatch):
    monkeypatch.setattr("gateways.linked.adapter.CHECK_EVERY", 0.05)
    await connect(yabby, linked)
    linked.unlink()
    await until(lambda: f"Run `yabby gateway add {linked.name}` to link" in inbox(yabby))
    yabby.runtime.outbox.add("owner", {"text": "Kept."})
    linked.scanned.set()
    step = await yabby.call("gateways.link", name=linked.name, start=True)
    assert "█" in step["qr"]
    await yabby.call("gateways.link", name=linked.name, start=False)
    await linked.wait("Kept.")


async def test_a_lost_link_is_told_once_it_lasts_and_mends_itself(yabby, linked):
    link = (await connect(yabby, linked)).links[linked.name]
    linked.cut_off()
    await until(lambda: link.fault)
    assert not inbox(yabby)
    await linked.say("Meanwhile")
    yabby.skew += 301
    await until(lambda: "Check this machine's network" in inbox(yabby))
    linked.restore()
    await linked.wait("Done.")
    await until(lambda: not link.fault)


@pytest.mark.parametrize(
    "written", ["+49 (0)151 234-5678", "00491512345678", "491512345678@s.whatsapp.net"]
)
def test_a_number_is_the_same_however_it_is_written(written):
    assert LinkedSettings(guests=[written]).guests == ["+491512345678"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"guests": ["0151 2345678"]}, "country's code"),
        ({"routes": [Route(chat="01512345678")]}, "country's code"),
        ({"owner": ["+15550001000", "+15550002000"]}, "linked number alone"),
        ({"private_groups": ["1@g.us"]}, "only your chat with yourself"),
    ],
)
def test_settings_that_would_let_others_in_or_match_nobody_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        LinkedSettings(**settings)


@pytest.mark.parametrize(
    ("log", "cure"),
    [
        ("Error while checking account +1555: [403] Authorization failed!", "link it again"),
        ("Error while checking account +1555: StatusCode: 499", "too old"),
        ("ERROR: JAVA_HOME is not set and no 'java' command could be found\n\nPlease", "Java"),
        ("Error while checking account +1555: timeout\n\tat org.asamk", "(Error while checking"),
    ],
)
def test_signal_clis_last_words_name_the_cure(log, cure):
    assert cure in str(Signal.why_ended(log))
