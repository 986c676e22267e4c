"""The example in examples/dice, built as a wheel and installed beside Yabby."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.harness import calls, says, wait_for

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[1] / "examples/dice"


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=EXAMPLE, check=True)
    [wheel] = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site-packages")
    return folder / "site-packages"


@pytest.fixture(autouse=True)
def installed(site_packages, user_home, monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([os.environ["PYTHONPATH"], str(site_packages)])
    )


def test_a_plugin_does_nothing_until_the_owner_enables_it(yabby, model):
    assert "There is no command 'dice'" in yabby.cli("dice", code=2).stderr
    assert "There is no command /roll" in yabby.cli("run", "/roll", code=2).stderr
    yabby.cli("run", "Hello")
    assert b"RollDice" not in model.last.raw


def test_a_running_daemon_follows_a_plugin_that_is_switched_on_and_off(yabby):
    yabby.start_daemon()
    yabby.cli("config", "set", "plugins", "dice")
    yabby.cli("config", "set", "dice.sides", "1")
    assert yabby.cli("dice", "3").stdout == "1 1 1\n"
    assert yabby.cli("run", "/roll").stdout == "It shows 1.\n"
    assert "Roll dice." in yabby.cli("--help").stdout

    yabby.configure()
    assert "There is no command /roll" in yabby.cli("run", "/roll", code=2).stderr


def test_a_plugins_tool_passes_the_gate(yabby, model):
    yabby.configure(plugins=["dice"], dice={"sides": 1})
    model.will(calls("RollDice", count=2))
    yabby.cli("run", "Roll two", code=3)
    [approval] = yabby.json("approvals")
    yabby.cli("approve", approval["id"])
    assert model.results == ["[1, 1]"]

    yabby.configure(permissions={"deny": ["RollDice"]})
    model.will(calls("RollDice"))
    yabby.cli("run", "Again")
    assert model.results[-1].startswith("Denied")


def test_a_plugins_settings_are_checked(yabby):
    yabby.configure(plugins=["dice"], dice={"sides": 0})
    assert "dice.sides" in yabby.cli("run", "Hello", code=2).stderr


def test_a_plugin_that_is_not_installed_is_an_error_with_its_line(yabby):
    yabby.configure(plugins=["dyce"])
    error = yabby.cli("run", "Hello", code=2).stderr
    assert "config.yaml:3: plugins: dyce did not load" in error
    assert "(installed: dice)" in error


def test_a_plugins_chat_gateway_is_set_up_paired_and_shows_cards(yabby, model, tmp_path):
    chat = tmp_path / "chat"
    log = chat / "ada.log"

    def exchange(message, reply):
        wait_for(lambda: not (chat / "ada.txt").exists())
        (chat / "ada.txt").write_text(message)
        wait_for(lambda: log.exists() and reply in log.read_text())

    yabby.start_daemon()
    add = ("gateway", "add", "folder")
    assert "The gateways are" in yabby.cli(*add, code=2).stderr
    yabby.configure(plugins=["dice"], dice={"sides": 1})
    assert "Nothing was saved" in yabby.cli(*add, input=f"{chat}\n", code=2).stderr
    chat.mkdir()
    shown = yabby.cli(*add, input=f"{chat}\n").stdout
    assert "1. Make a folder." in shown

    exchange("Hello", "This assistant is private.")
    exchange(re.search(r"Pairing code: (\w+)", shown)[1], "Paired.")
    [row] = [row for row in yabby.json("gateway", "list") if row["configured"]]
    assert (row["name"], row["ok"], row["owner"]) == ("folder", True, ["ada"])

    model.will(calls("RollDice"), says("You rolled a one."))
    exchange("Roll a die", "Allow RollDice?")
    exchange("yes", "You rolled a one.")
    assert model.results == ["[1]"]
