import pytest

from tests.harness import wait_for
from tests.real_model import on_real_model, use
from tests.terminal import Terminal

pytestmark = pytest.mark.slow

PATIENCE = 280
TRIES = 3


@on_real_model
@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_real_model_reads_writes_and_runs_an_approved_command(yabby, real_model, protocol):
    use(yabby, real_model, protocol)
    yabby.configure(max_steps=3, permissions={"ask": ["Bash"]})
    yabby.write("door.txt", "The door code is 4711.\n")

    def events(*kinds):
        if not yabby.json("sessions", "list"):
            return []
        shown = (entry["event"] for entry in yabby.json("sessions", "show", "main"))
        return [event for event in shown if event["type"] in kinds]

    def results(tool):
        return [event for event in events("tool_finished") if event["call"]["name"] == tool]

    def ask_until(happened, words):
        """So small a model sometimes only talks."""
        for _ in range(TRIES):
            stops = len(events("turn_ended", "turn_paused"))
            terminal.send(words)
            wait_for(lambda n=stops: len(events("turn_ended", "turn_paused")) > n, PATIENCE, 1)
            if found := happened():
                return found
        pytest.fail(f"The model never obeyed: {words}")

    def written():
        return [one["call"]["input"] for one in results("Write") if not one["result"]["is_error"]]

    def commands():
        return [card for card in yabby.json("approvals") if card["tool"] == "Bash"]

    # It also miscopies arguments, so each effect is compared with the call that it made.
    with Terminal() as terminal:
        terminal.shows("Message Yabby")
        ask_until(
            lambda: "4711" in terminal.screen,
            'Use the Read tool with {"file_path": "door.txt"}. What is the door code?',
        )
        *_, write = ask_until(
            written, 'Use the Write tool with {"file_path": "todo.txt", "content": "buy milk"}.'
        )
        assert (yabby.workspace / write["file_path"]).read_text() == write["content"]
        card, *_ = ask_until(commands, 'Use the Bash tool with {"command": "echo ran"}.')
        terminal.shows("Allow")
        assert card["preview"] == card["input"]["command"]
        assert not results("Bash")
        yabby.spawn("approve", card["id"], "--all")
        assert wait_for(lambda: results("Bash"), interval=1)[0]["outcome"] == "ran"
