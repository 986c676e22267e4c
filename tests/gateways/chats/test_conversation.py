"""Cards across surfaces, other people's words and set-up."""

import asyncio
import re
import subprocess

import pytest

from assistant.core.events import MessageReceived
from tests.gateways.chats.fake_discord import THREAD
from tests.gateways.chats.fake_telegram import TOKEN
from tests.gateways.chats.helpers import configure, connect, heard, quiet, touches
from tests.harness import calls, says, until

pytestmark = pytest.mark.slow


async def test_a_card_shows_and_updates_on_every_surface(yabby, model, start, user_home):
    telegram, slack = await start("telegram"), await start("slack")
    configure(yabby, telegram, slack)
    model.will(touches(user_home / "marker"))
    await yabby.say("Go")  # with no daemon yet
    await connect(yabby)
    cards = [await service.wait("this file?") for service in (telegram, slack)]
    await slack.press(cards[1], "Always")
    await slack.wait("Done.")
    await quiet(yabby)
    assert all(card.text.endswith("Always allowed (slack).") for card in cards)
    assert len(telegram.messages) == 1
    assert yabby.runtime.config.permissions.allow


async def test_this_turn_is_offered_for_any_call_and_covers_its_repeat(yabby, model, telegram):
    await connect(yabby, telegram)
    model.will(*[calls("Message", text="Hi", to="telegram:22") for _ in range(2)])
    await telegram.say("Go")
    card = await telegram.wait("Send this message?")
    assert list(card.buttons) == ["Allow once", "Deny", "This turn"]
    await telegram.press(card, "This turn")
    await telegram.wait("Done.")
    await quiet(yabby)
    assert telegram.texts("22") == ["Hi", "Hi"]
    assert card.text.endswith("Allowed for this turn (telegram).")


async def test_a_result_that_quiet_hours_hold_says_so(yabby, telegram):
    yabby.configure(notifications={"quiet_hours": "09:00-11:00"})
    hub = await connect(yabby, telegram)
    await yabby.call("jobs.add", name="news", text="The news?", keys={"every": "1d"})
    tried = await yabby.run("Schedule", action="try", name="news")
    [run] = await yabby.call("jobs.history", name="news")
    assert run["delivery"] == "undelivered"
    assert re.fullmatch("quiet hours hold it until .* 11:00", run["delivery_reason"])
    assert run["delivery_reason"] in tried
    listed = await asyncio.to_thread(yabby.cli, "jobs", "history", "news")
    assert run["delivery_reason"] in listed.stdout
    yabby.skew += 3600
    hub.wake()
    await quiet(yabby)
    [run] = await yabby.call("jobs.history", name="news")
    assert (run["delivery"], run["delivery_reason"]) == ("delivered", None)


async def test_a_jobs_card_waits_out_the_quiet_hours(yabby, model, telegram, user_home):
    yabby.configure(notifications={"quiet_hours": "09:00-11:00"})
    hub = await connect(yabby, telegram)
    model.will(touches(user_home / "marker"))
    await yabby.call("jobs.add", name="notes", text="Write.", keys={"every": "1d"})
    await yabby.call("jobs.run", name="notes")
    await until(lambda: yabby.approvals)
    await telegram.say("/approvals")
    await telegram.wait(yabby.approvals[0]["id"])
    assert not any(seen.buttons for seen in telegram.messages)
    yabby.skew += 3600
    hub.wake()
    await telegram.wait("this file?")


async def test_a_late_yes_from_the_terminal_is_answered_in_the_chat(
    yabby, model, telegram, user_home
):
    await connect(yabby, telegram)
    model.will(touches(marker := user_home / "marker"), says("Four."), says("Written."))
    await telegram.say("Go")
    await telegram.wait("this file?")
    await telegram.say("What is two and two?")
    await telegram.wait("Four.")
    assert not marker.exists()
    await yabby.answer()
    await telegram.wait("Written.")
    await yabby.say("This one is for the terminal alone.")
    await quiet(yabby)
    assert telegram.texts()[1:] == ["Four.", f"Written.\n\nChanged: wrote {marker}"]


async def test_a_card_shows_the_exact_call_and_stop_withdraws_it(yabby, model, telegram):
    await connect(yabby, telegram)
    command = "echo '```</pre> **a**\r' " + "x " * 3000 + "; touch last"
    model.will(calls("Bash", command=command, sandbox=False))
    await telegram.say("Go")
    card = await until(lambda: next((seen for seen in telegram.messages if seen.buttons), None))
    assert "touch last" in "".join(telegram.texts())
    assert "echo '```</pre> **a**\\r" in "".join(telegram.texts())
    assert [bool(seen.buttons) for seen in telegram.messages][-2:] == [False, True]
    await telegram.say("/stop")
    await until(lambda: card.text.endswith("Withdrawn."))
    assert not card.buttons


async def test_two_quick_messages_both_get_their_answer(yabby, model, telegram):
    await connect(yabby, telegram)
    model.will(says("First.", delay=0.2), says("Second."))
    await telegram.say("One")
    await until(lambda: model.requests)
    await telegram.say("Two")
    await telegram.wait("Second.")
    assert telegram.texts() == ["First.", "Second."]


async def test_a_forward_is_neither_the_owners_words_nor_a_command(yabby, telegram):
    await connect(yabby, telegram)
    await telegram.say("/mode bypassPermissions", forward_origin={"type": "hidden_user"})
    await telegram.wait("Done.")
    [message] = yabby.events(MessageReceived)
    assert (message.text, message.outside) == ("", True)
    assert "/mode" in message.attached


async def test_odd_updates_and_oversized_files_hold_up_nothing(yabby, model, telegram):
    await connect(yabby, telegram)
    telegram.push(unheard_of={})
    telegram.push(message={"chat": {"id": 11}})
    telegram.push(message={"from": {"id": 11}, "chat": {"id": 11}, "photo": 7})
    telegram.push(callback_query={"from": {"id": 11}, "data": "once:nothing"})
    await telegram.say("", document={"file_id": "x", "file_name": "a.iso", "file_size": 2**30})
    telegram.push(message={"from": {"id": 11}, "chat": {"id": 11}, "text": "Hello"})
    await telegram.wait("Done.")
    await telegram.wait("I could not take in a.iso: the limit on telegram is 20 MB.")
    await telegram.wait("malformed and skipped")
    assert len(model.requests) == 1


async def test_what_cannot_be_shown_is_still_answered(yabby, model, telegram):
    await connect(yabby, telegram)
    model.will(says("<think>Thinking, and never done"))
    await telegram.say("Look", story={"id": 3})
    await telegram.wait("held no answer")
    assert "story" in heard(model)


async def test_a_group_shows_no_markers_and_may_get_no_answer(yabby, model, telegram):
    await connect(yabby, telegram, groups=[telegram.group])
    model.will(says("NO_REPLY"), says("[[reply_to_current]] Hello."))
    for text in ("Thanks", "Hi"):
        await telegram.say(text, chat=telegram.group, mention=True)
    await telegram.wait("Hello.", telegram.group)
    assert telegram.texts(telegram.group) == ["Hello."]


async def test_a_reply_says_what_changed_and_a_false_claim_shows(yabby, model, telegram):
    await connect(yabby, telegram, guests=[telegram.guest])
    claim = "I saved the script and set your reminder."
    model.will(says(claim), says("Four."), touches("*a*.md"), says("```\nopen"), says(claim))
    for text, answer in [("Save", "saved"), ("2 + 2?", "Four"), ("Write", "open")]:
        await telegram.say(text)
        await telegram.wait(answer)
    assert telegram.texts() == [
        f"{claim}\n\nNothing was changed in this turn.",
        "Four.",
        "open\n\nChanged: wrote *a*.md",
    ]
    await telegram.say("Save", telegram.guest)
    assert (await telegram.wait("saved", telegram.guest)).text == claim
    await quiet(yabby)
    assert "*a*" not in str(yabby.runtime.db.rows("select body from outbox"))


async def test_a_turn_that_fails_says_what_it_had_changed(yabby, model, telegram):
    await connect(yabby, telegram)
    model.will(touches("a.md"), says("bad key", status=401))
    await telegram.say("Go")
    assert (await telegram.wait("bad key")).text.endswith("Changed: wrote a.md")


async def test_telegrams_privacy_mode_is_explained_and_a_supergroup_followed(yabby, telegram):
    telegram.privacy_mode = telegram.webhook = True
    hub = await connect(yabby, telegram)
    await telegram.say("/allow@yabby_bot", chat="-5")
    await telegram.wait("/setprivacy", "-5")
    assert "/setprivacy" in hub.links["telegram"].health()["detail"]
    telegram.moved["-5"] = telegram.group
    telegram.push(message={"chat": {"id": -5}, "migrate_to_chat_id": int(telegram.group)})
    telegram.push(message={"chat": {"id": -6}, "migrate_to_chat_id": -1006})
    await telegram.say("Hi", telegram.stranger, telegram.group, mention=True)
    await telegram.wait("Done.", telegram.group)
    assert yabby.runtime.config.gateways.telegram.groups == ["-5", telegram.group]
    yabby.runtime.outbox.add("telegram:-5", {"text": "From an old job."})
    await telegram.wait("old job", telegram.group)


async def test_a_telegram_reply_is_no_topic(yabby, telegram):
    await connect(yabby, telegram)
    await telegram.say("Hi", message_thread_id=9)
    assert not (await telegram.wait("Done.")).thread


async def test_discord_needs_its_content_intent_to_hear_without_a_ping(yabby, model, start):
    discord = await start("discord")
    await connect(yabby, discord, private_groups=[discord.group])
    await discord.say("Hi", chat=discord.group)
    await discord.wait("Message Content Intent")
    assert not model.requests
    discord.may_read = True
    await connect(yabby)
    await discord.say("Hi", chat=THREAD)
    await discord.wait("Done.", THREAD)


async def test_a_discord_thread_belongs_to_its_channel(yabby, start):
    discord = await start("discord")
    await connect(yabby, discord, groups=[discord.group])
    await discord.say("Hi", discord.stranger, THREAD, mention=True)
    await discord.wait("Done.", THREAD)


async def test_group_history_is_never_taken_for_a_direct_chat(yabby, model, start):
    discord = await start("discord")
    await connect(yabby, discord, groups=[discord.group])
    await yabby.close()
    await discord.say("Chatting", chat=discord.group)
    await discord.say("Hi", chat=discord.group, mention=True)
    await connect(yabby)
    await discord.wait("Done.", discord.group)
    assert [request.tools for request in model.requests] == [[]]


async def test_a_code_expires(yabby, telegram):
    await connect(yabby, telegram, owner=[])
    code = (await yabby.call("gateways.pair"))["code"]
    yabby.skew += 601
    await telegram.say(code)
    await telegram.wait("private")
    assert not yabby.runtime.config.gateways.telegram.owner


async def test_from_nothing_to_a_first_answer(yabby, telegram):
    yabby.configure(model="local/any")
    words = "gateway", "add", "Telegram", "--base-url", telegram.url, "--wait"
    process = yabby.spawn(*words, stdin=subprocess.PIPE)
    process.stdin.write(f" {TOKEN}\r\n")
    process.stdin.flush()
    link = await asyncio.to_thread(
        lambda: next(line for line in process.stdout if "start=" in line)
    )
    await telegram.say("/start " + re.search(r"t\.me/yabby_bot\?start=(\w+)", link)[1])
    await telegram.wait("Paired.")
    assert await asyncio.to_thread(process.wait) == 0
    await telegram.say("Hello")
    await telegram.wait("Done.")
    status = await asyncio.to_thread(yabby.cli, "status")
    assert "gateway telegram: connected as @yabby_bot" in status.stdout


async def test_http_is_set_up_once_with_a_token_of_its_own(yabby):
    assert await yabby.call("gateways.add_http") == {"url": "http://127.0.0.1:8765/v1", "new": True}
    token = yabby.runtime.config.gateways.http.token
    assert len(token) > 32 and token not in yabby.home.config.read_text()
    assert not (await yabby.call("gateways.add_http"))["new"]
    assert yabby.runtime.config.gateways.http.token == token


async def test_a_receipt_says_changed_once(yabby, model, telegram, jail):
    yabby.write("a.md", "old")
    await connect(yabby, telegram)
    model.will(calls("Bash", command="echo new > a.md"), says("Written."))
    await telegram.say("Go")
    assert (await telegram.wait("Written.")).text.endswith("Changed: a.md")


@pytest.mark.parametrize(
    ("deliver", "said"), [("inbox", "in the inbox only"), ("telegram", "(way|sent) to telegram")]
)
async def test_a_tried_job_says_where_its_result_went(yabby, telegram, deliver, said):
    await connect(yabby, telegram)
    await yabby.call(
        "jobs.add", name="news", text="News?", keys={"every": "1d", "deliver": deliver}
    )
    assert re.search(said, await yabby.run("Schedule", action="try", name="news"))


async def test_with_no_chat_a_tried_job_is_not_said_to_be_sent(yabby):
    await yabby.start(daemon=True)
    await yabby.call("jobs.add", name="news", text="News?", keys={"every": "1d"})
    assert "in the inbox only" in await yabby.run("Schedule", action="try", name="news")
