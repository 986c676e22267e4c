import pytest

from tests.harness import wait_for
from tests.real_model import on_real_model, use
from tests.terminal import Terminal

pytestmark = pytest.mark.slow

PATIENCE = 280


@on_real_model
@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_real_model_reads_writes_and_runs_an_approved_command(yabby, real_model, protocol):
    use(yabby, real_model, protocol)
    yabby.configure(max_steps=3, permissions={"ask": ["Bash"]})
    yabby.write("door.txt", "The door code is 4711.\n")

    def finished(turns):
        events = (entry["event"] for entry in yabby.json("sessions", "show", "main"))
        return sum(event["type"] == "turn_ended" for event in events) >= turns

    with Terminal() as terminal:
        terminal.shows("Message Yabby")
        terminal.send('Use the Read tool with {"file_path": "door.txt"}. What is the door code?')
        terminal.shows("4711", PATIENCE)
        wait_for(lambda: finished(1), PATIENCE, interval=1)
        terminal.send('Use the Write tool with {"file_path": "todo.txt", "content": "buy milk"}.')
        wait_for(lambda: finished(2), PATIENCE, interval=1)
        assert "buy milk" in (yabby.workspace / "todo.txt").read_text()
        terminal.send("Use the Bash tool to run this command: touch scratch/ran")
        terminal.shows("Allow once", PATIENCE)
        assert yabby.json("approvals")[0]["preview"] == "touch scratch/ran"
        assert not (yabby.workspace / "scratch/ran").exists()
        terminal.allow_once()
        wait_for((yabby.workspace / "scratch/ran").exists)
