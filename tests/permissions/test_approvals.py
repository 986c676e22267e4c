import asyncio
import re

import pytest

from assistant.core import events as e
from assistant.core.errors import YabbyError
from tests.harness import calls
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


def touch(path):
    return Call("Bash", {"command": f"echo x >> {path}", "sandbox": False})


@pytest.fixture
def marker(user_home):
    return user_home / "marker"


async def test_a_call_approved_after_a_restart_runs_once(yabby, model, marker):
    model.will(Reply(calls=[touch(marker)]))
    assert await yabby.say("Go") is None
    await yabby.restart()
    [card] = yabby.approvals
    assert card["preview"] == f"echo x >> {marker}"
    assert not marker.exists()
    await yabby.answer()
    with pytest.raises(YabbyError, match="already allowed"):
        await yabby.call("approvals.answer", id=card["id"], allow=False)
    assert marker.read_text() == "x\n"
    assert len(model.requests) == 2


async def test_a_denial_reaches_the_model_with_its_message(yabby, model, marker):
    model.will(Reply(calls=[touch(marker)]))
    await yabby.say("Go")
    await yabby.answer(False, message="Use the other folder.")
    assert "Use the other folder." in model.results[0]
    assert not marker.exists()


async def test_always_saves_a_rule_and_keeps_the_comments(yabby, marker):
    yabby.home.config.write_text(f"# mine\n{yabby.home.config.read_text()}")
    assert await yabby.run("Write", file_path=str(marker), content="one") is None
    await yabby.answer(scope="always")
    assert await yabby.run("Write", file_path=str(marker), content="two")
    assert marker.read_text() == "two"
    assert yabby.home.config.read_text().startswith("# mine\n")


async def test_a_new_message_goes_past_a_question_and_a_late_yes_still_runs(yabby, model, marker):
    model.will(Reply(calls=[touch(marker), Call("Write", {"file_path": "b", "content": ""})]))
    await yabby.say("Go")
    assert (await yabby.say("Something else first")).status == "done"
    assert [text.split(":")[0] for text in model.results] == ["Awaiting approval", "Not run"]
    assert "Call it again" in model.results[1]
    await yabby.say("/model local/other")
    await yabby.say("And another thing")
    await yabby.restart()
    await yabby.answer()
    assert marker.read_text() == "x\n"
    assert "has now answered" in str(model.last.messages[-1])
    assert not (yabby.workspace / "b").exists()


async def test_a_call_that_the_owner_corrects_in_words_is_withdrawn(yabby, model, marker):
    model.will(Reply(calls=[touch(marker)]))
    await yabby.say("Go")
    [old] = yabby.approvals

    def corrects(request):
        [id] = re.findall(r'Withdraw {"id": "(.*?)"}', "".join(request.tool_results.values()))
        withdraw = Call("CallTool", {"name": "Withdraw", "input": {"id": id}})
        return Reply(calls=[withdraw, Call("Write", {"file_path": str(marker), "content": "y"})])

    model.will(corrects)
    await yabby.say("No, write y there")
    assert [card["tool"] for card in yabby.approvals] == ["Write"]
    with pytest.raises(YabbyError):
        await yabby.call("approvals.answer", id=old["id"], allow=True)
    await yabby.answer()
    assert marker.read_text() == "y"
    assert yabby.events(e.TurnEnded)[-1].changes[0].startswith("withdrew the waiting Bash(")


async def test_the_model_withdraws_no_question_of_another_conversation(yabby, model, marker):
    model.will(Reply(calls=[touch(marker)]))
    await yabby.say("Go", session="other")
    [id] = yabby.runtime.sessions.get("other").conversation.approvals
    assert "No earlier call" in await yabby.run("Withdraw", id=id)
    assert len(yabby.approvals) == 1


@pytest.fixture
async def passed_over(yabby, model, marker):
    """The id of a question that the talk has moved on from."""
    model.will(Reply(calls=[touch(marker)]))
    await yabby.say("Go")
    await yabby.say("Something else first")
    return yabby.approvals[0]["id"]


async def test_a_late_yes_does_not_count_again_after_a_rewind(yabby, marker, passed_over):
    await yabby.answer()
    marker.unlink()  # as it was when the yes was given
    await yabby.call("sessions.rewind", name="main")
    await yabby.restart()
    assert (await yabby.say("Hello")).status == "done"
    assert not marker.exists()


async def test_a_stop_right_after_a_late_yes_takes_it_back(yabby, marker, passed_over):
    yes = yabby.call("approvals.answer", id=passed_over, allow=True)
    await asyncio.gather(yes, yabby.call("turn.stop", session="main"))
    await yabby.say("Hello")
    assert not marker.exists()


async def test_a_late_yes_does_not_wait_for_a_newer_question(yabby, model, marker, passed_over):
    model.will(Reply(calls=[touch(f"{marker}2")]))
    await yabby.say("And this")
    await yabby.answer()
    assert (marker.read_text(), len(yabby.approvals)) == ("x\n", 1)
    await yabby.answer()
    assert "has now answered" in str(model.last.messages[-1])


async def test_a_subagent_allowed_late_holds_nothing_up_while_it_waits(yabby, model, marker):
    yabby.configure(permissions={"ask": ["Agent"]})
    await yabby.run("Agent", subagent_type="general-purpose", prompt="Mark it")
    await yabby.say("Something else first")
    model.will(Reply(calls=[touch(marker)]))
    await yabby.answer()
    assert (await yabby.say("And this")).status == "done"
    await yabby.answer()
    assert marker.read_text() == "x\n"


async def test_a_yes_does_not_cover_a_file_that_changed_meanwhile(yabby, marker):
    marker.write_text("old")
    await yabby.run("Write", file_path=str(marker), content="new")
    marker.write_text("the owner's edit")
    await yabby.answer()
    [card] = yabby.approvals
    assert "-the owner's edit" in card["preview"]
    assert marker.read_text() == "the owner's edit"


async def test_the_owner_can_edit_a_call_before_allowing_it(yabby, model, marker):
    await yabby.run("Write", file_path=str(marker), content="theirs")
    await yabby.answer(input={"file_path": str(marker), "content": "mine"})
    assert marker.read_text() == "mine"
    assert "The owner changed the call" in model.results[0]


@pytest.mark.parametrize("method", ["turn.stop", "sessions.rewind", "sessions.delete"])
async def test_stop_rewind_and_delete_cancel_a_question(yabby, model, marker, method):
    model.will(Reply(calls=[touch(marker)]))
    await yabby.say("Go")
    await yabby.call(method, **{"session" if method == "turn.stop" else "name": "main"})
    assert yabby.approvals == []
    assert (await yabby.say("Hello")).status == "done"
    assert not marker.exists()


async def test_a_fork_does_not_inherit_a_question(yabby, model, marker):
    model.will(Reply(calls=[touch(marker)]))
    await yabby.say("Go")
    await yabby.call("sessions.fork", name="main", to="copy")
    assert (await yabby.say("Hello", "copy")).status == "done"
    assert [card["session"] for card in yabby.approvals] == ["main"]


async def test_reads_before_a_question_run_and_calls_after_it_wait(yabby, model, marker):
    yabby.write("a.txt", "alpha")
    read = {"file_path": "a.txt"}
    model.will(Reply(calls=[Call("Read", read), touch(marker), Call("Read", read)]))
    await yabby.say("Go")
    assert len(yabby.events(e.ToolFinished)) == 1
    await yabby.answer()
    assert len(model.results) == 3


def test_run_exits_3_and_approve_follows_the_turn(yabby, model, marker):
    model.will(calls("Write", file_path=str(marker), content="hi"))
    assert "yabby approve" in yabby.cli("run", "Go", code=3).stderr
    [card] = yabby.json("approvals")
    assert (card["tool"], card["input"]["content"]) == ("Write", "hi")
    assert yabby.cli("approve", card["id"]).stdout == "Done.\n"
    assert marker.read_text() == "hi"
    assert yabby.json("approvals") == []


async def test_a_yes_that_comes_before_the_withdrawal_runs_once_and_the_model_is_told(
    yabby, model, marker
):
    model.will(Reply(calls=[touch(marker)]))
    await yabby.say("Go")
    [id] = yabby.runtime.sessions.get("main").conversation.approvals
    loop = asyncio.get_running_loop()

    def withdraws_too_late(request):
        yes = yabby.call("approvals.answer", id=card["id"], allow=True)
        asyncio.run_coroutine_threadsafe(yes, loop).result()
        return calls("Withdraw", id=id)

    [card] = yabby.approvals
    model.will(withdraws_too_late)
    ended = await yabby.say("No, leave it")
    assert marker.read_text() == "x\n" and "withdrew" not in str(ended.changes)
    assert b"The owner has now answered" in model.last.raw
