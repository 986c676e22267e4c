"""Claude Code's commands and plugins, and zipped skills."""

import json
import os
import zipfile

import pytest

from assistant.core.errors import UsageError
from assistant.features.skills import install
from tests.features.skills.test_skills import listed, skill

REVIEWER = "---\nname: reviewer\ndescription: Reviews\n---\nRead ${CLAUDE_PLUGIN_ROOT}/style.md."


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return str(path)


def folder_of(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


async def test_a_command_is_a_slash_command(yabby, model):
    yabby.write(".claude/commands/standup.md", "Write the standup for $ARGUMENTS.")
    yabby.write(".claude/commands/git/tidy.md", skill("Tidies", "Prune $0.", "allowed-tools: Bash"))
    await yabby.say("/standup Monday")
    assert b"Write the standup for Monday." in model.last.raw
    for typed, branch in [("/tidy", "old"), ("/git:tidy", "older")]:
        await yabby.say(f"{typed} {branch}")
        assert f"Prune {branch}.".encode() in model.last.raw
    assert (await listed(yabby))["tidy"]["ignored"] == ["allowed-tools"]


async def test_a_skill_comes_before_a_command_and_the_owners_folder_can_be_added(yabby, user_home):
    folder_of(user_home / ".claude/commands", {"tides.md": "The command", "plan.md": "Plan it"})
    yabby.configure(skills={"directories": ["~/.claude/commands"]})
    yabby.write("skills/tides/SKILL.md", skill(body="The skill"))
    assert "The skill" in await yabby.run("Skill", skill="tides")
    assert "Plan it" in await yabby.run("Skill", skill="plan")


async def test_a_plugin_works_but_for_what_would_start_a_program(yabby, model, user_home):
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "kit", "commands": "./more/ship.md"}),
        "skills/tides/SKILL.md": skill(),
        "commands/lint.md": "Run ${CLAUDE_PLUGIN_ROOT}/lint.sh",
        "more/ship.md": "Ship it.",
        "agents/reviewer.md": REVIEWER,
        "agents/far.md": "---\ndescription: Far\na2a: https://far.test\n---",
        "hooks/hooks.json": "{}",
        ".mcp.json": "{}",
    }
    market = folder_of(user_home / "market", {f"plugins/kit/{k}": v for k, v in files.items()})
    [report] = await yabby.call("skills.install", source=market)
    assert (report["name"], report["ignored"]) == ("kit", ["hooks", "mcpServers"])
    root = yabby.workspace / "skills/kit"
    rows = await listed(yabby)
    assert {name for name in rows if rows[name]["available"]} >= {"tides", "lint", "ship"}
    assert "hooks and mcpServers are not used" in rows["kit:plugin"]["reason"]
    agents = {row["name"]: row["available"] for row in await yabby.call("skills.agents")}
    assert (agents["reviewer"], agents["far"]) == (True, False)
    await yabby.say("/kit:lint")
    assert f"Run {root}/lint.sh".encode() in model.last.raw
    await yabby.run("Agent", subagent_type="kit:reviewer", prompt="Look")
    assert any(f"Read {root}/style.md" in request.system for request in model.requests)

    [again] = await yabby.call("skills.install", source=market, replace=True)
    [one] = await yabby.call("skills.install", source=market, only=["tides"])
    assert again["installed"]
    assert one["files"] == ["SKILL.md"]


async def test_commands_and_agents_outside_a_plugin_are_reported(yabby, user_home):
    files = {"skills/tides/SKILL.md": skill(), ".claude/agents/reviewer.md": REVIEWER}
    tides, rest = await yabby.call("skills.install", source=folder_of(user_home / "repo", files))
    assert (tides["installed"], rest["installed"], rest["files"]) == (True, False, ["reviewer.md"])
    assert "copy them to .claude/agents/" in rest["reason"]


@pytest.mark.parametrize("inside", ["", "tides/", "tides\\"])
async def test_a_zipped_skill_is_installed(yabby, user_home, inside):
    script = zipfile.ZipInfo(f"{inside}tides.sh")
    script.external_attr = 0o100755 << 16
    files = {f"{inside}SKILL.md": skill(), script: "echo", "__MACOSX/tides/._SKILL.md": "\0"}
    [report] = await yabby.call("skills.install", source=zipped(user_home / "tides.skill", files))
    assert report["files"] == ["SKILL.md", "tides.sh"]
    assert os.access(yabby.workspace / "skills/tides/tides.sh", os.X_OK)
    assert "Ask the harbour." in await yabby.run("Skill", skill="tides")


async def test_a_bad_zip_is_refused_with_its_cause(yabby, user_home, monkeypatch):
    monkeypatch.setattr(install, "MAX_BYTES", 1000)
    for files, cause in [({"../out.md": ""}, "leads out"), ({"a": "0" * 1001}, "over the limit")]:
        with pytest.raises(UsageError, match=cause):
            await yabby.call("skills.install", source=zipped(user_home / "a.zip", files))


async def test_a_zip_among_the_skills_is_reported(yabby):
    (yabby.workspace / "skills").mkdir()
    zipped(yabby.workspace / "skills/tides.skill", {"SKILL.md": skill()})
    assert "yabby skills install" in (await listed(yabby))["tides.skill"]["reason"]
