import asyncio
import itertools
import threading

import pytest

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.tools import Tool
from assistant.permissions.needs import Free
from tests.harness import calls, says, until
from tests.standin import Call, Reply


@pytest.mark.parametrize(
    "cycle",
    [
        [("Glob", {"pattern": "a"})],
        [("Glob", {"pattern": name}) for name in "abc"],
        [("Read", {})],
    ],
)
async def test_a_turn_that_repeats_itself_stops_and_says_what_repeated(yabby, model, cycle):
    script = itertools.cycle(cycle)
    model.otherwise = lambda request: Reply(calls=[Call(*next(script))])
    ended = await yabby.say("Go")
    assert ended.status == "limit"
    assert ended.reason.count(f"{cycle[0][0]}(") == len(cycle)
    assert len(model.requests) == 5 * len(cycle)


async def test_the_step_limit_stops_a_turn_unfinished(yabby, model):
    yabby.configure(max_steps=3)
    model.otherwise = lambda request: calls("Glob", pattern=str(len(model.requests)))
    assert "unfinished" in (await yabby.say("Go")).reason
    assert len(model.requests) == 3


def test_what_really_changed_is_said_by_code(yabby, model):
    model.will(says("I saved the script and set your reminder."))
    assert "nothing changed" in yabby.cli("run", "Go").stderr
    model.will(calls("Write", file_path="a.sh", content="x"))
    assert "wrote a.sh" in yabby.cli("run", "Go").stderr


async def test_reads_run_together_and_answer_in_order(yabby, model):
    meeting = asyncio.Barrier(3)

    async def meet(number: int) -> int:
        await asyncio.wait_for(meeting.wait(), 20)
        await asyncio.sleep((3 - number) / 100)
        return number

    tool = Tool(meet, effect="read", needs=lambda ctx, input: [Free("It only waits.")])
    await yabby.add_tool(tool)
    model.will(Reply(calls=[Call("meet", {"number": number}) for number in range(3)]))
    await yabby.say("Go")
    assert model.results == ["0", "1", "2"]


async def test_a_message_steers_the_turn_and_a_queued_one_waits_for_its_end(yabby, model):
    go_on = threading.Event()
    model.will(lambda request: go_on.wait(20) and calls("Glob", pattern="*"))
    await yabby.send("Start")
    await until(lambda: model.requests)
    later = await yabby.send("Afterwards", steers=False)
    await yabby.send("Use blue")
    go_on.set()
    await yabby.runtime.sessions.get("main").outcome(later["item"])
    seen = [(b"Use blue" in r.raw, b"Afterwards" in r.raw) for r in model.requests]
    assert seen == [(False, False), (True, False), (True, True)]
    assert len(yabby.events(e.TurnEnded)) == 2


@pytest.mark.parametrize(
    ("options", "result"),
    [
        ({"mode": "plan"}, "Plan mode"),
        ({"tools": ["Read"]}, "not among"),
        ({"mode": "bypassPermissions"}, None),
    ],
)
async def test_steering_keeps_a_turns_limits_but_not_its_licence(yabby, model, options, result):
    go_on = threading.Event()
    write = calls("Write", file_path="AGENTS.md", content="New rules")
    model.will(lambda request: go_on.wait(20) and says("One moment."), write)
    await yabby.send("Start", options=options)
    await until(lambda: model.requests)
    await yabby.send("Use blue")
    go_on.set()
    await yabby.runtime.sessions.get("main").settled()
    assert (yabby.workspace / "AGENTS.md").read_text() != "New rules"
    if result:
        assert result in model.results[-1]
    else:
        assert len(yabby.approvals) == 1


async def test_a_message_sent_twice_with_one_key_is_answered_once(yabby, model):
    first, second = [await yabby.say("Hi", key="k") for _ in range(2)]
    assert first == second
    assert len(model.requests) == 1


async def test_the_prompt_only_grows_across_edits_deliveries_and_restarts(yabby, model):
    go_on = threading.Event()
    model.will(lambda request: go_on.wait(20) and says("One."))
    await yabby.send("First")
    await until(lambda: model.requests)
    yabby.runtime.notify_owner("Two invoices came in.", "job:mail")
    go_on.set()
    await yabby.runtime.sessions.get("main").settled()
    yabby.write("SOUL.md", "Speak like a pirate.")
    await yabby.restart()
    await yabby.say("Second")
    before, after = (request.body for request in model.requests)
    assert (after["system"], after["tools"]) == (before["system"], before["tools"])
    assert after["messages"][:1] == before["messages"]
    assert "pirate" in str(after["messages"][-1])
    assert "Two invoices" in str(after["messages"][-1])


async def test_claude_md_stands_in_for_agents_md(yabby, model):
    yabby.write("CLAUDE.md", "\ufeffAlways answer in Latin.\r\n")
    await yabby.say("Hi")
    assert "\nAlways answer in Latin.\n" in model.last.system
    assert not (yabby.workspace / "AGENTS.md").exists()


async def test_a_prompt_file_in_another_encoding_is_read_as_it_was_saved(yabby, model):
    yabby.write("SOUL.md", "Be très brief.".encode("utf-16"))
    yabby.write("USER.md", "I live in Köln.".encode("cp1252"))
    await yabby.say("Hello")
    assert "Be très brief." in model.last.system
    assert "I live in Köln." in model.last.system
    assert not yabby.events(e.Notice)


async def test_a_garbled_prompt_file_is_named_once(yabby):
    garbled = "I live in Köln.".encode("utf-8-sig") + b"\xff"
    yabby.write("SOUL.md", garbled)
    await yabby.say("Hello")
    await yabby.say("Again")
    yabby.write("USER.md", garbled)
    await yabby.say("Once more")
    assert [notice.text.split()[0] for notice in yabby.events(e.Notice)] == ["SOUL.md", "USER.md"]


async def test_nothing_runs_while_the_workspace_is_away(yabby, model, user_home):
    await yabby.start()
    away = yabby.workspace.rename(user_home / "away")
    assert "is gone" in (await yabby.say("Hello")).reason
    assert not model.requests
    away.rename(yabby.workspace)
    assert (await yabby.say("Hello")).status == "done"


async def test_options_last_for_one_turn(yabby, model, user_home):
    write = calls("Write", file_path=str(user_home / "out"), content="x")
    model.will(write)
    assert (await yabby.say("Go", options={"mode": "bypassPermissions"})).changes
    model.will(calls("Write", file_path=str(user_home / "out2"), content="x"))
    assert await yabby.say("Again") is None


async def test_fork_rewind_and_new(yabby, model):
    for text in ("apple", "banana", "cherry"):
        await yabby.say(text)
    await yabby.call("sessions.fork", name="main", to="copy")
    await yabby.call("sessions.rewind", name="main", turns=2)
    await yabby.restart()

    async def remembered(session):
        await yabby.say("Now?", session)
        return [word for word in ("apple", "banana", "cherry") if word.encode() in model.last.raw]

    assert await remembered("main") == ["apple"]
    assert await remembered("copy") == ["apple", "banana", "cherry"]
    await yabby.say("/new", "copy")
    assert await remembered("copy") == []
    with pytest.raises(UsageError, match="does not have 9 turns"):
        await yabby.call("sessions.rewind", name="main", turns=9)


@pytest.mark.parametrize("way", ["/new", "rewind"])
async def test_a_message_on_the_heels_of_a_fresh_start_is_its_first(yabby, model, way):
    await yabby.say("apple")
    clearing = yabby.say(way) if way == "/new" else yabby.call("sessions.rewind", name="main")
    _, ended = await asyncio.gather(clearing, yabby.say("banana"))
    assert ended.text == "Done."
    await yabby.restart()
    await yabby.say("Now?")
    assert (b"apple" in model.last.raw, b"banana" in model.last.raw) == (False, True)


async def test_a_message_that_meets_a_deletion_is_withdrawn(yabby, model, caplog):
    await yabby.say("apple", "old")
    seen = []
    yabby.runtime.subscribe(lambda session, event, seq: seen.append(event.type))
    deletions = (yabby.call("sessions.delete", name="old") for _ in range(2))
    await asyncio.gather(*deletions, yabby.send("banana", "old"))
    assert "message_dropped" in seen
    assert await yabby.call("sessions.list") == []
    assert "crashed" not in caplog.text


async def test_a_session_keeps_its_name_while_it_works(yabby, model):
    go_on = threading.Event()
    model.will(lambda request: go_on.wait(60) and says("One."))
    await yabby.send("Start")
    with pytest.raises(UsageError, match="at work"):
        await yabby.call("sessions.rename", name="main", to="other")
    go_on.set()


async def test_an_attachment_stays_until_the_last_fork_is_deleted(yabby, tmp_path):
    (letter := tmp_path / "letter.txt").write_text("Dear owner")
    await yabby.say("Read this", "first", files=[str(letter)])
    await yabby.call("sessions.fork", name="first", to="second")
    await yabby.call("sessions.fork", name="second", to="third")
    for name in ("first", "second", "third"):
        assert list(yabby.workspace.rglob("*-letter.txt"))
        await yabby.call("sessions.delete", name=name)
    assert not list(yabby.workspace.rglob("*-letter.txt"))


async def test_delete_and_prune_leave_no_trace_but_keep_main(yabby):
    for name in ("main", "old", "gone"):
        await yabby.say(f"quince-{name}", name)
    await yabby.call("sessions.delete", name="gone")
    yabby.skew = 40 * 86400
    await yabby.say("Hi", "new")
    assert await yabby.call("sessions.prune", older_than="30d") == ["old"]
    assert [hit["session"] for hit in await yabby.call("sessions.search", query="QUINCE")] == [
        "main"
    ]
    await yabby.close()
    assert b"quince-gone" not in yabby.home.database.read_bytes()
