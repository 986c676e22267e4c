"""OpenClaw's `MEDIA:` lines attach files, but only those that may be read unasked."""

import asyncio

import pytest

from assistant.runtime.session import Session
from tests.gateways.chats.helpers import connect, quiet
from tests.harness import says, until


async def test_the_file_is_sent_in_place_of_its_path(yabby, model, telegram):
    yabby.write(yabby.workspace / "my report.txt", "figures")
    await connect(yabby, telegram)
    model.will(says(f"Here it is.\nMEDIA:{yabby.workspace}/my report.txt"))
    await telegram.say("Send the report")
    await telegram.wait("Here it is.")
    await quiet(yabby)
    assert [seen.file or seen.text for seen in telegram.chat()] == [
        "Here it is.",
        ("my report.txt", b"figures"),
    ]
    assert len(model.requests) == 1


async def test_a_file_that_needs_a_question_is_not_sent(yabby, model, telegram, user_home):
    yabby.write(user_home / "Documents/diary.txt", "private")
    await connect(yabby, telegram)
    model.will(says("MEDIA: `~/Documents/diary.txt`"))
    await telegram.say("Hello")
    await telegram.wait("~/Documents/diary.txt was not attached")
    await quiet(yabby)
    assert not any(seen.file for seen in telegram.chat())


async def test_prose_and_code_that_only_look_like_such_a_line_stay_text(yabby, model, telegram):
    yabby.write("report.txt", "figures")
    await connect(yabby, telegram)
    prose = "MEDIA: oil on canvas\nMEDIA: Kim, press@example.org"
    model.will(says(f"{prose}\n```\nMEDIA:example.txt\n```\nMEDIA: `report.txt`"))
    await telegram.say("Hello")
    await telegram.wait("canvas")
    await quiet(yabby)
    text, file = telegram.chat()
    assert prose in text.text and "MEDIA:example.txt" in text.text
    assert file.file == ("report.txt", b"figures")


@pytest.mark.parametrize("has_sent", [False, True])
@pytest.mark.parametrize("cut_at", ["a.txt", "b.txt"])
async def test_each_file_arrives_once_wherever_the_turn_is_cut_off(
    yabby, model, telegram, monkeypatch, cut_at, has_sent
):
    call_tool, cut = Session.call_tool, asyncio.Event()

    async def hanging_once(session, tool, call):
        if cut.is_set() or call.input["files"] != [cut_at]:
            return await call_tool(session, tool, call)
        if has_sent:
            await call_tool(session, tool, call)
        await until(
            lambda: not yabby.runtime.db.value("select 1 from outbox where state = 'waiting'")
        )
        cut.set()
        return await asyncio.Future()

    monkeypatch.setattr(Session, "call_tool", hanging_once)
    for name in "a.txt", "b.txt":
        yabby.write(name, "figures")
    await connect(yabby, telegram)
    model.will(says("Here.\nMEDIA:missing.txt\nMEDIA:a.txt\nMEDIA:b.txt"))
    await telegram.say("Send them")
    await until(cut.is_set)
    await connect(yabby)
    await quiet(yabby)
    assert [seen.file[0] for seen in telegram.chat() if seen.file] == ["a.txt", "b.txt"]
    assert sum("missing.txt was not attached" in seen.text for seen in telegram.chat()) == 1
    assert len(model.requests) == 1
