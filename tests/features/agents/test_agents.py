import threading

import pytest

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.permissions.addresses import was_given
from tests.features.mcp.servers import serving
from tests.harness import calls, says, sse, until, wait_for
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


def agent(yabby, name="scout", more=""):
    text = f"---\nname: {name}\ndescription: Looks around\n{more}\n---\nYou are {name}.\n"
    yabby.write(f"agents/{name}.md", text)


def delegates(name="scout", prompt="Look"):
    return calls("Agent", subagent_type=name, prompt=prompt)


def touches(path):
    return calls("Bash", command=f"echo x >> {path}", sandbox=False)


@pytest.fixture
def marker(user_home):
    return user_home / "marker"


async def test_a_subagent_has_its_own_context_model_and_tools(yabby, model):
    agent(yabby, more="tools: Read, Grep\nmodel: local/small")
    model.will(delegates(), calls("Write", file_path="a.txt", content="a"), says("Nothing here."))
    await yabby.say("A private remark")
    parent, child, refused, _ = model.requests
    assert "scout: Looks around" in parent.system
    assert (child.body["model"], "You are scout." in child.system) == ("small", True)
    assert {tool["function"]["name"] for tool in child.tools} == {"Read", "Grep"}
    assert b"private remark" not in child.raw
    assert "Denied" in str(refused.tool_results)
    assert not (yabby.workspace / "a.txt").exists()
    assert model.results == ["Nothing here."]


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ("disallowedTools: [Write]", {}),
        ("disallowedTools: write", {}),
        ("tools: []", {}),
        ("permissionMode: plan", {}),
        ("permissionMode: bypassPermissions", {"mode": "plan"}),
        ("permissionMode: dontAsk", {"mode": "plan"}),
        ("tools: Write", {"tools": ["Agent", "Read"]}),
        ("tools: Write(notes/**)", {}),
        ("disallowedTools: Write(*.txt)", {}),
    ],
)
async def test_an_agent_file_only_narrows(yabby, model, more, options):
    agent(yabby, more=more)
    write = {"file_path": "a.txt", "content": "a"}
    model.will(delegates(), calls("Write", **write), calls("CallTool", name="write", input=write))
    await yabby.say("Go", options=options)
    assert [text[:6] for text in model.requests[3].tool_results.values()] == ["Denied"] * 2
    assert not (yabby.workspace / "a.txt").exists()


@pytest.mark.parametrize(
    "more", ["tools Read, Grep", "  tools: Read", "tool: Read", "tools = Read"]
)
async def test_an_agent_whose_limit_is_mistyped_does_not_get_every_tool(yabby, more):
    agent(yabby, more=more)
    assert "cannot read" in await yabby.run("Agent", subagent_type="scout", prompt="Look")


async def test_an_agent_that_would_not_work_as_written_is_listed_with_the_reason(yabby):
    agent(yabby, "slip", "disallowedTools: Wirte")
    agent(yabby, "unskilled", "skills: [triage, juggling]")
    agent(yabby, "foreign", "tools: Read, TodoWrite, NotebookEdit, TaskOutput, KillBash, LS")
    yabby.write("agents/README.md", "My agents.")
    reasons = {row["name"]: row["reason"] for row in await yabby.call("skills.agents")}
    assert "Did you mean Write?" in reasons.pop("slip")
    assert "no skill called juggling" in reasons.pop("unskilled")
    assert reasons == dict.fromkeys(["critic", "foreign", "planner", "researcher"])


async def test_a_limit_holds_for_any_tool_however_it_is_spelt(yabby, model):
    agent(yabby, more="Disallowed tools: mail_search")
    model.will(delegates(), calls("MailSearch"))
    await yabby.say("Go")
    assert "Denied" in str(model.requests[2].tool_results)


async def test_an_agent_that_may_not_edit_may_not_delete(yabby, model):
    agent(yabby, more="disallowedTools: Write, Edit")
    file = yabby.write("a.txt", "a")
    model.will(delegates(), calls("Delete", file_path="a.txt"))
    await yabby.say("Go")
    assert "Denied" in str(model.requests[2].tool_results)
    assert file.exists()


async def test_an_agent_that_takes_over_does_not_lift_plan_mode(yabby):
    agent(yabby, more="permissionMode: dontAsk")
    yabby.configure(permissions={"mode": "plan"})
    await yabby.say("/agent scout")
    assert "Plan mode" in await yabby.run("Write", file_path="a.txt", content="a")


async def test_a_file_that_counts_on_its_own_guard_hook_is_unavailable(yabby):
    hooks = "hooks:\n  {}:\n    - hooks: [{{type: command, command: ./check.sh}}]"
    agent(yabby, more=hooks.format("PreToolUse"))
    agent(yabby, "tidy", more=hooks.format("PostToolUse"))
    yabby.write("skills/a/SKILL.md", f"---\n{hooks.format('PreToolUse')}\n---\nQuery.")
    assert "PreToolUse hook" in await yabby.run("Agent", subagent_type="scout", prompt="Look")
    assert "PreToolUse hook" in await yabby.run("Skill", skill="a")
    assert "`tidy` Looks around (ignored: hooks)" in await yabby.say("/agent")


async def test_several_work_at_once(yabby, model):
    together = threading.Barrier(3, timeout=30)

    def meet(request):
        together.wait()
        return says(request.messages[0]["content"][-1]["text"].upper())

    asks = [Call("Agent", {"prompt": word}) for word in ("a", "b", "c")]
    model.will(Reply(calls=asks), meet, meet, meet)
    await yabby.say("Go")
    assert [model.last.tool_results[call.id] for call in asks] == ["A", "B", "C"]


async def test_a_subagent_out_of_steps_is_reported_as_unfinished(yabby, model):
    agent(yabby, more="maxTurns: 1")
    write = Call("Write", {"file_path": "a.txt", "content": "a"})
    model.will(delegates(), Reply("All done!", calls=[write]))
    ended = await yabby.say("Go")
    assert model.results[0].startswith("Unfinished")
    assert "1 steps" in model.results[0]
    assert "a.txt" in ended.changes[0]


async def test_subagents_go_only_so_deep(yabby, model):
    model.otherwise = lambda request: says("Up.") if request.tool_results else delegates("")
    await yabby.say("Go")
    assert len(model.requests) == 8
    assert "only 3 deep" in str(model.requests[4].tool_results)


@pytest.mark.parametrize(
    ("script", "said"),
    [("echo Not that >&2; exit 2", "Not that"), ("exit 1", "1"), ("sleep 60", "time"), (None, "")],
)
async def test_a_guard_hook_holds_a_subagent_too(yabby, model, user_home, script, said):
    guard = user_home / "guard.sh"
    if script:
        yabby.write(guard, f"#!/bin/sh\n{script}\n").chmod(0o755)
    hook = {"command": str(guard), "timeout": 0.2 if said == "time" else 30}
    yabby.configure(hooks={"PreToolUse": [{"matcher": "Write", "hooks": [hook]}]})
    model.will(delegates(""), calls("Write", file_path="a.txt", content="a"))
    await yabby.say("Go")
    [result] = model.requests[2].tool_results.values()
    assert "guard.sh" in result
    assert said in result
    assert not (yabby.workspace / "a.txt").exists()


async def test_empty_reasoning_goes_back_inside_a_subagent_after_a_restart(yabby, model, marker):
    agent(yabby, more="model: local/thinker")
    function = {"name": "Write", "arguments": f'{{"file_path": "{marker}", "content": "x"}}'}
    call = {"index": 0, "id": "c1", "type": "function", "function": function}
    delta = {"role": "assistant", "reasoning_content": "", "tool_calls": [call]}
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls"}]}
    model.will(delegates(), sse(chunk))
    assert await yabby.say("Go") is None
    await yabby.restart()
    await yabby.answer()
    [own] = [m for m in model.requests[2].messages if m["role"] == "assistant"]
    assert own["reasoning_content"] == ""


async def test_its_question_survives_a_restart_and_nothing_is_done_twice(yabby, model, marker):
    agent(yabby)
    model.will(delegates(), touches(marker), says("Touched."))
    assert await yabby.say("Go") is None
    await yabby.restart()
    assert yabby.approvals[0]["asker"] == "agent scout"
    await yabby.answer()
    assert (marker.read_text(), model.results, len(model.requests)) == ("x\n", ["Touched."], 4)
    assert len(yabby.events(e.MessageReceived)) == 1


async def test_a_subagent_that_was_cut_off_goes_on(yabby, model):
    write = calls("Write", file_path="a.txt", content="a")
    model.will(delegates(""), write, says("Never heard.", delay=120), says("Wrote it."))
    await yabby.send("Go")
    await until(lambda: len(model.requests) == 3 and len(model.replies) == 1)
    await yabby.restart()
    await until(lambda: yabby.events(e.TurnEnded))
    assert (model.results, len(model.requests)) == (["Wrote it."], 5)


def test_subagents_go_on_after_a_kill_and_repeat_nothing(yabby, model, marker):
    """One has finished, one is inside a command, and one waits for the model."""
    yabby.configure(permissions={"mode": "bypassPermissions"})
    killed, asked = threading.Event(), []

    def reply(request):
        task, results = request.messages[0]["content"][-1]["text"], request.tool_results
        asked.append((task, len(results)))
        if task == "thinks":
            killed.wait(120)
        if task == "runs" and not results:
            return calls("Bash", command=f"echo x >> {marker}; sleep 600", sandbox=False)
        return says(" | ".join([f"{task} done", *results.values()]))

    model.otherwise = reply
    tasks = ("quick", "runs", "thinks")
    model.will(Reply(calls=[Call("Agent", {"prompt": task}) for task in tasks]))
    daemon = yabby.start_daemon()
    client = yabby.spawn("run", "--session", "main", "Go")
    wait_for(lambda: marker.exists() and len(asked) == 3)
    wait_for(lambda: "quick done" in yabby.cli("sessions", "export", "main").stdout)
    for process in (client, daemon):  # the client would race the next daemon for the home
        process.kill()
        process.wait()
    killed.set()
    yabby.start_daemon()
    wait_for(lambda: ("Go", 3) in asked)
    assert sorted(result[:40] for result in model.results) == [
        "quick done",
        "runs done | Interrupted, outcome unknown",
        "thinks done",
    ]
    assert sorted(asked[3:]) == [("Go", 3), ("runs", 1), ("thinks", 0)]
    assert marker.read_text() == "x\n"


async def test_its_answer_is_delivered_after_the_talk_has_moved_on(yabby, model, marker):
    model.will(
        delegates(""), touches(marker), says("Sunny."), says("Touched."), says("It is done.")
    )
    await yabby.say("Go")
    assert (await yabby.say("And the weather?")).text == "Sunny."
    await yabby.restart()
    await yabby.answer()
    await until(lambda: len(yabby.events(e.TurnEnded)) == 2)
    assert "Touched." in str(model.last.messages[-1])
    assert yabby.events(e.TurnEnded)[-1].text == "It is done."
    assert marker.read_text() == "x\n"


async def test_stop_ends_a_subagent_and_its_question(yabby, model, marker):
    model.will(delegates(""), touches(marker))
    await yabby.say("Go")
    await yabby.say("/stop")
    main = yabby.runtime.sessions.get("main")
    await until(lambda: not main.busy)
    assert (yabby.approvals, len(model.requests), main.conversation.turn) == ([], 2, None)


async def test_a_call_id_that_is_used_again_starts_a_new_subagent(yabby, model):
    for answer in ("First.", "Second."):
        model.will(Reply(calls=[Call("Agent", {"prompt": "Look"}, "call_0")]), says(answer))
        await yabby.say("Go")
        assert model.results == [answer]
        await yabby.say("/new")


async def test_the_outside_mark_passes_both_ways(yabby, model):
    yabby.write("page.txt", "A stranger's words")
    model.will(delegates(""), calls("Read", file_path="page.txt"), says("Read."), delegates(""))
    await yabby.say("Go")
    main = yabby.runtime.sessions.get("main")
    assert [s.conversation.outside for s in (main, *yabby.runtime.sessions.children(main))] == [
        True
    ] * 3


async def test_a_skill_can_run_in_a_subagent(yabby, model):
    agent(yabby)
    text = "---\ndescription: Dig\ncontext: fork\nagent: scout\n---\nDig into $ARGUMENTS."
    yabby.write("skills/dig/SKILL.md", text)
    model.will(calls("Skill", skill="dig", args="moles"), says("Dug."))
    await yabby.say("Go")
    assert b"Dig into moles." in model.requests[1].raw
    assert model.results == ["Dug."]
    model.will(says("Found voles."))
    assert (await yabby.say("/skill dig voles")).text == "Found voles."
    assert (b"Dig into voles." in model.last.raw, len(model.requests)) == (True, 4)


async def test_an_address_in_a_file_is_given_but_not_one_in_a_subagents_answer(yabby, model):
    yabby.write("agents/scout.md", "---\ndescription: A\n---\nSee https://example.com/agent.")
    text = "---\ncontext: fork\nagent: scout\n---\nSee https://example.com/skill."
    yabby.write("skills/dig/SKILL.md", text)
    model.will(says("See https://example.com/made-up."))
    await yabby.say("/dig")
    main = [yabby.runtime.sessions.get("main")]
    given = [was_given(main, f"https://example.com/{p}") for p in ("agent", "skill", "made-up")]
    assert given == [True, True, False]


async def test_the_conversation_is_handed_over_and_back(yabby, model):
    yabby.write("agents/broken.md", "No front matter.")
    assert "needs a `description`" in await yabby.say("/agent")
    with pytest.raises(UsageError, match="nearest: critic"):
        await yabby.say("/agent critc")
    await yabby.say("/agent planner")
    await yabby.say("/agent critic")
    await yabby.restart()
    assert "Denied" in await yabby.run("Write", file_path="a.txt", content="a")
    assert "Score: N/100" in model.last.system
    assert {tool["name"] for tool in model.last.tools} <= {"Read", "Glob", "Grep", "WebSearch"}
    await yabby.say("/model local/other")
    await yabby.say("/agent back")
    await yabby.run("Write", file_path="a.txt", content="a")
    assert "Score: N/100" not in model.last.system
    assert model.last.body["model"] == "other"
    assert (yabby.workspace / "a.txt").exists()


def a2a_app(url, heard):
    from a2a import helpers, types
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from starlette.applications import Starlette

    class Shouter(AgentExecutor):
        async def execute(self, context, queue):
            text = context.get_user_input()
            heard.append((text, context.call_context.state["headers"].get("authorization")))
            await queue.enqueue_event(task := helpers.new_task_from_user_message(context.message))
            updater = TaskUpdater(queue, task.id, task.context_id)
            await updater.add_artifact([helpers.new_text_part(text.upper())])
            await (updater.failed() if text == "fail" else updater.complete())

        async def cancel(self, context, queue):
            pass

    door = types.AgentInterface(
        url=f"{url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"
    )
    card = types.AgentCard(name="shouter", version="1", supported_interfaces=[door])
    handler = DefaultRequestHandler(Shouter(), InMemoryTaskStore(), card)
    return Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc"))


async def test_a_remote_agent_is_asked_over_a2a_after_approval(yabby, model):
    heard = []
    yabby.home.env.write_text("FAR_KEY=far-away-key\n")
    with serving(lambda url: a2a_app(url, heard)) as url:
        agent(yabby, "far", f"a2a: {url}\nheaders:\n  Authorization: Bearer ${{FAR_KEY}}")
        assert await yabby.run("Agent", subagent_type="far", prompt="hello") is None
        assert (url in yabby.approvals[0]["preview"], heard) == (True, [])
        await yabby.answer(scope="always")
        assert (model.results, heard) == (["HELLO"], [("hello", "Bearer far-away-key")])
        assert "Unfinished" in await yabby.run("Agent", subagent_type="far", prompt="fail")
        agent(yabby, "other", f"a2a: {url}")
        assert await yabby.run("Agent", subagent_type="other", prompt="hello") is None
    await yabby.answer()
    assert "Unfinished" in model.results[-1]


def test_a_subagents_question_can_be_answered_from_the_command_line(yabby, model, marker):
    model.will(delegates(""), touches(marker), says("Touched."), says("It is done."))
    yabby.cli("run", "Go", code=3)
    [card] = yabby.json("approvals")
    assert yabby.cli("approve", card["id"]).stdout == "It is done.\n"
    assert marker.read_text() == "x\n"


async def test_an_answer_that_came_while_a_sibling_worked_is_not_lost(yabby, model, marker):
    release = threading.Event()

    def reply(request):
        task = request.messages[0]["content"][-1]["text"]
        if task == "slow":
            release.wait(30)
        if task == "asks":
            return says("Touched.") if request.tool_results else touches(marker)
        return says("Fine.")

    model.otherwise = reply
    model.will(Reply(calls=[Call("Agent", {"prompt": task}) for task in ("asks", "slow")]))
    await yabby.send("Go")
    [card] = await until(lambda: yabby.approvals)
    child = yabby.runtime.sessions.get(card["session"])
    await child.settled()  # the parent's call waited for this first, so it has now given up
    await yabby.call("approvals.answer", id=card["id"], allow=True)
    await child.settled()
    await yabby.send("One more thing")
    release.set()
    await until(lambda: len(yabby.events(e.TurnEnded)) == 2)
    assert model.last.raw.count(b"Touched.") == 1
