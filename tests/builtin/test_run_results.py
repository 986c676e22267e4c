"""The reply of a `yabby run` whose card is answered elsewhere."""

import pytest

from assistant.core.events import Delivered
from tests.harness import calls, says


@pytest.mark.parametrize(
    ("source", "surface", "shown"), [("cli", "app", 1), ("cli", "cli", 0), ("app", "app", 0)]
)
async def test_the_app_gets_it_if_the_owner_answered_there(yabby, model, source, surface, shown):
    session = (await yabby.call("sessions.choose"))["name"]
    await yabby.say("Hello")
    model.will(calls("Write", file_path="SOUL.md", content="Be kind"), says("It is kinder now."))
    await yabby.say("Be kinder", session=session, source=source)
    await yabby.answer(surface=surface)
    await yabby.say("Thanks", session=session, source=source)
    texts = [event.text for event in yabby.events(Delivered)]
    assert len(texts) == shown
    assert all(text.startswith("It is kinder now.\n\nChanged: ") for text in texts)
