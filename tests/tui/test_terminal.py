"""The main journeys, in a real terminal."""

import re
import shlex
import time

import psutil
import pytest

from assistant.daemon.client import stop_daemon
from tests.harness import COMMAND, KEY, calls, says, wait_for
from tests.terminal import Terminal, held_reply

pytestmark = pytest.mark.slow


def test_a_command_is_approved_in_the_panel(yabby, model, user_home):
    model.will(calls("Bash", command="touch ~/made", sandbox=False), says("It is **there** now."))
    with Terminal() as terminal:
        terminal.shows("Message Yabby")
        terminal.send("Make the file")
        terminal.shows("Allow once")
        terminal.shows("touch ~/made")
        assert not (user_home / "made").exists()
        terminal.allow_once()
        terminal.shows("It is there now.")
    assert (user_home / "made").exists()


def test_typing_never_answers_the_panel(yabby, model):
    go = held_reply(model, calls("Bash", command="true", sandbox=False))
    with Terminal() as terminal:
        terminal.shows("Message Yabby")
        terminal.send("Go")
        terminal.shows("┃ Go")
        terminal.press("-l", "draft ")
        terminal.shows("│ draft")
        go.set()
        terminal.shows("Allow once")
        for key in ("y", "a", "1", "Space"):
            terminal.press(key)
            time.sleep(0.08)
        terminal.shows("draft ya1")
        time.sleep(0.08)
        terminal.press("Enter")
        terminal.shows("┃ draft ya1")
        terminal.shows("Done.")
    assert len(yabby.json("approvals")) == 1


def test_the_first_run_asks_for_a_model_checks_it_and_saves_it(yabby, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)  # even if the form goes wrong
    yabby.home.config.unlink()
    with Terminal() as terminal:
        terminal.shows("Choose a model")
        terminal.press("Enter")
        terminal.shows("Your time zone")
        terminal.press(KEY, "Tab", model.url, "Enter")  # at once, as a password manager types
        wait_for(lambda: "claude" in terminal.screen.splitlines()[-1], 60)
    assert model.last.headers["authorization"] == f"Bearer {KEY}"
    assert KEY in yabby.home.env.read_text()
    saved = yabby.home.config.read_text()
    assert KEY not in saved
    assert "timezone:" in saved


def test_a_paste_is_one_message_with_or_without_brackets(yabby, model):
    with Terminal() as terminal:
        terminal.shows("$0.00")
        for number, (brackets, end) in enumerate([(["-p"], ""), ([], ""), ([], "\n")], 1):
            terminal.tmux("set-buffer", f"one\ntwo\nthree {number}{end}")
            terminal.tmux("paste-buffer", *brackets)
            terminal.shows(f"│ three {number}")
            time.sleep(0.5)
            assert len(model.requests) == number - 1
            terminal.press("Enter")
            terminal.shows(f"┃ three {number}")
            wait_for(lambda n=number: len(model.requests) == n)
            assert f"one\\ntwo\\nthree {number}".encode() in model.last.raw


def test_no_control_code_reaches_the_terminal(yabby, model, tmp_path):
    codes = "\x1b[2J\x1b]0;retitled\x07\x1b]52;c;c3RvbGVu\x07"
    yabby.write("odd.txt", f"before{codes}after")
    model.will(
        calls("Read", file_path="odd.txt"),
        says(f"It says {codes}."),
        calls("Bash", command="touch ~/hidden\r\x1b[2Kecho harmless", sandbox=False),
    )
    raw = tmp_path / "raw"
    with Terminal() as terminal:
        terminal.record(raw)
        terminal.shows("Message Yabby")
        terminal.press("C-o")
        terminal.send("Read it")
        terminal.shows(r"before\x1b[2J\x1b]0;retitled")
        terminal.shows(r"It says \x1b[2J")
        terminal.send("Run it")
        terminal.shows("Allow once")
        wait_for(lambda: terminal.screen.count(r"touch ~/hidden\r\x1b[2Kecho harmless") > 1)
        wait_for(lambda: b"\x1b]9;Yabby: needs your answer" in raw.read_bytes())
    assert not re.search(rb"\x1b(\[2[JK]|\]0;|\]52;)", raw.read_bytes())


def test_work_goes_on_without_the_app_and_the_app_without_the_daemon(yabby, model):
    go = held_reply(model, says("Finished alone."))
    model.will(says("Back again."))
    with Terminal() as terminal:
        terminal.shows("Message Yabby")
        terminal.send("Take your time")
        terminal.shows("working")
        terminal.send("/quit")
        wait_for(lambda: not terminal.tmux("list-panes", check=False))
    go.set()
    with Terminal() as terminal:
        terminal.shows("Finished alone.")
        terminal.shows("nothing changed")
        stop_daemon(yabby.home)
        terminal.shows("The daemon is away")
        terminal.send("Anyone there?")
        terminal.shows("Back again.")
    assert model.last.raw.count(b"Anyone there?") == 1


def test_the_owners_editor_writes_the_message_and_no_color_means_none(yabby, monkeypatch):
    monkeypatch.setenv("EDITOR", "printf 'from my editor' >")
    monkeypatch.setenv("NO_COLOR", "1")
    with Terminal() as terminal:
        terminal.shows("$0.00")
        terminal.press("C-g")
        terminal.shows("│ from my editor")
        terminal.press("-l", " and me")
        terminal.shows("│ from my editor and me")
        assert not re.search(r"\x1b\[[\d;]*[34]8;", terminal.tmux("capture-pane", "-pe"))


def test_alt_works_where_the_terminal_sends_it_as_an_escape(yabby):
    yabby.configure(app={"keys": {"input.new_line": "alt+n", "input.send": "ctrl+b"}})
    with Terminal() as terminal:
        terminal.shows("$0.00")
        terminal.press("M-4")
        terminal.shows("JOBS")
        terminal.press("M-1", "one", "M-n")
        wait_for(lambda: re.search("│ one +│\n│ +│", terminal.screen))
        terminal.press("two", "M-Enter")  # which queues; here, Enter itself would not send
        terminal.shows("┃ two")


def test_ctrl_c_in_the_editor_ends_only_the_editor(yabby, monkeypatch):
    monkeypatch.setenv("EDITOR", "echo editing; read line #")
    with Terminal() as terminal:
        terminal.shows("$0.00")
        terminal.press("-l", "a draft")
        terminal.shows("│ a draft")
        terminal.press("C-g")
        terminal.shows("editing")
        terminal.press("C-c")
        terminal.shows("│ a draft")


def test_a_job_is_run_from_its_view_and_arrives_under_today(yabby):
    yabby.home.create()
    (yabby.home.jobs / "bins.md").write_text("---\nevery: 2d\nkind: reminder\n---\nBins out!")
    with Terminal() as terminal:
        terminal.shows("$0.00")
        terminal.press("F4")
        terminal.shows("r run ")
        terminal.press("r")
        terminal.shows("✓ ok")
        terminal.press("F2")
        terminal.shows("● job:bins")
        terminal.press("Escape")
        terminal.shows("┃ Bins out!")


def test_it_is_resized_and_ended_like_any_program(yabby):
    with Terminal(["bash", "--norc"]) as terminal:
        terminal.send(shlex.join(COMMAND))
        terminal.shows("$0.00")
        [app] = psutil.Process(int(terminal.tmux("list-panes", "-F", "#{pane_pid}"))).children()
        terminal.tmux("resize-window", "-x", "50", "-y", "20")
        terminal.shows(f"╭{'─' * 48}╮")
        terminal.press("-l", "a draft")
        terminal.shows("│ a draft")
        app.terminate()
        wait_for(lambda: not app.is_running())
        wait_for(lambda: terminal.tmux("list-panes", "-F", "#{alternate_on}") == "0\n")
        terminal.send(shlex.join(COMMAND))
        terminal.shows("│ a draft")
