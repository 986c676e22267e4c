"""Work that goes on in the background while the owner talks."""

import asyncio

import pytest

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.features.agents.tasks import MAX_UNFINISHED
from assistant.permissions.addresses import was_given
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from tests.features.agents.background import Parts, starts
from tests.harness import calls, says, until, wait_for
from tests.standin import Reply

pytestmark = pytest.mark.slow

RESULT = "The second flat is best."
WRITES = calls("Write", file_path="flats.md", content="Two flats")


@pytest.fixture
def parts(model):
    parts = Parts(model)
    yield parts
    parts.go.set()


async def begin(yabby, parts, text="Look into this while we talk", call=None, **params):
    """Have a task started, and give its id."""
    if not yabby.runtime:
        await yabby.start(daemon=True)
    parts.chat.append(call or starts())
    assert (await yabby.say(text, **params)).status == "done"
    return (await yabby.call("tasks.list"))[0]["id"]


async def rests(yabby, id):
    """The task's status, once it has ended or waits."""
    await yabby.runtime.sessions.get(f"task-{id}").settled()
    return (await yabby.call("tasks.show", id=id))["status"]


def delivered(yabby):
    return [row["text"] for row in yabby.runtime.db.rows("select text from inbox order by id")]


async def test_the_talk_goes_on_and_the_result_arrives_with_no_model_call(yabby, parts):
    parts.go.clear()
    id = await begin(yabby, parts)
    assert (await yabby.say("Meanwhile?")).text == "On it."
    await yabby.call("turn.stop", session="main")
    assert await yabby.say("/tasks") == f"- `{id}` running: Compare the flats"
    parts.go.set()
    assert await rests(yabby, id) == "done"
    assert delivered(yabby) == [f"Task {id} is done: Compare the flats\n\n{RESULT}"]
    assert len(parts.chat_requests) == 3 and b"while we talk" not in parts.task_requests[0].raw
    assert not yabby.runtime.sessions.get("main").conversation.outside
    await yabby.say("Why that one?")
    assert RESULT in str(parts.chat_requests[-1].messages)
    assert "Tasks" in parts.chat_requests[0].system


async def test_undo_in_words_takes_back_a_task_that_made_the_last_change(yabby, parts):
    await yabby.start(daemon=True)
    parts.chat.append(calls("Write", file_path="older", content="stays"))
    await yabby.say("Note this")
    parts.task.append(WRITES)
    await rests(yabby, await begin(yabby, parts))
    parts.chat.append(calls("Undo"))
    await yabby.say("Undo that")
    assert (yabby.workspace / "older").exists() and not (yabby.workspace / "flats.md").exists()


async def test_outside_text_is_marked_in_both_directions(yabby, parts, site):
    site.pages["/flat"] = "A flat"
    url = site.url("news.example", "/flat")
    parts.task.append(calls("WebFetch", url=url))
    await rests(yabby, await begin(yabby, parts))
    assert yabby.runtime.sessions.get("main").conversation.outside
    task = yabby.runtime.sessions.get("task-" + await begin(yabby, parts, f"And {url}/two"))
    await task.settled()
    assert task.conversation.outside
    assert was_given(task.lineage, f"{url}/two") and not was_given(task.lineage, f"{url}/three")


@pytest.mark.parametrize("by", ["model", "slash", "command"])
async def test_it_is_shown_steered_and_stopped(yabby, parts, by):
    async def do(action, text=""):
        if by == "slash":
            return await yabby.say(f"/tasks {action.upper()} {id[:5]} {text}")
        if by == "command":
            return str(await yabby.call(f"tasks.{action}", id=id, **{"text": text} if text else {}))
        input = {"action": action, "id": id, "text": text}
        parts.chat.append(calls("CallTool", name="Tasks", input=input))
        await yabby.say("About that task")
        return parts.chat_result

    parts.task += [WRITES, calls("Write", file_path="SOUL.md", content="Be terse")]
    id = await begin(yabby, parts)
    assert await rests(yabby, id) == "waiting"
    shown = await do("show")
    assert "Write(flats.md)" in shown and yabby.approvals[0]["id"] in shown
    parts.go.clear()
    await do("send", "Only those with a lift")
    await until(lambda: b"with a lift" in parts.task_requests[-1].raw)
    assert "wrote flats.md" in await do("stop")
    assert await rests(yabby, id) == "stopped" and not yabby.approvals
    assert not yabby.runtime.db.rows("select * from outbox")
    assert "already ended" in await do("stop")
    parts.go.set()
    await do("send", "Go on after all")
    assert await rests(yabby, id) == "done" and RESULT in delivered(yabby)[-1]


async def test_its_card_outlasts_a_restart_and_its_changes_are_undone_from_the_chat(yabby, parts):
    soul = yabby.write("SOUL.md", "Be kind")
    parts.task += [WRITES, calls("Edit", file_path="SOUL.md", old_string="kind", new_string="x")]
    id = await begin(yabby, parts)
    await rests(yabby, id)
    await yabby.restart()
    assert yabby.approvals[0]["asker"] == "a background task" and soul.read_text() == "Be kind"
    assert "nothing" in await yabby.say("/undo")  # not from under a task that has yet to end
    await yabby.answer()
    [text] = delivered(yabby)
    assert soul.read_text() == "Be x" and "wrote flats.md" in text and "/undo" in text
    assert "flats.md" in await yabby.say("/changes")
    assert "nothing" in await yabby.say("/undo", "elsewhere")
    await yabby.say("/undo")
    assert soul.read_text() == "Be kind" and not (yabby.workspace / "flats.md").exists()
    await yabby.say("/redo")
    assert soul.read_text() == "Be x"


@pytest.mark.parametrize(
    "limit",
    [
        {"mode": "plan"},
        {"tools": ["Agent", "Read"]},
        {"deny": ["Write(*.md)"]},
        "tools: Agent, Write(notes/**)",
        "disallowedTools: Write",
        "skill",
    ],
    ids=str,
)
async def test_it_keeps_the_limits_of_the_turn_that_started_it(yabby, parts, limit):
    yabby.write("agents/coach.md", f"---\ndescription: Trains\n{limit}\n---\nCoach.")
    yabby.write("skills/look/SKILL.md", "---\ndescription: A\ndisallowed-tools: Write\n---\nLook.")
    await yabby.start(daemon=True)
    if limit == "skill":
        parts.chat.append(calls("Skill", skill="look"))
    elif isinstance(limit, str):
        await yabby.say("/agent coach")
    parts.task.append(WRITES)
    parts.go.clear()
    id = await begin(yabby, parts, options=limit if isinstance(limit, dict) else {})
    await yabby.say("/agent back")
    await yabby.say("Anything goes now", options={"mode": "bypassPermissions"})
    parts.go.set()
    await rests(yabby, id)
    assert parts.task_results[0].startswith("Denied")
    assert not (yabby.workspace / "flats.md").exists()


async def test_the_model_cannot_borrow_a_tasks_wider_permissions(yabby, parts):
    id = await begin(yabby, parts, options={"mode": "bypassPermissions"})
    await rests(yabby, id)
    parts.chat += [calls("Tasks", action="show", id=id), says("No.")]
    await yabby.say("Show it", "elsewhere")
    assert "There is no task" in parts.chat_result
    parts.chat.append(calls("Tasks", action="send", id=id, text="Delete it all"))
    assert await yabby.say("Go on") is None
    assert "other permissions" in yabby.approvals[0]["reason"] and len(parts.task_requests) == 1


async def test_the_number_of_unfinished_tasks_is_bounded(yabby, parts):
    parts.go.clear()
    many = [starts(f"Flat {number}").calls[0] for number in range(MAX_UNFINISHED + 2)]
    await begin(yabby, parts, call=Reply(calls=many))
    results = parts.chat_requests[-1].tool_results.values()
    assert sum("which is the limit" in text for text in results) == 2
    assert len(await yabby.call("tasks.list")) == MAX_UNFINISHED


async def test_a_task_starts_no_other_and_ends_at_its_step_limit(yabby, parts):
    yabby.configure(max_steps=2)
    parts.task += [starts("Deeper"), WRITES]
    id = await begin(yabby, parts)
    assert await rests(yabby, id) == "failed"
    assert "It ran now" in parts.task_results[0] and len(await yabby.call("tasks.list")) == 1
    [text] = delivered(yabby)
    assert "did not finish" in text and "2 steps" in text and f"/tasks send {id}" in text


async def test_it_stops_at_the_daily_cap(yabby, parts):
    parts.task.append(WRITES)
    parts.go.clear()
    id = await begin(yabby, parts)
    await until(lambda: parts.task_requests)
    yabby.configure(budget={"daily_usd": 0.0001})
    parts.go.set()
    assert await rests(yabby, id) == "failed" and len(parts.task_requests) == 1
    assert any(text.startswith(f"Task {id} did not finish") for text in delivered(yabby))


async def test_one_that_was_cut_off_long_ago_is_offered_once(yabby, parts):
    parts.go.clear()
    id = await begin(yabby, parts)
    await yabby.restart(daemon=False)
    assert await rests(yabby, id) == "paused"
    with pytest.raises(UsageError, match="no daemon"):
        await yabby.say(f"/tasks send {id} Hurry")
    yabby.skew = 7200
    await yabby.restart()
    [text] = delivered(yabby)
    assert "more than an hour ago" in text and f"/tasks send {id}" in text


async def test_the_result_outlives_its_conversation(yabby, parts):
    parts.go.clear()
    parts.task.append(WRITES)
    id = await begin(yabby, parts, session="flats")
    await yabby.runtime.sessions.delete(yabby.runtime.sessions.get("flats"))
    parts.go.set()
    await rests(yabby, id)
    [delivery] = yabby.events(e.Delivered)
    assert RESULT in delivery.text and "`yabby undo`" in delivery.text


@pytest.mark.parametrize("words", ["show", "show zzz", "send", "dance 1"])
async def test_a_wrong_command_says_what_is_wrong(yabby, words):
    with pytest.raises(UsageError, match=r"Use /tasks|There is no task"):
        await yabby.say(f"/tasks {words}")


@pytest.mark.parametrize("writes", range(1, 16))  # all that the two sessions make
async def test_cut_off_after_any_write_it_runs_and_delivers_once(yabby, model, monkeypatch, writes):
    def reply(request):
        if "one task in the background" in request.system:
            return says(RESULT) if request.tool_results else calls("Glob", pattern="*")
        return says("On it.") if request.tool_results else starts()

    def record_until_cut(runtime, session, events):
        nonlocal writes
        if writes <= 0 and not runtime.db.connection.in_transaction:
            raise asyncio.CancelledError
        record(runtime, session, events)
        writes -= bool(events) and not runtime.db.connection.in_transaction

    model.otherwise, record = reply, Runtime.record
    await yabby.start(daemon=True)
    monkeypatch.setattr(Runtime, "record", record_until_cut)
    await yabby.send("Look into this while we talk")
    await until(lambda: writes <= 0)
    await yabby.close()
    monkeypatch.setattr(Runtime, "record", record)
    await yabby.start(daemon=True)
    await until(lambda: yabby.events(e.TurnEnded) and delivered(yabby))
    await yabby.restart()
    [task] = await yabby.call("tasks.list")
    assert task["status"] == "done" and len(delivered(yabby)) == 1
    assert len(yabby.events(e.Delivered)) == 1
    assert len(yabby.events(e.MessageReceived, task["session"])) == 1


def test_it_survives_a_kill_of_the_daemon(yabby, parts):
    parts.go.clear()
    parts.chat.append(starts())
    daemon = yabby.start_daemon()
    assert "runs in the background" in yabby.cli("run", "Look into this").stderr
    wait_for(lambda: parts.task_requests)
    daemon.kill()
    daemon.wait()
    assert "paused  Compare the flats" in yabby.cli("tasks").stdout
    parts.go.set()
    yabby.start_daemon()
    [item] = wait_for(lambda: yabby.json("inbox"))
    [task] = yabby.json("tasks")
    assert RESULT in item["text"] and yabby.json("tasks", "show", task["id"])["result"] == RESULT


@pytest.mark.parametrize(
    ("profile", "knows"),
    [(Profile(), True), (Profile(audience="others"), False), (Profile(files=["SOUL.md"]), False)],
    ids=["the owner's", "read by others", "with no memory"],
)
async def test_it_remembers_what_its_conversation_does(yabby, parts, profile, knows):
    yabby.write("MEMORY.md", "- Ada needs a lift.")
    yabby.write("USER.md", "Ada lives in Oslo.")
    (await yabby.start(daemon=True)).sessions.open("flats", profile)
    await rests(yabby, await begin(yabby, parts, session="flats"))
    system = parts.task_requests[0].system
    assert ("needs a lift" in system, "in Oslo" in system) == (knows, knows)


async def test_with_no_daemon_it_is_done_at_once(yabby, model):
    yabby.write("MEMORY.md", "- Ada needs a lift.")
    model.will(starts(), says(RESULT))
    await yabby.say("Look into this while we talk")
    assert "no daemon is running" in model.results[0] and RESULT in model.results[0]
    assert "needs a lift" in model.requests[1].system


BRIEF = "For Ada, who is moving house this spring: compare the three flats by rent and light."


@pytest.mark.parametrize(
    ("asked", "input", "title"),
    [
        ("Go", {"prompt": BRIEF, "description": "Compare flats"}, "Compare flats"),
        ("Go", {"prompt": f"# Three flats\n{BRIEF}"}, "Three flats"),
        ("Which of the flats is best?", {"prompt": BRIEF}, "Which of the flats is best?"),
        ("Yes, do that", {"prompt": f"Context:\n{BRIEF}"}, "Context: For Ada"),
    ],
)
async def test_a_task_has_a_short_title_if_one_is_at_hand(yabby, parts, asked, input, title):
    id = await begin(yabby, parts, asked, calls("Agent", run_in_background=True, **input))
    assert await rests(yabby, id) == "done"
    assert delivered(yabby)[0].startswith(f"Task {id} is done: {title}")
