"""Every view at two sizes. After a change that you have looked at: YABBY_TEST_UPDATE=1 pytest."""

import os
from pathlib import Path

import pytest

from assistant.tui.views import VIEWS
from tests.tui.scene import sound_machine, stage
from tests.tui.window import running

pytestmark = pytest.mark.slow

SNAPSHOTS = Path(__file__).with_name("snapshots")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
async def test_every_view_looks_as_it_did(yabby, size):
    with sound_machine():
        await stage(yabby)
        async with running(yabby, size=size) as window:
            for view in ("chat", *VIEWS):
                screen = await window.visit(view)
                file = SNAPSHOTS / f"{view}-{size[0]}x{size[1]}.txt"
                if os.environ.get("YABBY_TEST_UPDATE"):
                    file.write_text(screen)
                try:
                    await window.until(lambda file=file: window.screen == file.read_text(), 20)
                finally:
                    assert window.screen == file.read_text(), file.name


async def test_every_empty_view_says_what_to_do(yabby):
    advice = {
        "today": "Ask for a reminder",
        "jobs": "Press n",
        "memory": "remember that",
        "permissions": "Press n",
        "connections": "Press n to add one",
        "cost": "Nothing spent yet",
    }
    async with running(yabby, size=(160, 48)) as window:
        await window.shows("What can I do for you?")
        for view, words in advice.items():
            await window.visit(view)
            await window.shows(words)
