import pytest

from tests.features.workflows.kit import ending, node, run, save, start

pytestmark = pytest.mark.slow

CHECK = node("check", "a", rubric="Good.")
FAULTS = [
    ("cycle_detected", "a -> b", [node("a", "b"), node("b", "a")]),
    ("cycle_detected", "a -> a", [node("a", "a")]),
    ("shared_write_conflict", "Node b", [node("a", writes="x"), node("b", writes="x")]),
    ("shared_write_conflict", "Node a", [node("a", writes="topic")]),
    ("missing_input", "Node a", [node("a", "nothing")]),
    ("missing_input", "Node a", [node("a", when="nothing.passed")]),
    ("missing_input", "Node b", [node("a"), node("b", template="{{a}}")]),
    ("duplicate_node", "Node a", [node("a"), node("a", writes="b")]),
    ("unknown_tool", "Node a", [node("a", tools=["Raed"])]),
    ("unknown_tool", "Node a", [node("a", tools=["mcp__absent__time"])]),
    ("unknown_agent", "Node a", [node("a", agent="nobody")]),
    ("not_found", "Node a", [node("a", workflow="absent")]),
    ("cycle_detected", "flow -> flow", [node("a", "topic", workflow="flow")]),
    ("verifier_bypassed", "Node merge", [node("a"), CHECK, node("merge", "a")]),
    ("verifier_bypassed", "Node merge", [node("a"), CHECK, node("merge", "a", optional="check")]),
    ("bad_retry", "Node check", [node("a"), node("b"), CHECK | {"on_fail": {"retry": "b"}}]),
    ("bad_node", "needs `rubric` or `run`", [node("a"), {"id": "b", "kind": "verifier"}]),
    ("bad_node", "`model` does nothing", [node("a", run="true", model="local/any")]),
    ("bad_node", "condition", [node("a", when="topic > 3")]),
    ("bad_node", "as a list", [node("a", when="topic == tea or milk")]),
    ("bad_node", "`check.passed`", [node("a"), CHECK, node("b", "a", requires="check")]),
    ("bad_node", "`check.passed`", [node("a"), CHECK, node("b", "a", when="not check.pased")]),
    ("bad_node", "jq -r .topic", [node("a", "topic", run="echo {{topic}}")]),
    ("missing_input", "`topic`", [node("a", prompt="Write about {{topic}}.")]),
    ("bad_node", "only KEY or", [node("a", "topic", template="{{ topic | upper }}")]),
    ("bad_retry", "no node has that id", [node("a"), CHECK | {"on_fail": {"retry": "A"}}]),
    ("bad_node", "JSON schema", [node("a", schema={"type": "lsit"})]),
    ("bad_node", "use `run`", [node("a", tool="Bash")]),
    ("bad_file", "the nearest is `requires`", [node("a", reqires="topic")]),
]


@pytest.mark.parametrize(("reason", "said", "nodes"), FAULTS, ids=[case[0] for case in FAULTS])
async def test_a_faulty_workflow_is_refused_before_anything_runs(yabby, model, reason, said, nodes):
    found = await run(yabby, *nodes)
    assert ending(found) == ("invalid", reason)
    assert said in found["detail"]
    assert not model.requests
    assert await yabby.call("workflows.runs") == []


async def test_a_run_needs_the_workflows_inputs(yabby):
    save(yabby, node("a", "topic"))
    assert ending(await start(yabby, subject="tea")) == ("invalid", "missing_input")


async def test_an_input_that_a_verifier_has_only_for_context_may_go_elsewhere(yabby):
    check = node("check", "plan a", rubric="Good.")
    save(yabby, node("plan"), node("a", "plan"), check, node("aside", "plan"))
    assert (await yabby.call("workflows.check", source="flow"))["status"] == "valid"


async def test_a_file_saved_on_windows_reads_the_same(yabby):
    text = save(yabby, node("a", "topic"), node("b", "a")).read_text()
    yabby.write("workflows/Other.YML", "\ufeff" + text.replace("\n", "\r\n"))
    plain, other = [await yabby.call("workflows.check", source=name) for name in ("flow", "other")]
    assert other["nodes"] == plain["nodes"] != []
