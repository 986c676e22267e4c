"""Any sound graph, in any order of finishing and with any verdicts, keeps the guarantees."""

import msgspec
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from assistant.features.workflows.checks import check
from assistant.features.workflows.progress import RunProgress, StepOutcome
from assistant.features.workflows.spec import InvalidWorkflow, Spec, reachable
from tests.features.workflows.kit import node

INPUTS = {"list": ["a", "b"]}


@st.composite
def graphs(draw):
    nodes = []
    for n in range(draw(st.integers(2, 7))):
        reads = (
            draw(st.lists(st.sampled_from([own["id"] for own in nodes]), unique=True)) if n else []
        )
        keys = {"for_each": "list"} if draw(st.booleans()) else {}
        if reads and draw(st.booleans()):
            rule = {"retry": [draw(st.sampled_from(reads))], "max_rounds": draw(st.integers(1, 3))}
            keys |= {"rubric": "Good.", "on_fail": rule}
        nodes.append(node(f"n{n}", " ".join(reads), **keys))
    try:
        return check("any", msgspec.convert({"graph": {"inputs": ["list"]}, "nodes": nodes}, Spec))
    except InvalidWorkflow as error:
        assume(error.reason != "verifier_bypassed")
        raise


@settings(max_examples=300)
@given(graphs(), st.randoms(use_true_random=False))
def test_a_run_ends_and_no_result_rests_on_stale_or_failed_work(graph, random):
    progress, steps, seen = RunProgress(graph, INPUTS), [], {}
    due = set(progress.due())
    while due and not progress.stop:
        assert due == set(progress.due()) and len(steps) < 5000
        due.remove(unit := random.choice(sorted(due, key=str)))
        seen[unit] = view = progress.view(unit)
        assert set(graph.nodes[unit.node].needs) <= set(view)
        step = StepOutcome(*unit, "done", {unit.node: len(steps)})
        if graph.nodes[unit.node].gives_verdict:
            step.verdict = {"passed": random.random() < 0.6, "issues": [len(steps)]}
            step.writes = {unit.node: step.verdict}
        steps.append(step)
        following = set(progress.apply(step))
        due = following if step.is_setback else due | following

    assert RunProgress(graph, INPUTS, steps).state() == progress.state()
    if progress.stop:
        assert progress.stop.reason == "verifier_failed"
        assert not progress.finished & reachable([progress.stop.node], graph.after)
        return
    assert progress.finished == set(graph.nodes)
    for unit, view in seen.items():
        assert view == progress.view(unit)
        if graph.nodes[unit.node].gives_verdict:
            assert progress.results[unit.node][unit.item][unit.node]["passed"]
