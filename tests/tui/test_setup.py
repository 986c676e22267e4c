import socket

import pytest

from assistant.core.errors import UsageError
from tests.harness import KEY, says
from tests.tui.window import running

pytestmark = pytest.mark.slow


async def test_a_message_with_no_model_asks_for_one_and_waits_in_the_box(yabby, model):
    yabby.home.config.unlink()
    async with running(yabby, size=(80, 24)) as window:
        await window.shows("Choose a model")
        await window.press("escape")
        await window.send("Hello")
        await window.shows("Choose a model")
        await window.send("local")
        await window.shows("Connect local")
        await window.press("ctrl+u")
        await window.type([*f"{model.url}/v1", "tab", "tab", *"tiny", "enter"])
        await window.tells("is saved")
        await window.press("enter")
        await window.shows("┃ Hello", "Done.", "tiny · ")


async def test_another_model_is_tried_with_the_address_and_key_that_are_set(yabby, model):
    await yabby.call("setup.save", provider="anthropic", model="claude-haiku-5-5")
    assert KEY in str(model.last.headers)
    assert yabby.runtime.config.model == "anthropic/claude-haiku-5-5"


async def test_each_slip_in_the_form_is_named_and_nothing_is_saved(yabby, model):
    model.will(says("wrong key", status=401))
    before, url = yabby.home.config.read_text(), f"{model.url}/v1"
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        slips = {
            r"no key for openai\.$": {"provider": "openai", "model": "any"},
            r"rejected the key \(401: wrong key\)\.$": {"model": "any", "api_key": "old"},
            "must be a web address": {"base_url": url.removeprefix("http://")},
            "lists no model": {"base_url": url},
            "Is the server running": {"base_url": f"http://127.0.0.1:{silent.getsockname()[1]}"},
            "Time zone": {"timezone": "Atlantis"},
        }
        for words, given in slips.items():
            with pytest.raises(UsageError, match=words):
                await yabby.call("setup.save", **{"provider": "local"} | given)
    assert yabby.home.config.read_text() == before
    assert not yabby.home.env.exists()
