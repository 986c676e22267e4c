import asyncio
import json
import threading

import pytest

from assistant.core.events import Answer
from assistant.core.tools import Tool
from assistant.permissions.needs import Free
from assistant.runtime.answers import answer
from tests.features.jobs.conftest import jobs  # noqa: F401 (a fixture)
from tests.features.workflows.kit import (
    PASS,
    answer_by,
    asked,
    ending,
    fails,
    given,
    node,
    run,
    save,
    start,
    steps,
    wait,
)
from tests.harness import calls, says, sse, until
from tests.permissions.fixtures import site  # noqa: F401 (a fixture)
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow

COMPLETED = ("completed", None)
TRACE = "echo ran >> scratch/merged"


def listed(*items):
    return node("list", template=json.dumps(items))


def merge(inputs, **keys):
    return node("merge", inputs, run=TRACE, **keys)


def call_flow(name):
    return Reply(calls=[Call("Workflow", {"name": name, "inputs": {"topic": "tea"}})])


def merges(yabby):
    file = yabby.workspace / "scratch/merged"
    return len(file.read_text().split()) if file.exists() else 0


async def test_a_diamond_runs_its_branches_side_by_side_and_each_sees_only_its_inputs(yabby, model):
    yabby.write("MEMORY.md", "The owner's PIN is 4711.")
    both = threading.Barrier(2, timeout=30)

    def branch(name):
        return lambda request: (both.wait(), name)[1]

    rules = {"Do plan": "PLAN", "Do left": branch("LEFT"), "Do right": branch("RIGHT")}
    answer_by(model, rules)
    nodes = node("plan", "topic"), node("left", "plan"), node("right", "plan")
    found = await run(yabby, *nodes, node("join", "left right", run="cat"))
    assert ending(found) == COMPLETED
    assert json.loads(found["state"]["join"]) == {"left": "LEFT", "right": "RIGHT"}
    assert found["text"] == found["state"]["join"]
    assert given(model.last, "plan") == "PLAN"
    assert "tea" not in asked(model.last) and b"4711" not in model.last.raw
    assert not model.last.tools


async def test_no_more_nodes_run_at_once_than_the_budget_allows(yabby):
    count = "touch scratch/on$$.$RANDOM.x; sleep 0.1; ls scratch | grep -c '^on'; rm scratch/on*"
    each = node("each", for_each="list", run=count)
    found = await run(yabby, listed(1, 2, 3), each, max_parallel=1)
    assert found["state"]["each"] == ["1", "1", "1"]


async def test_a_verifier_that_keeps_failing_blocks_and_the_merge_never_runs(yabby, model):
    answer_by(model, {"Do draft": "text", "Rubric": fails("Too long.")})
    check = node("check", "draft", rubric="Short.", on_fail={"retry": "draft", "max_rounds": 2})
    found = await run(
        yabby, node("draft"), check | {"failure": "wordy"}, merge("draft", requires="check.passed")
    )
    assert ending(found) == ("blocked", "verifier_failed")
    assert (found["node"], found["failure"]) == ("check", "wordy")
    assert found["state"]["check"] == {"passed": False, "issues": ["Too long."]}
    assert await steps(yabby, found) == ["draft", "check", "draft", "check"]
    assert merges(yabby) == 0
    first_review, rewrite, second_review = map(asked, model.requests[1:])
    assert "Too long." in rewrite and "Too long." in second_review
    assert "Too long." not in first_review


@pytest.mark.parametrize("budget", [{"max_steps": 2}, {"max_cost": 0.0000001}])
async def test_a_spent_budget_blocks_and_the_merge_never_runs(yabby, budget):
    found = await run(yabby, node("a"), node("b", "a"), merge("b"), **budget)
    assert ending(found) == ("blocked", "budget_exhausted")
    assert found["state"]["a"] == "Done."
    assert merges(yabby) == 0


async def test_the_cost_cap_stops_a_node_between_its_model_calls(yabby, model):
    model.otherwise = lambda request: calls("Glob", pattern=f"{len(model.requests)}*")
    found = await run(yabby, node("a", tools=["Glob"], retries=3), max_cost=0.0000001)
    assert ending(found) == ("blocked", "budget_exhausted")
    assert len(model.requests) == 1 and found["cost"] > 0


async def test_a_verifier_cannot_change_anything(yabby, model):
    model.will(says("text"), calls("Write", file_path="x.md", content="x"), PASS)
    found = await run(yabby, node("a"), node("check", "a", rubric="Good.", tools=["Write"]))
    assert ending(found) == COMPLETED
    assert "Denied" in model.results[0] and not (yabby.workspace / "x.md").exists()


async def test_a_command_as_verifier_sends_its_output_back(yabby, model):
    model.will(says("bad"), says("good"))
    test = "grep -q good || { echo 'It is not good.'; exit 1; }"
    check = node("check", "a", run=test, kind="verifier", on_fail={"retry": "a"})
    found = await run(yabby, node("a"), check)
    assert found["state"] == {"topic": "tea", "a": "good", "check": {"passed": True, "issues": []}}
    assert "It is not good." in asked(model.last)


@pytest.mark.parametrize(("requires", "ran"), [([], 1), ("check.passed", 0)])
async def test_after_then_continue_a_node_that_requires_a_pass_still_does_not_run(
    yabby, model, requires, ran
):
    model.will(says("text"), fails("No."))
    check = node("check", "a", rubric="Good.", on_fail={"then": "continue"})
    found = await run(yabby, node("a"), check, merge("a check", requires=requires))
    assert ending(found) == (COMPLETED if ran else ("blocked", "verifier_failed"))
    assert merges(yabby) == ran


@pytest.mark.parametrize("each", [True, False], ids=["item by item", "as a whole"])
async def test_only_failed_items_are_redone(yabby, model, each):
    def write(request):
        return given(request) + ("-fixed" if "Issues:" in asked(request) else "-first")

    def judge(request):
        faulty = "b-first" in asked(request)
        return fails("b is thin.", **({} if each else {"redo": ["text[2]"]})) if faulty else PASS

    answer_by(model, {"Do text": write, "Rubric": judge})
    check = node("check", "text", rubric="Full.", on_fail={"retry": "text"})
    found = await run(
        yabby,
        listed("a", "b", "c"),
        node("text", for_each="list"),
        check | ({"for_each": "list"} if each else {}),
        node("join", "text", template="{{text}}", requires="check.passed"),
    )
    assert found["state"]["join"] == "a-first\n\nb-fixed\n\nc-first"
    written = [step for step in await steps(yabby, found) if step.startswith("text")]
    assert sorted(written) == ["text[1]", "text[2]", "text[2]", "text[3]"]


async def test_an_item_goes_on_without_waiting_for_the_others(yabby, model):
    onward = threading.Event()

    def first(request):
        assert given(request) == "quick" or onward.wait(30)
        return given(request).upper()

    def second(request):
        onward.set()
        return given(request) + "!"

    answer_by(model, {"Do one": first, "Do two": second})
    nodes = node("one", for_each="list"), node("two", for_each="one")
    found = await run(yabby, listed("slow", "quick"), *nodes)
    assert found["state"]["two"] == ["SLOW!", "QUICK!"]


async def test_a_list_that_is_sent_back_is_fanned_out_anew(yabby, model):
    model.will(says('["a", "b", "c"]'), fails("Too many."), says('["x"]'), PASS)
    each = node("each", for_each="list", template="<{{item}}>")
    check = node("check", "each", rubric="Few.", on_fail={"retry": "list"})
    assert (await run(yabby, node("list"), each, check))["state"]["each"] == ["<x>"]


@pytest.mark.parametrize(
    ("text", "status"), [("[]", "completed"), ("tea", "blocked"), (str([0] * 1001), "blocked")]
)
async def test_for_each_needs_a_list_within_the_limit(yabby, text, status):
    each = node("each", for_each="list", template="x")
    found = await run(yabby, node("list", template=text), each, merge("each"))
    assert (found["status"], merges(yabby)) == (status, status == "completed")


async def test_when_takes_one_branch_and_an_optional_input_joins_them(yabby, model):
    model.will(says('{"kind": "Bug"}'))
    found = await run(
        yabby,
        node("sort"),
        node("fix", when="sort.kind == bug", template="fixed"),
        node("plan", when="sort.kind != bug"),
        node("build", "plan"),
        node("join", optional=["fix", "build"], template="{{fix}}{{build}}"),
    )
    assert found["state"].keys() == {"topic", "sort", "fix", "join"}
    assert found["state"]["join"] == "fixed" and len(model.requests) == 1
    nodes = (await yabby.call("workflows.show", id=found["id"]))["nodes"]
    assert {own["id"] for own in nodes if own["state"] == "skipped"} == {"plan", "build"}


async def test_a_node_writes_only_its_own_keys_and_they_fit_its_schema(yabby, model):
    model.will(says('{"x": "one", "y": 2}'), says('{"x": 1, "y": 2, "topic": "taken over"}'))
    schema = {"properties": {"x": {"type": "integer"}}}
    found = await run(yabby, node("a", writes="x y", schema=schema))
    assert found["state"] == {"topic": "tea", "x": 1, "y": 2}
    found = await run(yabby, node("a", writes="x y", run="""echo '{"x": 1}'"""))
    assert ending(found) == ("blocked", "node_failed")
    assert "'y' is a required property" in found["detail"]


async def test_inputs_stay_text(yabby):
    text = "$(touch scratch/merged) {{other}} ``` 'é\""
    save(yabby, node("a", "topic", template="{{topic}}"), node("b", "a", run="cat"))
    found = await wait(yabby, await start(yabby, topic=text))
    assert json.loads(found["state"]["b"]) == {"a": text} and merges(yabby) == 0


@pytest.mark.parametrize(("retries", "status"), [(1, "blocked"), (2, "completed")])
async def test_a_failing_node_is_tried_again_as_often_as_it_says(yabby, retries, status):
    third_time = f"{TRACE}; test $(wc -l < scratch/merged) = 3"
    found = await run(yabby, node("a", run=third_time, retries=retries))
    assert (found["status"], merges(yabby)) == (status, retries + 1)


@pytest.mark.parametrize("slow", [{"run": "sleep 60"}, {}, {"question": "Well?"}], ids=str)
async def test_a_time_limit_ends_a_node(yabby, model, slow):
    model.will(Reply("late", delay=600))
    found = await run(yabby, node("a", timeout="0.2s", failure="slow", **slow))
    await until(lambda: yabby.runtime.db.value("select status from workflow_runs"))
    found = await wait(yabby, found)
    assert (*ending(found), found["failure"]) == ("blocked", "node_failed", "slow")
    assert "time limit" in found["detail"] and not yabby.approvals
    assert {own["state"] for own in await yabby.call("sessions.list", all=True)} == {"idle"}


async def test_a_command_passes_the_gate_like_a_bash_call(yabby):
    found = await run(yabby, merge("topic", sandbox=False))
    [card] = yabby.approvals
    assert (found["status"], card["tool"], card["input"]["command"]) == ("waiting", "Bash", TRACE)
    assert '{"topic": "tea"}' in card["preview"] and merges(yabby) == 0
    await yabby.restart()
    await yabby.answer()
    assert ending(await wait(yabby, found)) == COMPLETED and merges(yabby) == 1

    found = await run(yabby, merge("", sandbox=False, retries=2))
    await yabby.answer(False)
    assert ending(await wait(yabby, found)) == ("blocked", "rejected")

    yabby.configure(permissions={"deny": ["Bash(echo:*)"]})
    assert "Bash(echo:*)" in (await run(yabby, merge("")))["detail"]
    assert ending(await run(yabby, node("a", run="touch /usr/outside"))) == (
        "blocked",
        "node_failed",
    )
    assert merges(yabby) == 1


async def test_a_workers_own_question_pauses_the_run(yabby, model):
    model.will(calls("Bash", command=TRACE, sandbox=False))
    found = await run(yabby, node("a", tools=["Bash"]), node("b", "a", template="{{a}}"))
    assert yabby.approvals[0]["asker"] == "workflow flow, node a"
    nodes = (await yabby.call("workflows.show", id=found["id"]))["nodes"]
    assert [own["state"] for own in nodes] == ["waiting", "pending"]
    await yabby.restart(daemon=False)
    await yabby.answer()
    assert (await wait(yabby, found))["state"]["b"] == "Done." and merges(yabby) == 1


async def test_the_owners_comment_sends_work_back_days_later_and_a_bare_no_ends_it(yabby, model):
    model.will(says("one"), says("two"))
    ask = node("ok", "a", question="Fine?", on_fail={"retry": "a"})
    found = await run(yabby, node("a"), ask, merge("a", requires="ok.passed"))
    assert (yabby.approvals[0]["reason"], yabby.approvals[0]["preview"]) == ("Fine?", "one")
    yabby.skew = 3 * 86400
    await yabby.restart()
    await yabby.answer(False, message="Warmer, please.")
    assert "Warmer, please." in asked(model.last)
    assert [card["preview"] for card in yabby.approvals] == ["two"]
    await yabby.answer(False)
    assert ending(await wait(yabby, found)) == ("blocked", "rejected")
    assert merges(yabby) == 0
    assert "rejected" in yabby.runtime.db.value("select text from inbox")


async def test_an_answer_takes_effect_while_another_branch_still_runs(yabby):
    hold = node("hold", run="until test -e scratch/merged; do sleep 0.02; done")
    save(yabby, hold, node("ok", question="Go?"), merge("", requires="ok.passed"))
    runtime = await yabby.start()

    def answer_at_once(session, event, seq):
        if event.type == "approval_requested":
            asyncio.get_running_loop().call_soon(answer, runtime, event.approval.id, Answer(True))

    runtime.subscribe(answer_at_once)
    found = await start(yabby)
    assert ending(await wait(yabby, found)) == COMPLETED


async def test_a_question_about_work_that_was_sent_back_is_withdrawn(yabby, model):
    model.will(says("one"), fails("No."), says("two"), PASS)
    check = node("check", "a", rubric="Good.", on_fail={"retry": "a"})
    await run(yabby, node("a"), node("ok", "a", question="Fine?"), check)
    assert [card["preview"] for card in yabby.approvals] == ["two"]


async def test_a_node_can_be_another_workflow_as_it_was_when_the_run_began(yabby):
    inner = [node("ok", question="Go?"), node("out", "item ok", template="<{{item}}>")]
    file = save(yabby, *inner, name="inner", inputs=["item"])
    found = await run(yabby, listed("a", "b"), node("out", for_each="list", workflow="inner"))
    file.unlink()
    await yabby.restart()
    await yabby.answer()
    await yabby.answer()
    assert (await wait(yabby, found))["state"]["out"] == ["<a>", "<b>"]


async def test_a_run_can_be_forked_from_any_state(yabby, model):
    model.will(says("A"), Reply("Bad key.", status=401))
    first = await run(yabby, node("a"), node("b", "a"))
    assert ending(first) == ("blocked", "node_failed")
    history = await yabby.call("workflows.history", id=first["id"], states=True)
    assert [(own["state"].get("a"), own["reason"]) for own in history] == [
        ("A", None),
        ("A", "node_failed"),
    ]
    assert history[0]["cost"] == first["cost"] > 0
    again = await wait(yabby, await yabby.call("workflows.fork", id=first["id"]))
    assert again["state"] == {"topic": "tea", "a": "A", "b": "Done."}
    anew = await wait(yabby, await yabby.call("workflows.fork", id=first["id"], step=0))
    assert anew["state"]["a"] == "Done." and len(model.requests) == 5
    assert await wait(yabby, first) == first


async def test_a_cancelled_run_stops_its_work_and_can_be_resumed(yabby, model):
    model.will(says("A"), calls("Glob", pattern="*.md"), Reply("late", delay=600))
    save(yabby, node("a"), node("b", "a", tools=["Glob"]), node("ok", question="Go?"))
    found = await start(yabby)
    await until(lambda: len(model.requests) == 3)
    assert ending(await yabby.call("workflows.cancel", id=found["id"])) == ("blocked", "cancelled")
    assert not yabby.approvals
    await wait(yabby, await yabby.call("workflows.resume", id=found["id"]))
    await yabby.answer()
    assert ending(await wait(yabby, found)) == COMPLETED
    assert len(model.requests) == 4 and model.results


async def test_old_runs_are_pruned_with_their_nodes_but_not_one_that_waits(yabby):
    ended, waiting = await run(yabby, node("a")), await run(yabby, node("ok", question="Go?"))
    assert await yabby.call("workflows.prune") == []
    yabby.skew = 31 * 86400
    assert await yabby.call("workflows.prune") == [ended["id"]]
    names = [own["name"] for own in await yabby.call("sessions.list", all=True)]
    assert names == [waiting["session"]]


async def test_the_model_runs_a_workflow_within_its_own_limits(yabby, model):
    save(yabby, node("ok", question="Go?"), node("a", "topic ok", template="<{{topic}}>"))
    assert "flow (inputs: topic)" in await yabby.run("Workflow")
    model.will(call_flow("flow"))
    assert await yabby.say("Go") is None
    await yabby.answer()
    assert model.results[-1] == "<tea>"
    assert not yabby.runtime.db.value("select count(*) from inbox")
    model.will(call_flow(str(save(yabby, merge("")))))
    await yabby.say("Go")
    assert "not a path" in model.results[-1]
    for options in ({"mode": "plan"}, {"tools": ["Workflow"]}):
        model.will(call_flow("flow"))
        await yabby.say("Go", options=options)
        assert "Denied" in model.results[-1] and merges(yabby) == 0


async def test_a_slash_command_starts_a_run_whose_result_comes_back(yabby):
    save(yabby, node("a", "topic size", template="{{size}} {{topic}}"), inputs=["topic", "size"])
    await yabby.start(daemon=True)
    assert "flow (inputs: topic, size)" in await yabby.say("/workflow")
    assert "Started" in await yabby.say('/workflow flow topic=Ada\'s tea size="very big"')
    told = await until(lambda: yabby.runtime.db.value("select text from inbox"))
    assert told == "very big Ada's tea"


async def test_a_start_with_the_same_key_is_the_same_run(yabby, model):
    save(yabby, node("a"))
    params = {"source": "flow", "inputs": {"topic": "tea"}, "key": "k"}
    one, two = await asyncio.gather(*(yabby.call("workflows.start", **params) for _ in range(2)))
    await wait(yabby, one)
    assert one["id"] == two["id"] and len(model.requests) == 1


@pytest.mark.parametrize("at_once", [1, 2, 3, 8])
async def test_each_item_runs_once_however_the_nodes_overlap(yabby, at_once):
    nodes = [node(id, for_each=of, template="{{item}}") for id, of in ("al", "ba", "cb")]
    found = await run(yabby, node("l", template="[1, 2, 3, 4, 5]"), *nodes, max_parallel=at_once)
    assert (found["steps"], found["state"]["c"]) == (16, list("12345"))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("away", [0, 2 * 86400], ids=["running", "restarted"])
async def test_a_question_closes_at_its_time_limit(yabby, nested, away):
    ask = node("ask", "topic", question="Yes?", timeout="1d" if away else "0.3s")
    save(yabby, ask, name="inner")
    await yabby.start(daemon=True)
    found = await run(yabby, node("outer", "topic", "ask", workflow="inner") if nested else ask)
    if away:
        assert found["status"] == "waiting"
        yabby.skew = away
        await yabby.restart()
    await until(lambda: not yabby.runtime.sessions.get(found["session"]).conversation.turn)
    found = await wait(yabby, found)
    assert ending(found) == ("blocked", "node_failed") and "time limit" in found["detail"]
    assert not yabby.approvals


async def test_a_yes_after_the_time_limit_does_not_count_without_a_daemon(yabby):
    ask = node("ask", "topic", question="Yes?", timeout="1d")
    found = await run(yabby, ask, merge("topic", requires=["ask.passed"]))
    yabby.skew = 2 * 86400
    await yabby.restart(daemon=False)
    await yabby.answer()
    assert ending(await wait(yabby, found)) == ("blocked", "node_failed") and not merges(yabby)


async def test_a_command_reaches_its_hosts_once_they_are_allowed(yabby, site):  # noqa: F811
    fetch = f"curl -s {site.url('api.example')}; curl -s {site.url('other.example')} >&2"
    found = await run(yabby, node("a", run=fetch, hosts=["api.example"]))
    assert (found["status"], site.seen) == ("waiting", [])
    await yabby.answer()
    assert (await wait(yabby, found))["text"] == "plain words" and site.seen == ["api.example/"]


async def test_a_worker_whose_answer_is_fanned_out_over_is_asked_for_a_list(yabby, model):
    model.will(says("- [ ] leaf\n- cup"), says("Leaf and cup [1]."), says('["leaf", "cup"]'))
    each = node("each", "parts", for_each="parts", run="jq -r '.item + .parts'")
    found = await run(yabby, node("parts"), each)
    assert found["state"]["each"] == ["leafleaf", "cupcup"] and "array" in model.last.system


async def test_a_commands_output_is_text_unless_it_has_a_schema(yabby):
    make, use = "jq '{v: .topic}'", node("b", "a", run="jq -r .a.v")
    assert (
        "give node a a `schema`" in (await run(yabby, node("a", "topic", run=make), use))["detail"]
    )
    assert (await run(yabby, node("a", "topic", run=make, schema={}), use))["text"] == "tea"


@pytest.mark.parametrize(
    ("schema", "reason", "said"),
    [
        ({"type": "number"}, "node_failed", "not JSON"),
        ({"n": "integer"}, "bad_node", "under `properties`"),
        ({"$ref": "#/gone"}, "node_failed", "refers to /gone"),
    ],
)
async def test_a_schema_that_cannot_hold_says_why(yabby, schema, reason, said):
    found = await run(yabby, node("a", template="1" if "$ref" in schema else "NaN", schema=schema))
    assert found["reason"] == reason and said in found["detail"]


@pytest.mark.parametrize(
    ("when", "said", "holds"),
    [
        ("a", "No, it can wait.", False),
        ("a", "**No**\n\nIt can wait.", False),
        ("a", "None.", False),
        ("a", "Yes, it is.", True),
        ("a", "No Country for Old Men", True),
        ("a.n == 1", '{"n": 1.0}', True),
        ("a.n == 2", '{"n": 1.0}', False),
        ("a == bug", "**Bug**.", True),
        ("a == 'salt and pepper'", "Salt and pepper", True),
    ],
)
async def test_a_condition_reads_an_answer_as_a_person_would(yabby, model, when, said, holds):
    model.will(says(said))
    found = await run(yabby, node("a"), node("b", when=when, template="ran"))
    assert ending(found) == COMPLETED and ("b" in found["state"]) == holds


@pytest.mark.parametrize("value", ['{"x": 1}', '[{"x": 1}]'])
async def test_a_field_that_is_not_there_is_not_filled_in_as_nothing(yabby, value):
    found = await run(yabby, node("a", template=value), node("b", "a", template="{{a.y}}"))
    assert "`a.y` has no value" in found["detail"]


async def test_no_branch_is_taken_on_a_field_of_prose(yabby, model):
    model.will(says("It is a bug."))
    found = await run(yabby, node("sort"), node("b", when="sort.kind != bug", template="ran"))
    assert ending(found) == ("blocked", "node_failed") and "`schema`" in found["detail"]


@pytest.mark.parametrize(("stop", "said"), [("length", "cut off"), ("content_filter", "declined")])
async def test_half_an_answer_is_not_passed_on(yabby, model, stop, said):
    model.will(sse({"choices": [{"index": 0, "delta": {"content": "Te"}, "finish_reason": stop}]}))
    found = await run(yabby, node("a", model="local/any"), merge("a"))
    assert said in found["detail"] and "a" not in found["state"] and not merges(yabby)


@pytest.mark.parametrize("nested", [False, True])
async def test_a_run_that_met_the_daily_cap_goes_on_the_next_day(yabby, model, nested):
    yabby.set_clock("2027-03-01T12:00+00:00")
    yabby.configure(budget={"daily_usd": 0.000001})
    nodes = node("a", tools=["Glob"]), node("ok", question="Go?"), node("b", "a ok", template="end")
    save(yabby, *nodes, name="inner" if nested else "flow", max_steps=3)
    if nested:
        save(yabby, node("b", "topic", workflow="inner"))
    model.will(calls("Glob", pattern="*.md"))
    params = {"source": "flow", "inputs": {"topic": "tea"}, "report_to": "main"}
    found = await yabby.call("workflows.start", **params)
    for _ in range(2):
        found = await wait(yabby, found)
        assert ending(found) == ("blocked", "budget_exhausted") and not yabby.approvals
        assert "daily cap" in found["detail"] and f"resume {found['id']}" in found["text"]
        await yabby.call("workflows.resume", id=found["id"])
    await wait(yabby, found)
    yabby.skew = 86400
    await yabby.restart(daemon=False)
    await wait(yabby, await yabby.call("workflows.resume", id=found["id"]))
    await yabby.answer()
    assert ending(await wait(yabby, found)) == COMPLETED
    assert len(model.requests) == 2 and model.results
    told = yabby.runtime.db.rows("select text from inbox where source = 'workflow:flow'")
    assert [own["text"] for own in told] == [found["text"], "end"]


async def test_a_jobs_run_that_met_the_cap_goes_on_after_midnight(yabby, jobs, model):  # noqa: F811
    yabby.configure(budget={"daily_usd": 0.0000001})
    save(yabby, node("a"), node("b", "a"), inputs=[])
    jobs.write("nightly", "flow", at="2027-03-01T21:00", kind="workflow")
    await jobs.start("2027-03-01T21:00Z")
    assert (await jobs.statuses("nightly"), len(model.requests)) == (["waiting"], 1)
    await jobs.start("2027-03-02T00:00Z")
    assert (await jobs.statuses("nightly"), len(model.requests)) == (["ok"], 2)


async def test_a_list_reaches_a_tool_as_a_list(yabby):
    async def count(names: list[str]):
        return " + ".join(names)

    tool = Tool(count, effect="read", needs=lambda ctx, input: [Free("It only counts.")])
    await yabby.add_tool(tool)
    listed = node("names", template='["Ada", "Bo"]')
    counted = node("count", "names", tool="count", **{"with": {"names": ["{{names}}", "Cy"]}})
    assert (await run(yabby, listed, counted))["state"]["count"] == "Ada + Bo + Cy"
