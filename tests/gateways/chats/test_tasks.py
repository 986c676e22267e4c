"""A background task that is asked for in a chat."""

import pytest

from tests.features.agents.background import Parts, starts
from tests.gateways.chats.helpers import connect, quiet
from tests.gateways.chats.test_routes import ask, persona, said
from tests.harness import calls, says, until

pytestmark = pytest.mark.slow


async def test_the_result_comes_to_the_topic_that_asked(yabby, model, telegram):
    parts = Parts(model)
    parts.chat.append(starts())
    parts.task.append(calls("Write", file_path="flats.md", content="Two flats"))
    persona(yabby, keys="tools: Read, Agent")
    topic = {"chat": telegram.group, "thread": "7"}
    route = {"chat": int(telegram.group), "topic": 7, "session": "flats", "agent": "coach"}
    await connect(yabby, telegram, private_groups=[telegram.group], routes=[route])
    await telegram.say("Look into this while we talk", **topic)
    await until(lambda: len(telegram.messages) == 2)
    await quiet(yabby)
    [result] = [message for message in telegram.messages if "second flat" in message.text]
    assert result.thread == "7"
    assert any("They are in a chat" in request.system for request in model.requests)
    assert [text[:6] for text in parts.task_results] == ["Denied"]
    assert "done: Compare the flats" in (await ask(yabby, telegram, "/tasks", **topic)).text
    await ask(yabby, telegram, "Why?", **topic)
    assert "second flat" in said(model)
    await ask(yabby, telegram, "Hello")
    assert "second flat" not in said(model)


async def test_its_message_and_job_belong_to_the_topic_and_its_persona(yabby, model, telegram):
    parts = Parts(model)
    parts.chat.append(starts())
    parts.task.append(calls("Message", text="Half way"))
    parts.task.append(calls("Schedule", action="add", name="look", every="1h", text="Look"))
    persona(yabby, keys="tools: Agent, Schedule, Message")
    route = {"chat": int(telegram.group), "topic": 7, "session": "flats", "agent": "coach"}
    await connect(yabby, telegram, private_groups=[telegram.group], routes=[route])
    await telegram.say("Look into this while we talk", chat=telegram.group, thread="7")
    await until(lambda: yabby.approvals)
    await telegram.say(f"/approve {yabby.approvals[0]['id']}")
    await until(lambda: any("second flat" in message.text for message in telegram.messages))
    parts.chat.extend([calls("Write", file_path="flats.md", content="x"), says("A new flat")])
    await yabby.call("jobs.run", name="look")
    await until(lambda: any("A new flat" in message.text for message in telegram.messages))
    for words in ("Half way", "A new flat"):
        assert [message.thread for message in telegram.messages if words in message.text] == ["7"]
    assert parts.chat_result.startswith("Denied")


async def test_its_card_comes_to_the_topic_that_asked(yabby, model, telegram):
    parts = Parts(model)
    parts.chat.append(starts())
    parts.task.append(calls("Write", file_path="agents/flats.md", content="Two flats"))
    await connect(yabby, telegram, private_groups=[telegram.group])
    await telegram.say("Look into this while we talk", chat=telegram.group, thread="7")
    await until(lambda: any("agents/flats.md" in message.text for message in telegram.messages))
    await quiet(yabby)
    assert [message.thread for message in telegram.messages] == ["7", "7"]
    await telegram.say(f"/approve {yabby.approvals[0]['id']}")
    await until(lambda: any("second flat" in message.text for message in telegram.messages))
    await quiet(yabby)
    assert sum("second flat" in message.text for message in telegram.messages) == 1
