import pytest

from tests.features.agents.background import Parts, starts
from tests.tui.window import running

pytestmark = pytest.mark.slow


async def test_the_app_shows_a_task_steers_it_and_gets_its_result(yabby, model):
    parts = Parts(model)
    parts.chat.append(starts())
    parts.go.clear()
    await yabby.start(daemon=True)
    async with running(yabby, size=(130, 44)) as window:
        await window.send("Look into this while we talk")
        await window.shows("On it.", "runs in the background")
        await window.visit("today")
        await window.shows("IN THE BACKGROUND", "Compare the flats")
        await window.press("enter")
        await window.shows("Send it a message", "Stop it")
        await window.press("enter")
        await window.shows("Message")
        await window.send("With a lift")
        await window.shows("before its next step")
        parts.go.set()
        await window.visit("chat")
        await window.shows("The second flat is best.")
    assert b"With a lift" in parts.task_requests[-1].raw
    assert not yabby.runtime.db.rows("select * from outbox")
