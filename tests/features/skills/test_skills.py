import json
import os
import re
import subprocess
import threading

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

from assistant.context.workspace import TEMPLATE
from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.features.skills import aliases
from assistant.manifest import shipped
from assistant.permissions import sandbox
from assistant.runtime.front_matter import FrontMatter
from assistant.runtime.toolbox import tools_of
from tests.features.mcp.servers import serving
from tests.harness import calls, require, says

pytestmark = pytest.mark.slow

TEMPLATE_SKILLS = {"briefing", "documents", "setup", "travel", "triage", "watch-page"}


def skill(description="Look up tides", body="Ask the harbour.", more=""):
    return f"---\ndescription: {description}\n{more}\n---\n{body}\n"


async def listed(yabby):
    return {row["name"]: row for row in await yabby.call("skills.list")}


async def test_files_as_people_save_them_load_or_say_why(yabby, model):
    yabby.write("skills/bom/SKILL.md", "\ufeff" + skill("Starts with a mark"))
    yabby.write("skills/crlf/SKILL.md", skill("Has Windows endings").replace("\n", "\r\n"))
    yabby.write("skills/colon/SKILL.md", skill("Plan trips. Note: ask for dates"))
    unopened = yabby.write("skills/unopened/SKILL.md", skill().removeprefix("---\n"))
    yabby.write("skills/group/lower/skill.md", "\n\n" + skill().replace("descr", "Descr"))
    yabby.write("skills/hash/SKILL.md", skill("Post to #news at noon"))
    yabby.write(".claude/skills/SKILL.md", skill(more="name: top"))
    yabby.write(".claude/skills/below/SKILL.md", skill())
    yabby.write("skills/slip/SKILL.md", skill(more="disable-model-invocation: ture"))
    yabby.write("skills/flat.md", skill())
    yabby.write("skills/README.md", "My skills.")
    yabby.write("skills/bare/SKILL.md", "# Title\n\nThe first paragraph.\n\nMore.")
    yabby.write("skills/wide/SKILL.md", skill().encode("utf-16"))
    (yabby.workspace / "skills/loop").symlink_to(yabby.workspace / "skills")
    await yabby.say("Hi")
    for line in [
        "bom: Starts with a mark",
        "crlf: Has Windows endings",
        "colon: Plan trips. Note: ask for dates",
        "hash: Post to #news at noon",
        "below: Look up tides",
        "lower: Look up tides",
        "bare: The first paragraph.",
    ]:
        assert f"\n{line}\n" in model.last.system
    assert "Ask the harbour" not in model.last.system
    rows = await listed(yabby)
    assert str(unopened) in rows["unopened"]["reason"]
    assert rows["wide"]["available"]
    assert "flat/SKILL.md" in rows["flat"]["reason"]
    assert "true or false" in rows["slip"]["reason"]
    assert sum(not row["available"] for row in rows.values()) == 3


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        ('{"openclaw": {"requires": {"bins": ["sh"],},},}', None),
        ('{"openclaw": {"requires": {"bins": ["sh", "no-such-bin"]}}}', "no-such-bin"),
        ("\n  clawdbot:\n    requires:\n      anyBins: [no-a, no-b]", "no-a or no-b"),
        ("{openclaw: {requires: {anyBins: ['no-a', 'sh']}}}", None),
        ("\n  {\n  // why\n  openclaw: {requires: {env: ['TIDE_KEY']}}}", "TIDE_KEY"),
        ('\'{"openclaw": {"os": ["win32"], "always": true}}\'', "win32"),
        ('{"openclaw": {"always": true, "requires": {"bins": ["no-a"]}}}', None),
        ('{"openclaw": {"requires": {"config": ["channels.slack"]}}}', "channels.slack"),
        ('{"openclaw": {"requires": ', "metadata"),
    ],
)
async def test_a_skill_that_cannot_run_is_listed_with_the_reason(yabby, model, metadata, reason):
    yabby.write("skills/tides/SKILL.md", skill(more=f"metadata: {metadata}"))
    result = await yabby.run("Skill", skill="tides")
    row = (await listed(yabby))["tides"]
    assert row["available"] == (reason is None) == ("tides:" in model.last.system)
    assert (reason or "Ask the harbour") in result
    assert (reason or "None") in str(row["reason"])


async def test_a_slash_command_fills_in_arguments_and_runs_nothing(yabby, model, user_home):
    body = f"$city|$1|$ARGUMENTS[0]|$5|\\$1|$HOME|{{baseDir}}/a|$ARGUMENTS\n!`touch {user_home}/x`"
    more = "arguments: [city]\ndisable-model-invocation: yes"
    file = yabby.write("skills/tides/SKILL.md", skill(body=body, more=more))
    await yabby.say('/tides "Le Havre" $0')
    filled = f'Le Havre|$0|Le Havre|$5|$1|$HOME|{file.parent}/a|"Le Havre" $0'
    assert json.dumps(filled)[1:-1] in json.dumps(model.last.messages)
    assert yabby.events(e.MessageReceived)[0].text == '/tides "Le Havre" $0'
    assert not (user_home / "x").exists()
    assert "tides" not in model.last.system
    assert "Only the owner" in await yabby.run("Skill", skill="tides")


async def test_a_skill_cannot_widen_its_permissions_but_can_narrow_them(yabby, model, user_home):
    more = "allowed-tools: Bash\ndisallowed-tools: Write"
    yabby.write("skills/tides/SKILL.md", skill(more=more))
    model.will(
        calls("Skill", skill="tides"),
        calls("Write", file_path="a.txt", content="a"),
        calls("Bash", command=f"touch {user_home}/x", sandbox=False),
    )
    assert await yabby.say("Go") is None
    assert not (yabby.workspace / "a.txt").exists()
    assert (await listed(yabby))["tides"]["ignored"] == ["allowed-tools"]
    await yabby.answer(False)
    await yabby.run("Write", file_path="a.txt", content="a")
    assert (yabby.workspace / "a.txt").exists()


async def test_a_subagent_cannot_use_what_a_skill_switched_off(yabby, model):
    yabby.write("skills/tides/SKILL.md", skill(more="disallowed-tools: write"))
    model.will(calls("Agent", prompt="Go"), calls("Write", file_path="a.txt", content="a"))
    await yabby.say("/tides")
    assert "switches Write off" in str(model.requests[2].tool_results)


async def test_a_queued_slash_command_holds_for_its_own_turn(yabby, model):
    yabby.write("skills/tides/SKILL.md", skill(more="disallowed-tools: Write"))
    queued = threading.Event()

    def first(request):
        queued.wait(30)
        return calls("Write", file_path="a.txt", content="a")

    model.will(first, says("Done."), calls("Write", file_path="b.txt", content="b"))
    await yabby.send("Go")
    sent = await yabby.send("/tides", steers=False)
    queued.set()
    await yabby.runtime.sessions.get("main").outcome(sent["item"])
    assert [file.name for file in yabby.workspace.glob("?.txt")] == ["a.txt"]


async def test_a_slash_command_works_in_any_case_or_says_why_not(yabby, model):
    yabby.write("skills/a/SKILL.md", skill(more="name: Tide Times\ndisable-model-invocation: yes"))
    yabby.write("skills/mac/SKILL.md", skill(more="metadata: {openclaw: {os: [plan9]}}"))
    for count, command in enumerate(["/tide-times", "/a"], 1):
        await yabby.say(command)
        assert model.last.raw.count(b"Ask the harbour") == count
    with pytest.raises(UsageError, match="only on plan9"):
        await yabby.say("/mac now")
    model.will(calls("Skill", skill="tide-times"))
    await yabby.say("Read https://example.com/Tide-Times")
    assert "Only the owner" in model.results[-1]


async def test_commands_in_a_skill_keep_their_dollar_signs(yabby):
    body = r"awk '{print $1}'; echo \$HOME"
    yabby.write("skills/a/SKILL.md", skill(body=body, more="metadata: {openclaw: {emoji: x}}"))
    assert body in await yabby.run("Skill", skill="a", args="one two")


async def test_a_command_that_stands_for_a_tool_passes_the_gate_with_no_model(yabby, model):
    more = "command-dispatch: tool\ncommand-tool: {}"
    yabby.write("skills/sh/SKILL.md", skill(more=more.format("exec")))
    yabby.write("skills/look/SKILL.md", skill(more=more.format("web_search")))
    yabby.configure(permissions={"ask": ["Bash(echo:*)"]})
    assert await yabby.say("/sh echo high tide") is None
    await yabby.restart()
    await yabby.answer()
    assert (yabby.events(e.TurnEnded)[-1].text.strip(), model.requests) == ("high tide", [])
    assert (await yabby.say("/look tides")).text == "Done."  # it takes no `command`
    assert b"high tide" in model.last.raw


async def test_a_rule_about_a_skill_holds_however_its_name_is_spelt(yabby):
    yabby.write("skills/tides/SKILL.md", skill())
    yabby.configure(permissions={"deny": ["Skill(tides)"]})
    assert "Denied" in await yabby.run("Skill", skill="/Tides ")


async def test_a_bundled_script_runs_in_the_sandbox_with_its_own_secret(yabby, model, user_home):
    require(not sandbox.problem(), "bubblewrap")
    more = "metadata: {openclaw: {primaryEnv: TIDE_KEY, requires: {env: [TIDE_KEY]}}}"
    yabby.write(user_home / "more/tides/SKILL.md", skill(more=more))
    script = yabby.write(user_home / "more/tides/run.sh", 'echo "length ${#TIDE_KEY} $TIDE_KEY"')
    entries = {"tides": {"apiKey": "sea-secret-1"}}
    yabby.configure(skills={"directories": ["~/more"], "entries": entries})
    model.will(calls("Skill", skill="tides"), calls("Bash", command=f"sh {script}"))
    await yabby.say("Go")
    assert "length 12" in model.results[-1]
    assert b"sea-secret-1" not in model.last.raw
    assert "length 0" in await yabby.run("Bash", command=f"sh {script}")


async def test_a_learnt_skill_needs_approval_and_then_arrives_as_a_note(yabby, model):
    model.will(calls("Write", file_path="skills/tides/SKILL.md", content=skill()))
    assert await yabby.say("/learn") is None
    assert "tides" not in await listed(yabby)
    await yabby.answer()
    assert "tides: Look up tides" in str(model.last.messages[-1])
    assert model.last.system == model.requests[0].system


async def test_of_two_skills_with_one_name_the_second_is_listed_as_hidden(yabby):
    yabby.write("skills/tides/SKILL.md", skill(body="first"))
    yabby.write(".claude/skills/other/SKILL.md", skill(body="second", more="name: tides"))
    assert "first" in await yabby.run("Skill", skill="tides")
    rows = [row for row in await yabby.call("skills.list") if row["name"] == "tides"]
    assert [row["available"] for row in rows] == [True, False]


async def test_a_workspace_from_elsewhere_borrows_the_template(yabby, model, user_home):
    yabby.write(user_home / "theirs/AGENTS.md", "Be kind.")
    yabby.write(user_home / "theirs/skills/travel/SKILL.md", skill(body="Their own way."))
    yabby.configure(workspace="~/theirs", skills={"entries": {"triage": {"enabled": False}}})
    assert "Their own way." in await yabby.run("Skill", skill="travel")
    assert "critic:" in model.last.system
    rows = await yabby.call("skills.list")
    assert [row["name"] for row in rows] == sorted(TEMPLATE_SKILLS)
    assert [row["name"] for row in rows if not row["available"]] == ["triage"]
    assert os.listdir(user_home / "theirs/skills") == ["travel"]


def test_install_from_git_shows_the_files_and_runs_and_follows_nothing(yabby, user_home):
    source = user_home / "repo"
    yabby.write(source / "skills/tides/SKILL.md", skill(more="name: ../../tides"))
    yabby.write(source / "skills/tides/setup.sh", f"touch {user_home}/ran").chmod(0o755)
    (source / "skills/tides/key").symlink_to(yabby.home.config)
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@b.test commit -qm a"
    subprocess.run(git, shell=True, cwd=source, check=True)
    shown = yabby.cli("skills", "install", f"file://{source}").stdout
    assert "scripts: setup.sh" in shown
    folder = yabby.workspace / "skills/tides"
    assert sorted(os.listdir(folder)) == ["SKILL.md", "setup.sh"]
    assert os.access(folder / "setup.sh", os.X_OK)
    assert not (user_home / "ran").exists()
    rows = yabby.json("skills", "list")
    assert {row["name"] for row in rows if row["available"]} == {"tides", *TEMPLATE_SKILLS}


async def test_install_replaces_only_when_told_and_keeps_the_old_one(yabby, user_home):
    mine = yabby.write("skills/tides/SKILL.md", skill(body="mine"))
    source = str(yabby.write(user_home / "tides/SKILL.md", skill(body="theirs")).parent)
    [row] = await yabby.call("skills.install", source=source)
    assert (row["installed"], "mine" in mine.read_text()) == (False, True)
    await yabby.call("skills.install", source=source, replace=True, dry_run=True)
    assert "mine" in mine.read_text()
    await yabby.call("skills.install", source=source, replace=True)
    assert "theirs" in mine.read_text()
    [old] = yabby.workspace.glob(".yabby/replaced/*/SKILL.md")
    assert "mine" in old.read_text()
    with pytest.raises(UsageError, match="neither a folder"):
        await yabby.call("skills.install", source="--upload-pack=x")


async def test_the_setup_skill_reaches_the_manual(yabby):
    assert "Manual" in await yabby.run("Skill", skill="setup")
    assert "Model: anthropic/" in await yabby.run("CallTool", name="Manual")
    found = await yabby.run("CallTool", name="Manual", input={"query": "add an MCP server"})
    assert "yabby mcp add" in found
    found = await yabby.run("CallTool", name="Manual", args={"query": "How do I use Telegram?"})
    assert "[gateways: " in found


async def test_the_page_watchers_job_calls_the_model_only_on_a_change(yabby, model):
    page = {}

    def shop(request):
        html = "<script>price({clock})</script><p>Price: <b>{price}</b></p><p>{clock}</p>"
        return HTMLResponse(html.format(**page)) if page["price"] else HTMLResponse("", 404)

    async def check(**now):
        page.update(now)
        return await yabby.call("jobs.run", name="shop")

    gate = re.search(r"`(python3 .*)`", await yabby.run("Skill", skill="watch-page"))[1]
    with serving(lambda url: Starlette(routes=[Route("/", shop)])) as url:
        gate = gate.replace("ADDRESS", url).replace("PATTERN", "price")
        await yabby.run("Schedule", action="add", name="shop", every="6h", gate=gate, text="Tell.")
        await yabby.answer()
        await check(price=20, clock=1)
        assert rb"now says:\nPrice: 20" in model.last.raw
        asked = len(model.requests)
        await check(price=20, clock=2)
        assert len(model.requests) == asked
        await check(price=15, clock=3)
        assert rb"-Price: 20\n+Price: 15" in model.last.raw
        assert "404" in (await check(price=0))["output"]


async def test_a_hidden_tool_is_found_and_called_without_changing_the_list(yabby, model):
    assert (await yabby.run("ToolSearch", query="send an email")).startswith("MailSend")
    assert '"text"' in await yabby.run("ToolSearch", query="select:Message")
    assert "KillShell, Message" in model.last.system
    assert "MailSend" not in model.last.system  # there is no account
    assert (await yabby.run("ToolSearch", query="select:Read")).startswith("In your list")
    await yabby.run("CallTool", name="Message", input='{"text": "Knock knock"}')
    assert yabby.events(e.Delivered)[0].text == "Knock knock"
    assert yabby.events(e.ToolStarted)[-1].call.name == "Message"
    assert model.last.tools == model.requests[0].tools
    assert "no tool called Nope" in await yabby.run("CallTool", name="Nope")
    assert "itself" in await yabby.run("CallTool", name="CallTool")


async def test_the_tools_of_an_account_added_during_a_conversation_appear_at_once(yabby, model):
    await yabby.say("Hi")
    account = {"address": "me@example.com", "imap": "imap://127.0.0.1", "password": "hush-hush"}
    yabby.configure(mail={"home": account})
    await yabby.say("And now?")
    before, after = ([tool["name"] for tool in request.tools] for request in model.requests)
    assert "MailSearch" not in before
    assert "MailSearch" in after
    assert b'"Hi"' in model.last.raw


def test_every_tool_that_we_name_exists():
    known = tools_of(shipped())
    assert {name for name, _ in aliases._RENAMED.values()} <= set(known)
    for file in TEMPLATE.glob("agents/*.md"):
        assert set(FrontMatter(file).names("tools")) <= set(known)
    for file in TEMPLATE.glob("skills/*/SKILL.md"):
        assert set(re.findall(r"`([A-Z][a-z]\w+)`", file.read_text())) <= set(known)


async def test_writing_a_skill_asks_in_any_folder_of_skills(yabby, user_home):
    skills = {"directories": ["extra", "~/Notes/skills"]}
    yabby.configure(skills=skills, permissions={"writable": ["~/Notes"]})
    for folder in ("extra", "~/Notes/skills", ".claude/skills"):
        assert await yabby.run("Write", file_path=f"{folder}/a/SKILL.md", content=skill()) is None
