"""One message for a reply's calls, when it is sent, and what a bare yes answers."""

import time

import pytest

from assistant.runtime.presence import Presence
from tests.gateways.chats.helpers import configure, connect, quiet, touches
from tests.harness import calls, says, until
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


@pytest.fixture
def paths(model, user_home):
    paths = [user_home / name for name in ("one", "two")]
    model.will(Reply(calls=[Call("Write", {"file_path": str(p), "content": "x"}) for p in paths]))
    return paths


async def test_a_bare_yes_allows_the_whole_card(yabby, service, paths):
    await connect(yabby, service)
    await service.say("Go")
    card = await service.wait("Do these 2 things?")
    assert all(str(path) in card.text for path in paths)
    await quiet(yabby)
    await service.say("Yes!")
    await service.wait("Done.")
    await quiet(yabby)
    assert all(path.exists() for path in paths)
    assert card.text.endswith(f"Allowed ({service.name}).")
    assert sum("Asked in your main chat." in text for text in service.texts()) == 1


async def test_changes_of_settings_share_a_card_that_no_other_answers(yabby, telegram, model):
    changes = [{"app.theme": "light"}, {"timezone": "Asia/Tokyo"}]
    write = Call("Write", {"file_path": "TOOLS.md", "content": "x"})
    writes = [write, Call("Write", {"file_path": "SOUL.md", "content": "x"})]
    model.will(Reply(calls=[*writes, *(Call("Settings", {"set": own}) for own in changes)]))
    await connect(yabby, telegram)
    await telegram.say("Go")
    card = await telegram.wait("It changes the app's theme from dark to light.")
    assert "+timezone: Asia/Tokyo" in card.text and "config.yaml" not in card.text
    await telegram.press(await telegram.wait("TOOLS.md"), "Allow all")
    await until(lambda: [own["tool"] for own in yabby.approvals] == ["Settings"] * 2)
    await telegram.press(card, "Allow all")
    await telegram.wait("Done.")
    config = yabby.runtime.config
    assert (config.app.theme, config.timezone) == ("light", "Asia/Tokyo")


async def test_always_on_a_mixed_card_says_which_calls_it_covers(yabby, telegram, model, user_home):
    read = Call("Read", {"file_path": str(yabby.write(user_home / "Notes/a", "x"))})
    model.will(Reply(calls=[Call("Write", {"file_path": "TOOLS.md", "content": "x"}), read]))
    await connect(yabby, telegram)
    await telegram.say("Go")
    card = await telegram.wait("for number 2 (Read this file), read the files in ~/Notes.")
    assert "It allows number 1 (Write this file) only this once." in card.text
    await telegram.press(card, "Always")
    await telegram.wait("Done.")
    await quiet(yabby)
    assert card.text.endswith("Allowed 1; always allowed 2.")


async def test_each_call_can_be_answered_alone(yabby, telegram, paths):
    await connect(yabby, telegram)
    await telegram.say("Go")
    card = await telegram.wait("Do these 2 things?")
    assert list(card.buttons) == ["Allow all", "Always", "Deny all", "One by one"]
    await telegram.press(card, "One by one")
    await until(lambda: len(telegram.messages) == 3)
    await telegram.press(telegram.messages[1], "Deny")
    await telegram.press(card, "Allow all")
    await telegram.wait("Done.")
    await quiet(yabby)
    assert [path.exists() for path in paths] == [False, True]
    assert card.text.endswith("Denied 1; allowed 2.")
    assert not any(seen.buttons for seen in telegram.messages)


@pytest.mark.parametrize("doubt", ["forwarded", "older", "said since", "two cards"])
async def test_a_doubtful_yes_goes_to_the_model(yabby, model, telegram, user_home, doubt):
    configure(yabby, telegram)
    model.will(touches(marker := user_home / "marker"))
    await yabby.say("Go")
    await connect(yabby)
    await telegram.wait("this file?")
    if doubt in ("said since", "two cards"):
        model.will(says("Four.") if doubt == "said since" else touches(user_home / "other"))
        await telegram.say("And?")
        await until(lambda: len(telegram.messages) == 2)
    await quiet(yabby)
    origin = {"type": "hidden_user", "sender_user_name": "Kim", "date": 1}
    extras = {"forwarded": {"forward_origin": origin}, "older": {"date": int(time.time()) - 60}}
    model.will(says("To what?"))
    telegram.push(message=telegram_message(telegram, "yes") | extras.get(doubt, {}))
    await telegram.wait("To what?")
    assert not marker.exists()
    assert len(yabby.approvals) == 1 + (doubt == "two cards")


def telegram_message(telegram, text):
    user = {"id": int(telegram.owner), "is_bot": False, "first_name": "Owner"}
    chat = {"id": user["id"], "type": "private"}
    id = next(telegram.ids)
    return {"message_id": id, "date": int(time.time()), "from": user, "chat": chat, "text": text}


@pytest.mark.parametrize("answered", [False, True])
async def test_a_card_waits_two_minutes_for_an_owner_at_the_app(yabby, telegram, paths, answered):
    await connect(yabby, telegram)
    yabby.runtime.service(Presence).note_use("app")
    await yabby.say("Go")
    hub = await connect(yabby)
    await telegram.say("/approvals")
    await telegram.wait(yabby.approvals[0]["id"])
    assert len(telegram.messages) == 1
    if answered:
        await yabby.answer(whole_card=True)
    yabby.skew += 120
    hub.wake()
    await quiet(yabby)
    assert sum("Do these 2 things?" in text for text in telegram.texts()) == (not answered)


async def test_a_turn_from_the_phone_is_asked_there_at_once(yabby, telegram, paths):
    await connect(yabby, telegram)
    yabby.runtime.service(Presence).note_use("app")
    await telegram.say("Go")
    assert (await telegram.wait("Do these 2 things?")).buttons


async def test_a_chat_is_told_of_the_list_of_changes_once(yabby, model, telegram):
    await connect(yabby, telegram)
    for round in "ab":
        writes = [calls("Write", file_path=f"{round}{n}.md", content="x") for n in range(6)]
        model.will(*writes, says(f"Round {round}."))
        await telegram.say("Go")
        await telegram.wait(f"Round {round}.")
    assert ["/changes" in text for text in telegram.texts()] == [True, False]


async def test_what_is_to_be_forgotten_goes_only_to_the_chat_that_asked(yabby, model, telegram):
    configure(yabby, telegram)
    yabby.write("MEMORY.md", "- The alarm code is 774120.\n")
    model.will(calls("Remember", text="774120", forget=True))
    await yabby.say("Forget the code", session="desk")
    await connect(yabby)
    await telegram.say("/approvals")
    await telegram.wait("Forget this for good? …")
    await quiet(yabby)
    assert "774120" not in str(telegram.texts())
    await yabby.answer(False)
    model.will(calls("Remember", text="774120", forget=True))
    await telegram.say("Forget the code")
    assert (await telegram.wait("774120")).text.startswith("Forget this for good?")


async def test_a_yes_to_a_whole_card_leaves_out_a_withdrawn_call(yabby, telegram, model, paths):
    await connect(yabby, telegram)
    await telegram.say("Go")
    card = await telegram.wait("Do these 2 things?")
    first, _ = yabby.runtime.sessions.get("main").conversation.approvals
    model.will(calls("Withdraw", id=first), says("Left out."))
    await telegram.say("Leave out the first one")
    await telegram.wait("Left out.")
    await quiet(yabby)
    await yabby.restart()
    await telegram.press(card, "Allow all")
    await telegram.wait("Done.")
    assert [path.exists() for path in paths] == [False, True]
