import base64
import io
import os
import re

import pytest
from PIL import Image

from assistant.tui.transcript import Transcript
from tests.harness import calls, says, until
from tests.tui.window import running

pytestmark = pytest.mark.slow


@pytest.fixture
def chart(yabby, model):
    """Red above blue."""
    picture = Image.new("RGB", (400, 100), "red")
    picture.paste("blue", (0, 50, 400, 100))
    picture.save(yabby.write("chart.png", b""))
    model.will(calls("Read", file_path="chart.png"), says("There it is."))


@pytest.mark.parametrize("is_earlier", [False, True])
async def test_a_picture_is_shown_and_opens(yabby, chart, user_home, monkeypatch, is_earlier):
    copy = user_home / "opened.png"
    for name in ("xdg-open", "open"):
        viewer = f'#!/bin/sh\ncp "$1" {copy}.part && rm -r "${{1%/*}}" && mv {copy}.part {copy}\n'
        yabby.write(user_home / "bin" / name, viewer).chmod(0o755)
    monkeypatch.setenv("PATH", f"{user_home}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("DISPLAY", "none")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    if is_earlier:
        await yabby.say("Show the chart")
    async with running(yabby) as window:
        if not is_earlier:
            await window.send("Show the chart")
        assert ("▀" * 72 in await window.shows("There it is.", "o to open")) != is_earlier
        await window.press("tab", "up", "o")
        await until(copy.exists)
        await window.shows("▀" * 72)
        rows = window.app.query_one(Transcript)._rows
        colours = [cell.style.color.name for row in rows for cell in row if cell.text == "▀"]
        assert (colours[0], colours[-1]) == ("#ff0000", "#0000ff")
    assert Image.open(copy).size == (400, 100)


async def test_a_terminal_without_colours_gets_the_offer_alone(yabby, chart, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with running(yabby) as window:
        await window.send("Show the chart")
        assert "▀" * 72 not in await window.shows("There it is.", "o to open")


async def test_ghostty_is_sent_the_picture_itself(yabby, chart, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-ghostty")
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.delenv("NO_COLOR", raising=False)
    async with running(yabby) as window:
        sent = []
        monkeypatch.setattr(window.app._driver, "write", sent.append)
        await window.send("Show the chart")
        screen = await window.shows("There it is.", "o to open")
        rows = window.app.query_one(Transcript)._rows
    [(keys, data)] = re.findall("\x1b_G(.*?);(.*?)\x1b", "".join(dict.fromkeys(sent)))
    keys = dict(pair.split("=") for pair in keys.split(","))
    assert Image.open(io.BytesIO(base64.b64decode(data))).size == (400, 100)
    assert screen.count("\U0010eeee") == int(keys["c"]) * int(keys["r"])
    colours = {cell.style.color.name for row in rows for cell in row if "\U0010eeee" in cell.text}
    assert colours == {f"#{int(keys['i']):06x}"}
