"""A card asks a plain question, and names every way to answer it."""

import re
import subprocess

import pytest

from assistant.cli.shared.approval import describe
from assistant.core.rule_words import allowed_by
from tests.harness import Call, Reply, calls, says

pytestmark = pytest.mark.slow


async def test_every_built_in_tool_has_a_question(yabby):
    """The owner's rules can make any of them ask."""
    runtime = await yabby.start()
    assert [name for name, tool in runtime.tools.builtin.items() if not tool.question] == []


@pytest.mark.parametrize(
    ("tool", "input", "title"),
    [
        ("Read", {"file_path": "~/Documents/a"}, "Share ~/Documents to read this file?"),
        ("Delete", {"file_path": "~/Documents/a"}, "Share ~/Documents to delete this?"),
        ("Write", {"file_path": "AGENTS.md", "content": "x"}, "Write this file?"),
        ("Remember", {"text": "saffron", "forget": True}, "Forget this for good?"),
        (
            "Bash",
            {"command": "date > ~/Documents/a", "sandbox": False},
            "Run this command outside the sandbox?",
        ),
    ],
)
async def test_a_card_is_headed_by_a_plain_question(yabby, model, user_home, tool, input, title):
    yabby.write(user_home / "Documents/a", "saffron")
    model.will(calls(tool, **input))
    await yabby.say("Go")
    assert [card["title"] for card in yabby.approvals] == [title]
    assert title in await yabby.say("/approvals")


def test_a_run_that_cannot_ask_names_each_choice_and_what_it_saves(yabby, model, user_home):
    yabby.write(user_home / "Documents/a", "saffron")
    model.will(calls("Read", file_path="~/Documents/a"))
    said = yabby.cli("run", "Read it", code=3).stderr
    for text in (said, yabby.cli("approvals").stdout):
        assert re.search(r"--always +If you .*: read the files in ~/Documents\.\n", text)
        assert re.search(r"--share +Share lets it read and change ~/Documents", text)
    yabby.cli(*re.findall(r"yabby (approve \w+ --share)", said)[0].split())
    model.will(calls("Delete", file_path="~/Documents/a"))
    yabby.cli("run", "Delete it")
    assert not (user_home / "Documents/a").exists()


def test_one_reply_is_one_card_that_says_each_command_once(yabby, model, user_home):
    yabby.write(user_home / "Desktop/a", "saffron")
    bash = Call("Bash", {"command": "ls ~/Desktop", "folders": ["~/Desktop"]})
    model.will(Reply(calls=[bash, Call("Read", {"file_path": "~/Desktop/a"})]))
    said = yabby.cli("run", "Look", code=3).stderr
    first, second = (card["id"] for card in yabby.json("approvals"))
    for text in (said, yabby.cli("approvals").stdout):
        assert text.count("?") == text.count("--share") == 1
        assert second in text and "--always" not in text
    yabby.cli("approve", first, "--all", "--always")
    assert "saffron" in model.results[-1]


async def test_always_leaves_out_a_folder_that_another_covers(yabby, model, user_home):
    yabby.write(user_home / "Desktop/a", "saffron")
    read = Call("Read", {"file_path": "~/Desktop/a"})
    write = Call("Write", {"file_path": "~/Desktop/b", "content": "x"})
    model.will(Reply(calls=[read, write, Call("Read", {"file_path": "~/Notes/a"})]))
    yabby.write(user_home / "Notes/a", "x")
    await yabby.say("Go")
    allows = "asking: read and change the files in ~/Desktop; read the files in ~/Notes.\n"
    assert allows in await yabby.say("/approvals")


@pytest.mark.parametrize(
    ("rule", "uses", "words"),
    [
        ("Calendar(mine)", [], "add, move, change and delete events with no guests"),
        ("Calendar(mine/Home)", [], 'in your calendar "Home" (account "mine")'),
        ("MailSend(to:kim@example.org)", [], "send mail to kim@example.org"),
        ("Install", [], "install any Python or npm package"),
        ("WebFetch(domain:example.org)", ["to read"], "read any page of example.org"),
        ("Bash(git log:*)", ["in /shop"], "arguments) with all your access, only in /shop"),
        ("Write(//shop/.venv/**)", [], "change everything in /shop/.venv"),
        ("mcp__browser(shop.example)", [], "use the browser on shop.example"),
        ("mcp__notes__add", [], "use the tool add of notes in any way"),
    ],
)
def test_a_rule_is_said_in_words_and_then_exactly(rule, uses, words):
    said = allowed_by(rule, uses)
    assert words in said and said.endswith(f" [{rule}]")


def test_two_changes_of_settings_are_one_card_with_an_answer_for_each(yabby, model):
    changes = [{"app.theme": "light"}, {"timezone": "Asia/Tokyo"}]
    model.will(Reply(calls=[Call("Settings", {"set": own}) for own in changes]))
    said = yabby.cli("run", "Go", code=3).stderr
    assert said.count("?") == 1 and "1. Change the app's theme" in said
    assert "from dark to light" in said and not re.search("config.yaml|--all", said)
    first, second = re.findall(r"yabby approve (\w+)", said)
    yabby.cli("approve", first, code=3)
    yabby.cli("approve", second)
    assert "Asia/Tokyo" in model.results[-1]


def test_calls_that_need_one_folder_are_one_question_about_it(yabby, model, user_home):
    files = [yabby.write(user_home / "Documents" / name, "x") for name in "abcd"]
    model.will(Reply(calls=[Call("Read", {"file_path": str(file)}) for file in files]))
    said = yabby.cli("run", "Read them", code=3).stderr
    assert "Share ~/Documents to do these 4 things?" in said
    assert said.count("Share ~/Documents") == said.count("outside the folders") == 1
    assert re.findall(r"(\d)\. Read this file \(id", said) == ["1", "2", "3", "4"]
    assert all(str(file) in said for file in files)


async def test_a_card_is_not_only_about_a_folder_if_one_call_needs_more(yabby, model, user_home):
    files = [yabby.write(user_home / "Documents" / name, "x") for name in "ab"]
    reads = [Call("Read", {"file_path": str(file)}) for file in files]
    model.will(Reply(calls=[*reads, Call("Write", {"file_path": "AGENTS.md", "content": "x"})]))
    await yabby.say("Go")
    said = await yabby.say("/approvals")
    assert describe(yabby.approvals).startswith("Do these 3 things?")
    assert "Share ~/Documents to" not in said
    assert (
        "for numbers 1, 2 (Read this file), read the files in ~/Documents. "
        "It allows number 3 (Write this file) only this once."
    ) in said


def test_a_choice_that_the_card_lacks_is_not_named(yabby, model):
    model.will(calls("Write", file_path="AGENTS.md", content="x"))
    said = yabby.cli("run", "Write it", code=3).stderr
    assert "yabby approve" in said
    assert not re.search("--(always|share|all)", said)


async def test_one_slash_command_shares_the_folders_of_a_whole_card(yabby, model, user_home):
    files = [yabby.write(user_home / name / "a", "x") for name in "AB"]
    model.will(Reply(calls=[Call("Read", {"file_path": str(file)}) for file in files]))
    await yabby.say("Read both")
    [command] = re.findall(r"`(/approve \w+ --all --share)`", await yabby.say("/approvals"))
    await yabby.say(command)
    assert yabby.runtime.config.permissions.writable == ["~/A", "~/B"]


def test_a_denial_speaks_to_you_and_tells_the_model_who_denied(yabby, model):
    model.will(calls("Write", file_path="AGENTS.md", content="x"))
    yabby.cli("run", "Write it", code=3)
    [card] = yabby.json("approvals")
    said = yabby.cli("deny", card["id"]).stderr
    history = yabby.cli("sessions", "show", card["session"]).stdout
    for text in (said, history, yabby.cli("audit", "--json").stdout):
        assert "You denied it." in text and "The owner" not in text
    assert model.results == ["The owner denied this call."]


def test_advice_for_the_model_is_left_out_of_a_failure(yabby, model):
    yabby.write("a", "old").chmod(0o444)
    model.will(calls("Write", file_path="a", content="new"))
    assert "Write: a is marked read-only.\n" in yabby.cli("run", "Write it").stderr
    assert model.results == ["a is marked read-only. Ask the owner."]


async def test_always_gives_each_host_its_own_use(yabby, jail):
    await yabby.run("Bash", command="true", hosts=["a.example:8080", "b.example"])
    assert yabby.approvals[0]["saves"] == (
        "let commands send anything to a.example on port 8080 [WebFetch(domain:a.example)]; "
        "let commands send anything to b.example [WebFetch(domain:b.example)]"
    )


def test_in_one_pipe_the_calls_the_reply_and_the_receipt_come_in_order(yabby, model, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    model.will(calls("Write", file_path="AGENTS.md", content="x"), says("Written."))
    yabby.cli("run", "Write it", code=3)
    [card] = yabby.json("approvals")
    printed, _ = yabby.spawn("approve", card["id"], stderr=subprocess.STDOUT).communicate(
        timeout=100
    )
    assert printed.splitlines()[:-1] == ["* Write(AGENTS.md)", "Written."]
