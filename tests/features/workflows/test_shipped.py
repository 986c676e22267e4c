"""The workflows that a new workspace has, and what a kill does to them."""

import itertools
import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.features.workflows.kit import (
    PASS,
    answer_by,
    asked,
    ending,
    fails,
    given,
    node,
    save,
    start,
    steps,
    wait,
)
from tests.harness import Yabby, calls, says, until, wait_for
from tests.real_model import on_real_model, use

pytestmark = pytest.mark.slow

FORKER = str(Path(__file__).with_name("forker.py"))
OUTLINE = {"title": "Tea", "slug": "tea", "chapters": ["leaf", "cup"]}


async def to_the_end(yabby, run):
    """Allow whatever it asks."""
    while (run := await wait(yabby, run))["status"] == "waiting":
        await yabby.answer()
    return run


def test_the_changelog_killed_before_its_review_makes_four_calls_and_saves_once(yabby, model):
    held = threading.Event()
    # The process is killed while it waits for the review, which it therefore never gets.
    model.will(says("Draft one"), lambda request: (held.wait(60), PASS)[1])
    process = yabby.spawn("workflow", "run", "changelog", "--input", "commits=fix: login")
    wait_for(lambda: len(model.requests) == 2)
    process.kill()
    process.wait()
    held.set()
    del model.requests[1]

    model.will(fails("Name the feature."), says("Draft two"), PASS)
    [run] = yabby.json("workflow", "history")
    found = json.loads(yabby.cli("workflow", "resume", run["id"], "--json", code=3).stdout)
    assert (found["status"], found["state"]["draft"]) == ("waiting", "Draft two")
    assert not (yabby.workspace / "drafts").exists()
    [card] = yabby.json("approvals")
    yabby.cli("approve", card["id"])
    assert ending(yabby.json("workflow", "resume", run["id"])) == ("completed", None)

    assert len(model.requests) == 4
    assert (yabby.workspace / "drafts/changelog.md").read_text() == "Draft two\n"
    trace = map(json.loads, yabby.cli("workflow", "export", run["id"]).stdout.splitlines())
    kinds = [entry["event"]["type"] for entry in trace]
    assert (kinds.count("model_replied"), kinds.count("tool_started")) == (4, 1)


def write_an_article(model):
    def write(request):
        return f"## {given(request)}" + (", revised" if "Issues:" in asked(request) else "")

    def review(request):
        return PASS if "revised" in asked(request) else fails("Thin.", redo=["texts[2]"])

    answer_by(
        model,
        {
            "Outline an article": json.dumps(OUTLINE),
            "Work out": lambda request: f"Why {given(request)} matters",
            "Write this chapter": write,
            "makes its argument": PASS,
            "read as one article": review,
        },
    )


@pytest.mark.timeout(600)
@pytest.mark.parametrize("command", ["run", "approve"])
async def test_the_article_ends_the_same_whichever_write_it_is_killed_after(
    yabby, model, tmp_path, command
):
    """The command that starts it, and the one that approves its outline, each get real kills."""
    write_an_article(model)
    words = ["workflow", "run", "article", "--input", "topic=tea"]
    run = json.loads(yabby.cli(*words, "--json", code=3).stdout)
    if command == "approve":
        words = ["approve", run["approvals"][0]["id"]]
        shutil.copytree(yabby.home.root, tmp_path / "waiting")
    whole, article = await to_the_end(yabby, run), "articles/tea.md"
    text, all_calls = (yabby.workspace / article).read_text(), len(model.requests)
    assert (text, all_calls) == ("# Tea\n\n## leaf\n\n## cup, revised\n", 11)

    forker = yabby.spawn(command=[sys.executable, "-P", FORKER], stdin=subprocess.PIPE)
    count = "select count(*) from events where type = ?"
    for fatal in itertools.count(1):
        if command == "approve":
            shutil.copytree(tmp_path / "waiting", tmp_path / str(fatal) / ".yabby")
        heir = Yabby(tmp_path / str(fatal), model)
        print(json.dumps([str(heir.home.root), str(fatal), *words]), file=forker.stdin, flush=True)
        if (code := int(forker.stdout.readline())) != -signal.SIGKILL:
            break
        # Under a key of its own, since a request of the dead process may still be on its way.
        key = f"heir-{fatal}-has-this-key"
        heir.configure(providers={"anthropic": {"api_key": key, "base_url": model.url}})
        db = (await heir.start(daemon=bool(fatal % 2))).db
        recorded, runs = db.value(count, "model_replied"), await heir.call("workflows.runs")
        if runs:
            if not fatal % 2 or not db.value("select count(*) from queue"):
                await heir.call("workflows.resume", id=runs[0]["id"])  # else the daemon does
            found = await to_the_end(heir, runs[0])
            assert found["status"] == "completed", fatal
            # A write that was cut off is made again only if the owner says so, and then says more.
            assert found["state"] | {"result": ""} == whole["state"] | {"result": ""}, fatal
            assert (heir.workspace / article).read_text() == text
            made = sum(key in str(request.headers) for request in model.requests)
            assert recorded + made == all_calls, fatal
            assert db.value(count, "tool_started") == db.value(count, "approval_requested")
        await heir.close()
    assert fatal > 10 and code == (3 if command == "run" else 0)


async def test_a_command_that_was_cut_off_is_not_started_again_unasked(yabby):
    file = yabby.workspace / "scratch/log"
    save(yabby, node("a", run="echo x >> scratch/log; sleep 60", retries=3))
    run = await start(yabby)
    await until(lambda: file.exists() and file.read_text())
    await yabby.restart()
    assert (await wait(yabby, run))["status"] == "waiting"
    assert "cut off" in yabby.approvals[0]["reason"]
    await yabby.answer(False)
    assert (await wait(yabby, run))["status"] == "blocked" and file.read_text() == "x\n"


async def test_a_run_cut_off_long_ago_is_offered_and_then_repeats_nothing(yabby, model):
    yabby.set_clock("2027-03-01T12:00Z")
    model.will(says("A"), calls("Glob", pattern="*.md"), says("late", delay=600))
    save(yabby, node("a"), node("b", "a", tools=["Glob"]))
    run = await start(yabby)
    await until(lambda: len(model.requests) == 3)
    yabby.skew = 7200
    await yabby.restart()
    assert ending(await wait(yabby, run)) == ("blocked", "interrupted")
    [told] = yabby.runtime.db.rows("select text from inbox")
    assert f'--session {run["session"]} "go on"' in told["text"]
    assert (await yabby.say("go on", run["session"])).text == "Done."
    assert len(model.requests) == 4 and model.results


async def test_the_article_is_rewritten_at_most_twice(yabby, model):
    write_an_article(model)
    usual = model.otherwise
    model.otherwise = lambda r: fails("No.") if "as one article" in asked(r) else usual(r)
    found = await to_the_end(yabby, await start(yabby, "article"))
    assert ending(found) == ("blocked", "verifier_failed")
    assert (await steps(yabby, found)).count("write[1]") == 3
    assert not (yabby.workspace / "articles").exists()


async def test_research_merges_three_branches_once_they_are_verified(yabby, model):
    verdicts = iter([fails("No source.", redo=["findings[3]"]), PASS])
    rules = {
        "Split this": '["a", "b", "c"]',
        "Research this": lambda request: f"about {given(request)}",
        "Rubric": lambda request: next(verdicts),
        "Answer the question": "The report.",
    }
    answer_by(model, rules)
    found = await wait(yabby, await start(yabby, "research", question="Why?"))
    assert found["text"] == "The report."
    assert (await steps(yabby, found))[4:] == ["verify", "research[3]", "verify", "merge"]
    assert given(model.last, r"findings\[2\]") == "about b"


async def test_a_trip_gets_two_rounds_of_critique_and_keeps_what_is_still_open(yabby, model):
    rules = {"Find what": "Facts", "Rubric": fails("Day two is full."), "Plan the trip": "The plan"}
    answer_by(model, rules)
    found = await wait(yabby, await start(yabby, "trip", request="Oslo"))
    assert found["text"] == "The plan\n\nDay two is full."
    assert await steps(yabby, found) == ["research", *["plan", "critique"] * 2, "present"]
    assert len({request.system for request in model.requests}) == 3  # each agent has its own


@on_real_model
async def test_the_changelog_runs_on_a_real_model(yabby, real_model):
    use(yabby, real_model)
    found = await to_the_end(yabby, await start(yabby, "changelog", commits="Add a dark mode."))
    assert found["reason"] != "node_failed", found
    assert "dark" in found["state"]["draft"].lower()
    # So small a model may judge either way; what is saved must follow from its verdict.
    passed, file = found["state"]["verdict"]["passed"], yabby.workspace / "drafts/changelog.md"
    assert ending(found) == (("completed", None) if passed else ("blocked", "verifier_failed"))
    assert file.exists() == passed
