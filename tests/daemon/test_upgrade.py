"""The daemon runs the code that is installed, whatever the version says."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from assistant.daemon.protocol import dial
from tests.harness import wait_for

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A copy of the code, which the commands of the test run."""
    folder = tmp_path / "site"
    for package in ("assistant", "gateways", "workspace_template"):
        shutil.copytree(ROOT / package, folder / package)
    monkeypatch.setenv("PYTHONPATH", f"{folder}:{os.environ['PYTHONPATH']}")
    monkeypatch.chdir(tmp_path)
    return folder


def change(installed):
    with (installed / "gateways/split.py").open("a") as file:
        file.write("# changed\n")


def test_the_next_command_replaces_a_daemon_of_the_same_version(yabby, installed):
    old = yabby.start_daemon()
    assert yabby.json("status")["pid"] == old.pid
    change(installed)
    new = yabby.json("status")["pid"]
    assert (old.wait(30), new != old.pid) == (0, True)
    assert yabby.json("status")["pid"] == new


def test_another_installation_replaces_it_only_if_its_code_differs(yabby, installed, monkeypatch):
    old = yabby.start_daemon()
    other = shutil.copytree(installed, installed.with_name("other"))
    monkeypatch.setenv("PYTHONPATH", f"{other}:{os.environ['PYTHONPATH']}")
    assert yabby.json("status")["pid"] == old.pid
    change(other)
    assert yabby.json("status")["pid"] != old.pid


def test_with_no_command_the_daemon_starts_again_by_itself(yabby, installed):
    quick = "from assistant import cli; import assistant.daemon.hosting as hosting"
    command = [sys.executable, "-c", f"{quick}; hosting.POLL_SECONDS = 0.05; cli.main()"]
    daemon = yabby.spawn("daemon", command=command)
    assert "ready" in daemon.stderr.readline()
    change(installed)
    assert "ready" in daemon.stderr.readline()
    wait_for(lambda: dial(yabby.home.daemon_socket)).close()
    assert yabby.json("status")["pid"] == daemon.pid
