"""What can be checked of the macOS sandbox on any system: its profile and its watchdog."""

import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from assistant.permissions.sandbox import macos, programs
from assistant.permissions.sandbox.jail import SandboxView

WORKSPACE = Path("/Users/a/.yabby/workspace")


def profile(port=None, **fields):
    view = SandboxView(WORKSPACE, [WORKSPACE, Path("/Users/a")], [WORKSPACE.parent], **fields)
    return macos.profile(view, [WORKSPACE / "scratch"], port)


def test_other_processes_cannot_be_read():
    text = profile()
    assert not re.search(r"sysctl-read\s*\)", text)
    families = re.findall(r'sysctl-name-prefix "(.*?)"', text)
    assert families and not "kern.procargs2".startswith(tuple(families))
    assert text.index("(deny process-info*)") < text.index("process-info* (target same-sandbox)")


def test_a_folder_inside_a_hidden_one_is_opened_by_the_operation_that_hid_it():
    [rule] = [line for line in profile().splitlines() if f'"{WORKSPACE}")' in line]
    assert rule.startswith("(allow") and "file-read-data" in rule


def test_the_owners_terminals_cannot_be_read():
    pattern = re.search(r'\(deny file-read-data \(regex #"(.*?)"', profile())[1]
    assert re.match(pattern, "/dev/ttys001") and not re.match(pattern, "/dev/urandom")


def test_certificates_are_checked_only_with_a_network():
    assert "trustd" in profile(port=3128) and "trustd" not in profile()


def test_only_apples_bash_gets_its_here_documents_place():
    assert "sh-thd" in profile(env={"PATH": "/bin"})
    assert "/var/tmp" not in profile(env={"PATH": "/opt/homebrew/bin"})


def test_the_selected_xcode_is_shown(monkeypatch, tmp_path):
    (developer := tmp_path / "Xcode-beta.app/Contents/Developer").mkdir(parents=True)
    monkeypatch.setattr(programs, "MAC", True)
    monkeypatch.setattr(programs, "_developer_folder", lambda: developer)
    found = programs.find()
    assert tmp_path / "Xcode-beta.app" in found.support
    assert found.path.index(f"{developer}/usr/bin") < found.path.index("/usr/bin")


@pytest.mark.parametrize("line", ["sleep 60 & echo begun", "echo begun; sleep 60"])
def test_nothing_outlives_the_pipe_that_yabby_holds(line):
    with ExitStack() as cleanup:
        jail = macos.watched(dict(os.environ), cleanup)
        process = subprocess.Popen(
            [*jail.prefix, "sh", "-c", line],
            pass_fds=jail.fds,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdout.readline() == b"begun\n"
    assert process.communicate(timeout=20)[0] == b""  # `sleep` would have held it open
