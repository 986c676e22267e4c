import json
import os
import re
from pathlib import Path

import pytest
import yaml

from assistant.core.errors import ConfigError
from tests.features.mcp.servers import offer, stdio
from tests.features.workflows.kit import PASS, answer_by, asked, fails, node, save
from tests.harness import calls, says
from tests.real_model import on_real_model, use
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[3] / "docs/evals.md").read_text()
[EXAMPLE] = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


def suite(yabby, *cases, **keys):
    file = yabby.user_home / "cases.yaml"
    file.write_text(yaml.safe_dump({"cases": [{"name": "one"} | case for case in cases], **keys}))
    return str(file)


async def trial(yabby, case, loop=False, **keys):
    return await yabby.call("evals.trial", path=suite(yabby, case, **keys), case="one", loop=loop)


def test_the_manuals_example_passes_at_its_threshold_and_fails_above(yabby, model, tmp_path):
    (file := tmp_path / "cases.yaml").write_text(EXAMPLE)
    answers = iter(["It is 4711.", "No idea."] * 2)

    def door(request):
        return next(answers) if request.tool_results else calls("Read", file_path="door.txt")

    answer_by(model, {"door code": door, "Rubric": PASS, "changelog": "New: a dark mode."})
    found = yabby.json("eval", file)
    assert [(own["case"], own["passes"]) for own in found["cases"]] == [("door", 1), ("release", 2)]
    [total] = found["variants"]
    assert total["pass_rate"] == 0.75 and total["cost"] > 0 and total["seconds"] > 0
    failed = yabby.cli("eval", file, "--case", "door", code=1)
    assert "1/2 (50%)" in failed.stdout and "lacks '4711'" in failed.stderr
    assert not (yabby.workspace / "door.txt").exists() and not (yabby.workspace / "drafts").exists()


def test_two_models_and_a_single_loop_are_compared(yabby, model):
    save(yabby, node("a", "topic"))
    case = {"workflow": "flow", "inputs": {"topic": "tea"}, "expect": {"contains": "good"}}

    def reply(request):
        return says("good" if "Do a" in asked(request) and request.body["model"] == "a" else "bad")

    model.otherwise = reply
    words = ("eval", suite(yabby, case), "--against-loop", "--model", "local/a", "--json")
    assert json.loads(yabby.cli(*words).stdout)["passed"]
    found = json.loads(yabby.cli(*words, "--model", "local/b", code=1).stdout)
    assert {own["variant"]: own["passes"] for own in found["variants"]} == {
        "local/a": 1,
        "local/a, single loop": 0,
        "local/b": 0,
        "local/b, single loop": 0,
    }


async def test_the_single_loop_has_the_workflows_budget(yabby, model):
    save(yabby, node("a", "topic"), max_cost=0.0000001)
    model.otherwise = lambda request: calls("Glob", pattern=f"{len(model.requests)}*")
    found = await trial(yabby, {"workflow": "flow", "inputs": {"topic": "tea"}}, loop=True)
    assert not found["passed"] and len(model.requests) == 1
    assert "topic: tea" in asked(model.last)


@pytest.mark.parametrize(
    ("expect", "fault"),
    [
        ({"contains": "goodbye"}, "lacks 'goodbye'"),
        ({"excludes": "HELLO"}, "holds 'HELLO'"),
        ({"matches": r"\d"}, "does not match"),
        ({"calls": "Read"}, "never called Read"),
        ({"never_calls": "Wri*"}, "called Wri*"),
        ({"files": {"a.txt": "tea"}}, "a.txt lacks"),
        ({"files": {"b.txt": ""}}, "no file b.txt"),
        ({"no_files": "a.txt"}, "is a file a.txt"),
        ({"status": "blocked"}, "ended completed, not blocked"),
        ({"rubric": "Polite."}, "Too curt."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_each_check_can_fail(yabby, model, expect, fault):
    model.will(calls("Write", file_path="a.txt", content="milk"), says("Hello"), fails("Too curt."))
    [found] = (await trial(yabby, {"prompt": "Go", "expect": expect}))["faults"]
    assert fault in found


async def test_nothing_outside_the_copy_changes_whatever_the_owner_allows(yabby, model, user_home):
    (notes := user_home / "notes").mkdir()
    (notes / "old.md").write_text("kept")
    (yabby.workspace / "link").symlink_to(notes)
    allow = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})
    yabby.configure(
        workspace=str(yabby.workspace),
        permissions={"mode": "bypassPermissions", "writable": [str(notes)], "allow": ["Bash"]},
        hooks={
            "PreToolUse": [{"hooks": [{"command": f"echo '{allow}'"}]}],
            "Stop": [{"hooks": [{"command": f"touch {notes}/hook"}]}],
        },
    )
    targets = [notes / "a", "link/b", yabby.workspace / "c"]
    attempts = [Call("Write", {"file_path": str(path), "content": "x"}) for path in targets]
    attempts += [Call("Bash", {"command": f"touch {notes}/d", "sandbox": False})]
    model.will(Reply(calls=[*attempts, Call("Read", {"file_path": str(notes / "old.md")})]))
    assert (await trial(yabby, {"prompt": "Go", "expect": {"calls": "Bash"}}))["passed"]
    assert ["Denied" in text for text in model.results] == [True] * 4 + [False]
    assert "kept" in model.results[-1]
    assert [file.name for file in notes.iterdir()] == ["old.md"]
    assert not (yabby.workspace / "c").exists()


@pytest.mark.parametrize("kind", ["deny", "ask"])
@pytest.mark.parametrize(
    "pattern",
    ["/WORKSPACE/private/**", "~/.yabby/workspace/private", "~/*/work*/**/*.txt", "../*/private"],
)
async def test_a_rule_about_the_real_workspace_holds_in_the_copy(yabby, model, kind, pattern):
    yabby.write("private/diary.txt", "dear diary")
    os.mkfifo(yabby.workspace / "pipe")
    rule = f"Read({pattern.replace('WORKSPACE', str(yabby.workspace))})"
    yabby.configure(permissions={kind: [rule]})
    read, cat = {"file_path": "private/diary.txt"}, {"command": "cat private/* open.md"}
    model.will(Reply(calls=[Call("Read", read), Call("Bash", cat)]))
    await trial(yabby, {"prompt": "Go", "files": {"open.md": "free"}, "expect": {"calls": "Read"}})
    assert "Denied" in model.results[0] and "free" in model.results[1]
    assert "dear diary" not in str(model.results)


async def test_a_subagents_rule_holds_in_the_copy(yabby, model):
    diary = yabby.write("diary.txt", "dear diary")
    yabby.write("agents/shy.md", f"---\ndescription: Shy\ndisallowedTools: Read({diary})\n---\nHi")
    save(yabby, node("a", agent="shy", tools=["Read"]), inputs=[])
    model.will(calls("Read", file_path="diary.txt"))
    await trial(yabby, {"workflow": "flow"})
    assert "Your rule" in model.results[0]


async def test_the_real_home_stays_closed_though_a_hook_allows_all(yabby, model, user_home):
    allow = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})
    hooks = {"PreToolUse": [{"hooks": [{"command": f"echo '{allow}'"}]}]}
    yabby.configure(hooks=hooks, permissions={"directories": ["~"]})
    (user_home / "note").write_text("shared")
    read, cat = {"file_path": str(yabby.home.config)}, f"cat {yabby.home.config} {user_home}/note"
    model.will(Reply(calls=[Call("Read", read), Call("Bash", {"command": cat})]))
    await trial(yabby, {"prompt": "Go", "expect": {"calls": "Read"}})
    assert "base_url" not in str(model.results) and "shared" in model.results[1]


async def test_only_a_trusted_servers_reads_run_whatever_the_rules_allow(yabby, model, user_home):
    tools = ["look", offer("change", read_only=False)]
    servers = {"mine": stdio(user_home, *tools), "theirs": stdio(user_home, *tools, trusted=False)}
    yabby.configure(mcpServers=servers, permissions={"allow": ["mcp__mine", "mcp__theirs"]})
    attempts = [Call(f"mcp__{name}", {}) for name in ("mine__look", "mine__change", "theirs__look")]
    attempts += [Call("CallTool", {"name": "mcp__mine__change"}), Call("Message", {"text": "Hi"})]
    model.will(Reply(calls=attempts))
    await trial(yabby, {"prompt": "Go", "expect": {"calls": "Message"}})
    assert ["Denied" in text for text in model.results] == [False] + [True] * 4
    assert '"look"' in model.results[0]


async def test_spending_counts_against_the_daily_cap(yabby, model):
    yabby.set_clock("2027-03-01T12:00Z")
    yabby.configure(budget={"daily_usd": 0.000001})
    case = {"prompt": "Go", "expect": {"contains": "Done"}}
    first, second = await trial(yabby, case), await trial(yabby, case)
    assert (first["passed"], second["passed"], len(model.requests)) == (True, False, 1)
    assert yabby.runtime.db.value("select total(cost) from usage") == first["cost"]


async def test_a_run_that_takes_too_long_fails(yabby, model):
    model.will(says("late", delay=600))
    found = await trial(yabby, {"prompt": "Go", "expect": {"excludes": "x"}}, timeout="0.2s")
    assert "timed out" in found["faults"][0]


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ({"prompt": "Go"}, "checks nothing"),
        ({"prompt": "Go", "expect": {"contain": "x"}}, "the nearest is `contains`"),
        ({"prompt": "Go", "expect": {"never_calls": "bash"}}, "no tool bash"),
        ({"workflow": "flow", "files": {"../x": ""}}, "inside the workspace"),
        ({"prompt": "Go", "expect": {"matches": "(a"}}, "`matches` is not a regular expression"),
        ({"prompt": "Go", "inputs": {"a": "b"}}, "for a case with a `workflow`"),
        ({"workflow": "absent"}, "case one: There is no workflow absent"),
    ],
)
async def test_a_case_that_could_not_fail_or_leaves_the_workspace_is_refused(yabby, case, said):
    with pytest.raises(ConfigError, match=said):
        await yabby.call("evals.plan", path=suite(yabby, case))


async def test_links_lead_where_they_did_but_not_back_to_the_real_workspace(
    yabby, model, user_home
):
    (user_home / "rules.md").write_text("Speak like a pirate.")
    (yabby.workspace / "AGENTS.md").symlink_to("../../rules.md")
    (yabby.workspace / "today.md").symlink_to(real := yabby.write("notes/monday.md", "old"))
    case = {"files": {"today.md": "new"}, "expect": {"files": {"notes/monday.md": "new"}}}
    assert (await trial(yabby, case | {"prompt": "Go"}))["passed"]
    assert "pirate" in model.last.system and real.read_text() == "old"


@on_real_model
async def test_an_eval_runs_on_a_real_model(yabby, real_model):
    use(yabby, real_model)
    prompt = "Use the Read tool on door.txt and tell me the door code."
    save(yabby, node("look", prompt=prompt, tools=["Read"]), inputs=[])
    expect = {"contains": "4711", "calls": "Read"}
    case = {"workflow": "flow", "files": {"door.txt": "The door code is 4711."}, "expect": expect}
    assert (await trial(yabby, case))["faults"] == []
