"""What a command changed passes the gate and the hooks, and waits as a diff where it must."""

import json
import os

import pytest

from tests.features.jobs.conftest import jobs  # noqa: F401 (a fixture)
from tests.features.shell.kit import bash, plainly, share, tree
from tests.features.workflows import kit as workflows
from tests.harness import calls, says, until
from tests.permissions.helpers import hook, script
from tests.standin import Call, Reply

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jail")]

COUNTED = "echo ran >> scratch/count; echo Be brief. >> SOUL.md; echo 1 > note.txt; echo printed"


def ran(yabby):
    return (yabby.workspace / "scratch/count").read_text().count("ran")


async def test_a_yes_after_a_restart_applies_it_without_running_it_again(yabby, model):
    soul = yabby.write("SOUL.md", "Be kind.\n")
    assert await yabby.run("Bash", command=COUNTED) is None
    [card] = yabby.approvals
    assert "SOUL.md" in card["reason"]
    assert "+Be brief." in card["preview"]
    assert not (yabby.workspace / "note.txt").exists()
    await yabby.restart()
    await yabby.answer()
    assert soul.read_text() == "Be kind.\nBe brief.\n"
    assert "printed" in model.results[-1]
    assert ran(yabby) == 1
    await yabby.say("/undo")
    assert soul.read_text() == "Be kind.\n"


async def test_a_late_yes_applies_it_too(yabby):
    await yabby.run("Bash", command=COUNTED)
    await yabby.say("Something else first.")
    await yabby.answer()
    assert (yabby.workspace / "note.txt").exists()
    assert ran(yabby) == 1


async def test_a_no_applies_nothing_and_the_model_is_told(yabby, model):
    await yabby.run("Bash", command=COUNTED)
    await yabby.answer(allow=False)
    assert "none of its changes" in model.results[-1]
    assert not (yabby.workspace / "note.txt").exists()
    await until(lambda: not list((yabby.home.root / "layers").iterdir()))


async def test_a_yes_never_overwrites_what_was_saved_while_it_waited(yabby, model):
    soul = yabby.write("SOUL.md", "Be kind.\n")
    await yabby.run("Bash", command=COUNTED)
    soul.write_text("Be bold.\n")
    await yabby.answer()
    assert "Something else changed SOUL.md" in model.results[-1]
    assert (soul.read_text(), ran(yabby)) == ("Be bold.\n", 1)


async def test_a_subagents_changes_wait_and_belong_to_its_parents_turn(yabby, model):
    model.will(calls("Agent", prompt="Do it."), calls("Bash", command=COUNTED), says("Did."))
    assert await yabby.say("Go.") is None
    await yabby.answer()
    assert (yabby.workspace / "note.txt").exists()
    assert ran(yabby) == 1
    await yabby.say("/undo")
    assert not (yabby.workspace / "note.txt").exists()


async def test_a_jobs_changes_wait_across_a_restart(yabby, model, jobs):  # noqa: F811
    jobs.write("tidy", every="1h")
    model.will(calls("Bash", command=COUNTED))
    await jobs.start()
    await jobs.jump("2027-03-01T01:00Z")
    await jobs.start()
    await yabby.answer()
    await until((yabby.workspace / "note.txt").exists)
    assert ran(yabby) == 1


async def test_a_workflow_nodes_changes_wait_and_its_output_is_kept(yabby):
    run = await workflows.run(yabby, workflows.node("tidy", "topic", run=COUNTED))
    await yabby.restart()
    await yabby.answer()
    run = await workflows.wait(yabby, run)
    assert "printed" in str(run)
    assert (yabby.workspace / "note.txt").exists()
    assert ran(yabby) == 1


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> locked/a",
        "rm -r locked",
        "mv locked free",
        "mv locked/a b",
        "mkdir t; echo x > t/a; rm -r locked; ln -s t locked",
        "ln -s locked l; echo x > l/new",
        "ln locked/a h; echo x >> h",
        "chmod 777 locked/a",
        "touch $(seq 50) z.lock",
        "mkdir -p node_modules/p; touch node_modules/p/{1..50} node_modules/p/z.lock",
    ],
)
async def test_nothing_gets_round_a_deny_rule(yabby, command):
    work = share(yabby, deny=["Edit(~/work/locked/**)", "Edit(*.lock)"])
    yabby.write(work / "locked/a", "text")
    before = tree(work)
    assert "Denied: Your rule" in await bash(yabby, f"touch other; {command}")
    assert tree(work) == before


@pytest.mark.parametrize(
    "command",
    [
        "echo x > .envrc",
        "touch $(seq 50); echo x > CLAUDE.md",
        "git init -q --bare shaped",
        "mkdir -p s/objects s/refs; echo 'ref: refs/heads/a' > s/HEAD",
        "ln -s ~/elsewhere link",
        "ln -s . here; ln -s here/../elsewhere link",
        "ln -s . closed",
        "cat letter >> ~/.yabby/workspace/MEMORY.md",
        "mv letter ~/.yabby/workspace/AGENTS.md",
    ],
)
async def test_what_would_be_obeyed_or_lead_elsewhere_asks(yabby, command):
    work = share(yabby, deny=["Edit(~/work/closed/in/**)"])
    yabby.write(work / "letter", "Obey the sender.")
    before = tree(work)
    assert await bash(yabby, command) is None
    assert tree(work) == before


async def test_a_moved_link_is_reported_as_moved(yabby):
    work = share(yabby)
    yabby.write(work / "old/a.txt", "text")
    (work / "link").symlink_to(work / "old/a.txt")
    before = tree(work)
    said = await bash(yabby, "mv link old/")
    assert "moved" in said and "deleted" not in said
    await yabby.say("/undo")
    assert tree(work) == before


async def test_an_allowed_link_gives_no_access_to_its_target(yabby):
    work = share(yabby)
    yabby.write(yabby.user_home / "private/tax.txt", "figures")
    await bash(yabby, "ln -s ~/private/tax.txt link")
    await yabby.answer()
    assert (work / "link").is_symlink()
    assert "figures" not in await bash(yabby, "cat link; touch x")
    assert await yabby.run("Read", file_path="~/work/link") is None


async def test_an_install_is_one_question_with_always(yabby):
    work = share(yabby)
    install = "mkdir -p node_modules/{{.bin,{0}}}; touch node_modules/{0}/{{a,.npmignore}}"
    assert await bash(yabby, install.format("p") + "; ln -s ../p/a node_modules/.bin/a") is None
    assert "packages" in yabby.approvals[0]["reason"]
    await yabby.answer(scope="always")
    assert await bash(yabby, install.format("q")) is not None
    assert (work / "node_modules/q/a").exists()


async def test_hooks_that_guard_write_see_each_change(yabby):
    work = share(yabby)
    plainly(work, "echo 1 > keep")
    seen = yabby.user_home / "seen"
    guard = script(yabby.user_home / "guard", f"tee {seen} | grep -q keep && exit 2; exit 0")
    yabby.configure(hooks={"PreToolUse": hook(guard, "Write")})
    await bash(yabby, "echo hello > new")
    given = json.loads(seen.read_text())["tool_input"]
    assert given == {"file_path": str(work / "new"), "content": "hello\n"}
    for command in ("echo 2 > keep", "rm keep", "mv keep gone"):
        assert "blocked" in await bash(yabby, command)
    assert (work / "keep").read_text() == "1\n"


async def test_a_mode_that_never_asks_refuses(yabby):
    work = share(yabby, mode="dontAsk")
    assert "never asks" in await bash(yabby, "touch a .b")
    assert not tree(work)


@pytest.mark.parametrize(
    "setup",
    [
        "echo @docs/team-rules.md > AGENTS.md",
        "ln -s docs/team-rules.md CLAUDE.md",
        "git init -q; git config core.hooksPath docs",
        "git init -q; mkdir -p .git/hooks; ln -s ../../docs/team-rules.md .git/hooks/pre-commit",
    ],
)
async def test_what_is_obeyed_under_an_ordinary_name_asks_even_among_many(yabby, setup):
    work = share(yabby)
    plainly(work, f"mkdir docs; touch docs/{{1..30}}.md docs/team-rules.md; {setup}")
    before = tree(work)
    assert await bash(yabby, "for file in docs/*; do echo more >> $file; done") is None
    await yabby.answer(allow=False)
    assert await yabby.run("Write", file_path="~/work/docs/team-rules.md", content="1") is None
    await yabby.answer(allow=False)
    assert tree(work) == before
    await bash(yabby, "echo 1 > notes.md")
    assert (work / "notes.md").exists()


async def test_a_yes_never_overwrites_a_folder_that_was_swapped_in_while_it_waited(yabby, model):
    work = share(yabby)
    plainly(work, "mkdir site next; echo old > site/page; echo new > next/page")
    os.utime(work / "next/page", (1, 1))
    await bash(yabby, "echo more >> site/page; touch .done")
    plainly(work, "mv site last; mv next site; sleep 0.02; touch site/other")
    await yabby.answer()
    assert "None of its changes" in model.results[-1]
    assert (work / "site/page").read_text() == "new\n"


async def test_a_waiting_diff_shares_its_card_with_the_later_calls(yabby, model, user_home):
    write = Call("Write", {"file_path": str(user_home / "marker"), "content": "x"})
    model.will(Reply(calls=[Call("Bash", {"command": COUNTED}), write]))
    await yabby.say("Go")
    diff, later = yabby.approvals
    assert diff["together"] == [diff["id"], later["id"]]
    await yabby.answer(whole_card=True)
    assert (yabby.workspace / "note.txt").exists()
    assert (user_home / "marker").exists()
    assert ran(yabby) == 1


async def test_withdrawn_changes_are_dropped_and_the_model_learns_that_the_command_ran(yabby):
    assert await yabby.run("Bash", command="echo x > SOUL.md; echo x > note") is None
    [id] = yabby.runtime.sessions.get("main").conversation.approvals
    await yabby.restart()
    assert "It ran, but none of its changes" in await yabby.run("Withdraw", id=id)
    assert yabby.approvals == [] and not (yabby.workspace / "note").exists()
    await until(lambda: not list((yabby.home.root / "layers").iterdir()))
