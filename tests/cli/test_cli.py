"""The command line as people type it."""

import json
import re
import threading

import pytest

from tests.harness import calls, says, until

pytestmark = pytest.mark.slow


def test_the_command_line_journey(yabby, model):
    yabby.start_daemon()
    first = json.loads(yabby.cli("-p", "Plan the trip", "--output-format", "json").stdout)
    assert (first["subtype"], first["result"]) == ("success", "Done.")
    yabby.cli("run", "--continue", "Sum this up", input="piped words")
    assert b"Plan the trip" in model.last.raw
    assert b"piped words" in model.last.raw
    model.will(calls("Write", file_path="a", content="b"))
    flags = ["--continue", "--fork", "--tools", "Read", "--output-format", "stream-json"]
    lines = [json.loads(line) for line in yabby.cli("run", *flags, "More").stdout.splitlines()]
    assert [line["type"] for line in lines] == [
        "system",
        "assistant",
        "user",
        "assistant",
        "result",
    ]
    assert lines[-1]["permission_denials"][0]["tool_name"] == "Write"
    assert [tool["name"] for tool in model.last.tools] == ["Read"]
    assert len(yabby.json("sessions", "list")) == 2
    exported = yabby.cli("sessions", "export", first["session_id"]).stdout
    assert "Sum this up" in exported
    assert "More" not in exported
    assert "no tool Raed" in yabby.cli("run", "--tools", "Raed", "Hi", code=2).stderr
    assert "no session" in yabby.cli("sessions", "show", "nope", code=2).stderr


def test_continue_passes_over_a_refused_message_and_a_slash_command(yabby, model):
    yabby.cli("run", "Plan the trip")
    yabby.cli("run", "--tools", "Raed", "Hi", code=2)
    yabby.cli("run", "/status")
    yabby.cli("run", "--continue", "Go on")
    assert b"Plan the trip" in model.last.raw


def test_allow_covers_its_rules_for_one_turn(yabby, model, user_home):
    def touch(name):
        return calls("Bash", command=f"touch '{user_home / name}'", sandbox=False)

    model.will(touch("first"), says("Done."), touch("second"))
    rules = "Read,Bash(echo (a, b)) Bash(touch:*)"
    yabby.cli("-p", "Touch it", "--allowedTools", rules, "--verbose")
    yabby.cli("run", "--continue", "Again", code=3)
    assert (user_home / "first").exists()
    assert not (user_home / "second").exists()
    assert "is no rule" in yabby.cli("run", "--allow", "Bash(touch", "Hi", code=2).stderr


async def test_a_message_that_joins_the_turn_gains_none_of_its_grants(yabby, model):
    go_on = threading.Event()
    command = calls("Bash", command="touch marker", sandbox=False)
    model.will(lambda request: go_on.wait(20) and says("One moment."), command)
    await yabby.send("Start", options={"grants": ["Bash(touch:*)"]})
    await until(lambda: model.requests)
    await yabby.send("Use blue")
    go_on.set()
    await yabby.runtime.sessions.get("main").settled()
    assert len(yabby.approvals) == 1


def test_a_slip_gets_a_hint_and_a_group_alone_lists(yabby):
    assert "`yabby jobs`?" in yabby.cli("job", code=2).stderr
    assert "yabby run" in yabby.cli("What is the time?", code=2).stderr
    assert "--fork" in yabby.cli("help", "run").stdout
    assert yabby.cli("jobs").stdout == "No jobs yet.\n"
    assert "review" in yabby.cli("memory").stdout


def test_a_reply_that_asks_says_how_to_answer_it(yabby, model):
    model.will(says("Shall I move it?"))
    [command] = re.findall(r'To answer: yabby (.*) "', yabby.cli("run", "Look").stderr)
    assert "To answer" not in yabby.cli(*command.split(), "Yes").stderr
    assert b"Shall I move it?" in model.last.raw
