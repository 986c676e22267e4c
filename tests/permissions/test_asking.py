"""`yabby run` with a question, at a terminal."""

import os
import pty
import select
import signal

import pytest

from tests.harness import calls

pytestmark = pytest.mark.slow


@pytest.fixture
def asking(yabby, model):
    """The command at its first question, and a function that types a line at the next one."""
    model.will(*[calls("Bash", command="echo hi", sandbox=False) for _ in range(2)])
    ours, theirs = pty.openpty()
    process = yabby.spawn("run", "Go", stdin=theirs, stderr=theirs)

    def reply(typed):
        shown = b""
        while b"say why not: " not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 4096)
        os.write(ours, typed.encode())

    yield process, reply
    os.close(ours)
    os.close(theirs)


def test_enter_alone_asks_again_and_a_yes_may_cover_the_turn(asking, model):
    process, reply = asking
    reply("\n")
    reply("T\n")
    assert (process.wait(60), model.results) == (0, ["hi", "hi"])


def test_words_deny_and_ctrl_d_leaves_the_question_waiting(asking, yabby, model):
    process, reply = asking
    reply("not now\n")
    reply("\x04")
    assert (process.wait(60), len(yabby.json("approvals"))) == (3, 1)
    assert model.results == ["The owner denied this call. not now"]


def test_an_answer_from_elsewhere_ends_the_wait(asking, yabby):
    process, reply = asking
    reply("")
    yabby.cli("approve", yabby.json("approvals")[0]["id"], "--turn")
    assert (process.wait(60), process.stdout.read()) == (0, "Done.\n")


def test_ctrl_c_withdraws_the_question(asking, yabby):
    process, reply = asking
    reply("")
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), yabby.json("approvals")) == (130, [])
