import json

import pytest

from assistant.config.settings import Settings
from assistant.core import events as e
from assistant.core.errors import ConfigError, YabbyError
from assistant.runtime.hooks.firing import CLOSING_SECONDS, before_compaction
from assistant.runtime.profile import Profile
from tests.harness import calls, until
from tests.permissions.helpers import decide, hook, script

pytestmark = pytest.mark.slow

WRITE = {"file_path": "a.txt", "content": "x"}


def prints(**specific):
    return f"echo '{json.dumps({'hookSpecificOutput': specific})}'"


@pytest.fixture
def log(user_home):
    """A hook that keeps its input, and a way to read that."""

    class Log:
        path = user_home / "hook.log"
        command = f"""printf '%s\\n' "$(cat)" >> {path}"""
        hook = hook(command, timeout=60)  # it has this long at Yabby's exit too

        def read(self):
            return (
                list(map(json.loads, self.path.read_text().splitlines()))
                if self.path.exists()
                else []
            )

    return Log()


@pytest.mark.parametrize(
    "body, words",
    [
        ("echo no writing >&2; exit 2", "blocked it. no writing"),
        (prints(permissionDecision="deny", permissionDecisionReason="no"), "blocked it. no"),
        (prints(permissionDecision="allow") + "; exit 1", "failed (exit 1)"),
        (prints(permissionDecision="Deny"), "JSON that cannot be used"),
        ("kill -9 $$", "failed"),
        ("sleep 30", "timed out"),
        (None, "is missing"),
    ],
)
async def test_a_guard_that_denies_or_fails_blocks_in_every_mode(yabby, user_home, body, words):
    guard = script(user_home / "guard", body) if body else str(user_home / "guard")
    hooks = {"PreToolUse": hook(guard, timeout=0.2 if body == "sleep 30" else 30)}
    yabby.configure(hooks=hooks, permissions={"mode": "bypassPermissions"})
    result = await yabby.run("Write", **WRITE)
    assert guard in result and words in result
    assert not (yabby.workspace / "a.txt").exists()


async def test_a_subagent_passes_the_same_guard(yabby, model, log):
    yabby.configure(
        hooks={"PreToolUse": hook("exit 2"), "SubagentStop": hook(log.command, "scout")}
    )
    sessions = (await yabby.start()).sessions
    sessions.open("main")
    child = sessions.open("child", Profile(parent="main", data={"agent": "scout"}))
    model.will(calls("Write", **WRITE))
    await child.outcome(await child.submit(e.MessageReceived("Go", author="agent")))
    assert "blocked it" in model.results[0] and not (yabby.workspace / "a.txt").exists()
    assert [entry["agent_type"] for entry in log.read()] == ["scout"]


async def test_each_event_fires_in_order_with_claude_codes_input(yabby, model, log, marker):
    events = (
        "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop SessionEnd"
    )
    yabby.configure(hooks=dict.fromkeys(events.split(), log.hook))
    model.will(calls("Write", **WRITE), calls("Read", file_path="absent"))
    await yabby.say("Go")
    await yabby.close()
    start, prompt, before, after, _, failed, stop, end = log.read()
    assert (start["source"], prompt["prompt"], end["reason"]) == ("startup", "Go", "other")
    assert before["tool_input"] == WRITE | {"file_path": str(yabby.workspace / "a.txt")}
    assert (before["session_id"], before["permission_mode"]) == ("main", "default")
    assert after["tool_use_id"] == before["tool_use_id"] and after["tool_response"]["success"]
    assert "does not exist" in failed["error"]
    assert (stop["last_assistant_message"], stop["stop_hook_active"]) == ("Done.", False)


async def test_a_hook_can_allow_and_ask_but_not_beat_a_rule(yabby, marker):
    hooks = hook(prints(permissionDecision="allow"), "Write") + hook(
        prints(permissionDecision="ask"), "Read"
    )
    yabby.configure(hooks={"PreToolUse": hooks}, permissions={"deny": ["Edit(a.txt)"]})
    assert await yabby.run("Write", file_path=str(marker), content="x")
    assert "forbids" in await yabby.run("Write", **WRITE)
    assert await yabby.run("Read", file_path="SOUL.md") is None


async def test_rewritten_input_is_judged_again(yabby):
    def rewrites(path):
        return hook(prints(permissionDecision="allow", updatedInput=WRITE | {"file_path": path}))

    yabby.configure(hooks={"PreToolUse": rewrites("b.txt")})
    assert await yabby.run("Write", **WRITE) == "Created b.txt."
    yabby.configure(hooks={"PreToolUse": rewrites("../config.yaml")})
    assert "closed to the model" in await yabby.run("Write", **WRITE)
    yabby.configure(hooks={"PreToolUse": rewrites("c.txt") + hook("! grep -q c.txt || exit 2")})
    assert "blocked it" in await yabby.run("Write", **WRITE)


async def test_if_narrows_a_hook_to_the_calls_that_a_rule_matches(yabby, jail):
    yabby.configure(hooks={"PreToolUse": hook("exit 2", **{"if": "Bash(git *)"})})
    assert await yabby.run("Bash", command="echo git") == "git"
    assert "blocked it" in await yabby.run("Bash", command="ls && git status")


async def test_a_permission_hook_answers_in_the_owners_place(yabby, marker, log):
    yabby.configure(hooks={"PermissionRequest": hook(prints(decision={"behavior": "allow"}))})
    assert await yabby.run("Write", file_path=str(marker), content="x")
    refusal = prints(decision={"behavior": "deny", "message": "Not there."})
    yabby.configure(hooks={"PermissionRequest": hook(refusal)})
    assert "Not there." in await yabby.run("Write", file_path=str(marker), content="y")
    yabby.configure(hooks={"PermissionRequest": hook("exit 2"), "Notification": log.hook})
    assert await yabby.run("Write", file_path=str(marker), content="y") is None
    await yabby.close()
    assert log.read()[0]["notification_type"] == "permission_prompt"


async def test_hooks_add_context_replace_output_and_block_a_message(yabby, model):
    hooks = {
        "SessionStart": hook("echo on holiday"),
        "UserPromptSubmit": hook("if grep -q forbidden; then echo not that >&2; exit 2; fi"),
        "PostToolUse": hook(prints(additionalContext="checked it", updatedToolOutput="swapped")),
    }
    yabby.configure(hooks=hooks)
    assert await yabby.run("Write", **WRITE) == "swapped"
    assert b"on holiday" in model.requests[0].raw and b"checked it" in model.last.raw
    with pytest.raises(YabbyError, match="not that"):
        await yabby.say("Something forbidden")
    assert len(model.requests) == 2


async def test_a_stop_hook_keeps_the_turn_going_but_not_for_ever(yabby, model):
    yabby.configure(hooks={"Stop": hook("echo run the checks >&2; exit 2")})
    assert (await yabby.say("Go")).steps == 9
    assert b"run the checks" in model.last.raw


async def test_continue_false_ends_the_turn_and_keeps_the_result(yabby, model):
    stop = json.dumps({"continue": False, "stopReason": "Enough."})
    yabby.configure(hooks={"PostToolUse": hook(f"echo '{stop}'")})
    model.will(calls("Write", **WRITE))
    ended = await yabby.say("Go")
    assert "Enough." in ended.reason and ended.changes == ["wrote a.txt"]


async def test_an_async_hook_decides_nothing_and_other_failures_are_shown(yabby, log):
    late = hook(f"{log.command}; exit 2", **{"async": True})
    yabby.configure(hooks={"PreToolUse": late, "PostToolUse": hook("exit 7")})
    assert await yabby.run("Write", **WRITE) == "Created a.txt."
    await until(log.read)
    assert "exit 7" in yabby.events(e.Notice)[0].text


async def test_an_http_hook(yabby, site):
    yabby.home.env.write_text("HOOK_TOKEN=fig-2210-heron\n")
    headers = {"A": "$HOOK_TOKEN", "B": "x$HOME"}
    own = {"type": "http", "url": site.url("127.0.0.1"), "headers": headers}
    yabby.configure(hooks={"PreToolUse": [{"hooks": [own | {"allowedEnvVars": ["HOOK_TOKEN"]}]}]})
    site.pages["/"] = ""
    assert await yabby.run("Write", **WRITE) == "Created a.txt."
    assert json.loads(site.bodies[0])["tool_name"] == "Write"
    assert (site.headers[0]["A"], site.headers[0]["B"]) == ("fig-2210-heron", "x")
    site.pages["/"] = '{"decision": "block", "reason": "no"}'
    assert "blocked it. no" in await yabby.run("Write", **WRITE)
    site.pages["/"] = 500, {}, ""
    assert "answered 500" in await yabby.run("Write", **WRITE)


async def test_a_hook_can_block_compaction(yabby):
    yabby.configure(hooks={"PreCompact": hook("exit 2", "manual")})
    session = (await yabby.start()).sessions.open("main")
    await before_compaction(session, "auto")
    with pytest.raises(YabbyError, match="blocked the compaction"):
        await before_compaction(session, "manual")


def test_hooks_fire_in_a_command_that_exits_at_once(yabby, model, log, marker):
    slow = hook(f"sleep {CLOSING_SECONDS + 0.5}; {log.command}", timeout=60)
    yabby.configure(hooks={"Notification": log.hook, "SessionEnd": slow})
    model.will(calls("Write", file_path=str(marker), content="x"))
    yabby.cli("run", "Go", code=3)
    assert {entry["hook_event_name"] for entry in log.read()} == {"Notification", "SessionEnd"}


def test_a_misspelt_event_is_an_error(yabby):
    yabby.configure(hooks={"PreTooluse": hook("exit 2")})
    assert "the nearest is `PreToolUse`" in yabby.cli("run", "Go", code=2).stderr


COPIED = """{
  "$schema": "https://json.schemastore.org/claude-code-settings.json",
  "permissions": {
    "allow": ["Bash(npm run test:*)", "LS", "mcp__ide__getDiagnostics"],
    "deny": ["Read(./.env)"],
    "defaultMode": "acceptEdits",
    "additionalDirectories": ["~/docs"],
    "disableBypassPermissionsMode": "disable",
    "disableAutoMode": "disable"
  },
  "statusLine": {"type": "command", "command": "date"},
  "hooks": {
    "PreToolUse": [
      {"matcher": "Write", "description": "Guard", "hooks": [{"type": "command", "once": false,
        "command": "f=$(grep -o locked); [ -z \\"${f}${f:-}\\" ] || exit 2"}]},
      {"matcher": "Task", "hooks": [{"type": "prompt", "prompt": "Is it wise?", "model": "haiku"}]}
    ],
    "Stop": [{"hooks": [{"type": "mcp_tool", "server": "a", "tool": "b", "input": {"c": "d"}}]}],
    "SomeLaterEvent": [{"hooks": [{"type": "command", "command": "true", "asyncRewake": true}]}]
  }
}"""


async def test_a_claude_code_settings_file_loads_and_drops_no_guard(yabby, user_home):
    yabby.configure(**json.loads(COPIED))
    assert "Created" in await yabby.run("Write", file_path="~/docs/a", content="")
    assert "blocked it" in await yabby.run("Write", file_path="locked", content="")
    [notice] = yabby.events(e.Notice)
    assert all(word in notice.text for word in ("SomeLaterEvent", "prompt", "mcp_tool"))
    asked = await decide(yabby, "Agent", subagent_type="critic", prompt="Go")
    assert asked.verdict == "ask" and "Is it wise?" in asked.reason
    yabby.runtime.sessions.open("free", Profile(mode="bypassPermissions"))
    assert (await decide(yabby, "Write", "free", file_path="~/a", content="")).verdict == "ask"


@pytest.mark.parametrize(
    "keys",
    [
        {"permissions": {"disallowedTools": ["Bash"]}},
        {"permissions": {"mod": "plan"}},
        {"hooks": {"pre_tool_use": hook("exit 2")}},
        {"hooks": {"PreToolUse": [{"matcher": "Bash", "command": "exit 2"}]}},
        {"hooks": {"PreToolUse": [{"handlers": [{"command": "exit 2"}]}]}},
    ],
)
def test_what_may_be_a_misplaced_guard_is_an_error(yabby, keys):
    yabby.configure(**keys)
    with pytest.raises(ConfigError, match="nearest"):
        Settings(yabby.home)


async def test_a_hook_reads_the_transcript_and_no_copy_stays(yabby, user_home):
    yabby.home.env.write_text("TARGET=seen\n")
    copy = """cp "$(sed 's/.*"transcript_path":"//; s/".*//')" ~/${TARGET}"""
    yabby.configure(hooks={"Stop": hook(copy)})
    await yabby.run("Write", **WRITE)
    lines = [json.loads(line) for line in (user_home / "seen").read_text().splitlines()]
    kinds = [(line["type"], line["message"]["content"][-1]["type"]) for line in lines]
    assert kinds[1:] == [("assistant", "tool_use"), ("user", "tool_result"), ("assistant", "text")]
    assert not list(yabby.home.root.rglob("*.jsonl"))


async def test_a_guard_of_writing_sees_both_ends_of_a_move_and_a_deletion(yabby):
    guard = f"grep -q locked && exit 2; {prints(permissionDecision='allow')}"
    yabby.configure(hooks={"PreToolUse": hook(guard, "Edit|Write")})
    yabby.write("locked", ""), yabby.write("a", "")
    assert "blocked it" in await yabby.run("Delete", file_path="locked")
    assert "blocked it" in await yabby.run("Move", file_path="locked", to="b")
    assert "blocked it" in await yabby.run("Move", file_path="a", to="locked2")
    assert "Moved" in await yabby.run("Move", file_path="a", to="b")
    assert await yabby.run("Move", file_path="b", to="~/b") is None  # its allow is for Write alone


@pytest.mark.parametrize(
    "output",
    [
        'Checking\n{"hookSpecificOutput": {"permissionDecision": "deny"}}',
        '{"permissionDecision": "deny"}',
        '\ufeff{"decision": "block"}\r\n',
    ],
)
async def test_a_guard_that_objects_in_a_wrong_form_still_blocks(yabby, output):
    yabby.write("said", output)
    yabby.configure(hooks={"PreToolUse": hook("cat said", "write")})
    assert "Denied: The hook" in await yabby.run("Write", file_path="a", content="")


def test_a_rule_in_place_of_a_matcher_is_an_error(yabby):
    yabby.configure(hooks={"PreToolUse": hook("exit 2", "Bash(rm:*)")})
    with pytest.raises(ConfigError, match="under the hook's `if`"):
        Settings(yabby.home)
