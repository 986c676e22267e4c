"""`yabby workflow`, with the examples of the manual."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.features.workflows.kit import PASS, ending, fails, node, save, start, wait
from tests.harness import says, wait_for

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[3] / "docs/workflows.md").read_text()
CHANGELOG, TRIAGE = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def example(tmp_path):
    (file := tmp_path / "release.yaml").write_text(CHANGELOG)
    return file


def run(yabby, source, code, *more):
    words = ("workflow", "run", source, "--input", "commits=a=b", "--json", *more)
    done = yabby.cli(*words, code=code)
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("daemon", [False, True], ids=["alone", "with a daemon"])
def test_the_first_example_waits_and_an_answer_carries_it_on(yabby, model, example, daemon):
    if daemon:
        yabby.start_daemon()
    model.will(says("First line\nSecond line"), PASS)
    found, progress = run(yabby, example, 3, "--stream")
    assert (*ending(found), found["state"]["commits"]) == ("waiting", None, "a=b")
    assert "write | First line\n" in progress and "* review: passed" in progress
    [card] = yabby.json("approvals")
    assert yabby.cli("approve", card["id"]).stdout == "First line\nSecond line\n"
    last = yabby.json("workflow", "history", found["id"])[-1]
    assert last["state"]["result"] == "First line\nSecond line"
    assert last["state"]["approval"] == {"passed": True, "comment": ""}


def test_a_no_blocks_the_run_and_a_fork_asks_again(yabby, model, example):
    model.will(says("Draft"), PASS)
    found, _ = run(yabby, example, 3)
    denied = yabby.cli("deny", found["approvals"][0]["id"], "--message", "Not yet.", code=1)
    assert "rejected" in denied.stderr and "Not yet." in denied.stderr
    assert "blocked (rejected)" in yabby.cli("workflow", "history", found["id"]).stdout
    assert "Publish this?" in yabby.cli("workflow", "fork", found["id"], code=3).stderr
    assert len(model.requests) == 2


def test_blocked_and_invalid_runs_have_their_exit_codes(yabby, model, example):
    model.will(*[says("Draft"), fails("No.")] * 3)
    found, _ = run(yabby, example, 1)
    assert ending(found) == ("blocked", "verifier_failed")
    assert f"fork {found['id']}" in yabby.cli("workflow", "resume", found["id"], code=1).stderr
    found, _ = run(yabby, save(yabby, node("a", "b"), node("b", "a")), 2)
    assert (*ending(found), found["state"]) == ("invalid", "cycle_detected", {})


def test_graph_draws_what_the_manual_shows(yabby, example):
    assert f"```\n{yabby.cli('workflow', 'graph', example).stdout}```" in MANUAL
    chart = yabby.cli("workflow", "graph", example, "--mermaid").stdout
    assert chart.startswith("flowchart TD\n") and chart.count("-->") == 5


async def test_the_second_example_branches_item_by_item(yabby, model):
    yabby.write("workflows/triage.yaml", TRIAGE)
    reports = [{"kind": "bug", "text": "It crashes."}, {"kind": "wish", "text": "Add colours."}]
    model.will(says(json.dumps(reports)), says("Open it twice."))
    found = await wait(yabby, await start(yabby, "triage", mail="It crashes. Add colours."))
    assert found["text"] == "Wish: Add colours.\n\nOpen it twice."


def test_at_a_terminal_the_question_is_asked_there(yabby, model, example):
    model.will(says("Draft"), PASS)
    ours, theirs = os.openpty()
    words = ("workflow", "run", example, "--input", "commits=x")
    process, shown = yabby.spawn(*words, stdin=theirs, stderr=theirs), b""
    os.close(theirs)
    while b"[y]" not in shown:
        shown += os.read(ours, 4096)
    os.write(ours, b"y\n")
    assert (process.communicate(timeout=60)[0], process.returncode) == ("Draft\n", 0)
    os.close(ours)


@pytest.mark.parametrize("daemon", [False, True], ids=["alone", "with a daemon"])
def test_ctrl_c_cancels_the_run_and_resume_repeats_no_finished_node(yabby, model, daemon):
    if daemon:
        yabby.start_daemon()
    save(yabby, node("a"), node("b", "a"), inputs=[])
    assert yabby.json("workflow", "history", "flow") == []
    model.will(says("A"), says("late", delay=600))
    process = yabby.spawn("workflow", "run", "flow")
    wait_for(lambda: len(model.requests) == 2)
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=60)[1]
    [run] = yabby.json("workflow", "history", "flow")
    assert process.returncode and f"resume {run['id']}" in said and "Traceback" not in said
    assert ending(run) == ("blocked", "cancelled")
    assert yabby.json("workflow", "resume", run["id"])["state"] == {"a": "A", "b": "Done."}
    assert len(model.requests) == 3


def test_a_run_that_ends_at_once_still_shows_each_token_and_step_once(yabby):
    save(yabby, node("a"), name="inner", inputs=[])
    save(yabby, node("a", workflow="inner"), inputs=[])
    yabby.start_daemon()
    for _ in range(3):
        progress = yabby.cli("workflow", "run", "flow", "--stream").stderr
        assert progress.splitlines()[:-1] == ["  a | Done.", "* a: done"]
