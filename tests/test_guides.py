"""The tutorial's commands and CONTRIBUTING.md's feature, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import calls, require
from tests.standin import Reply

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
CALLS = {
    "Remember that": calls("Remember", text="My daughter is called Mina."),
    "Write a packing": calls("Write", file_path="packing.md", content="Socks"),
    "What does": calls("Read", file_path="~/yabby-note.txt"),
    "Sort ~/": calls(
        "Bash",
        command="cd ~/yabby-papers && for f in *; do mkdir ${f%-*} && mv $f ${f%-*}; done",
        folders=["~/yabby-papers"],
    ),
}
ASKING = re.compile("What does|Sort ~/")


def test_the_tutorials_commands_work_in_order(yabby, model, user_home, monkeypatch):
    require(shutil.which("bwrap"), "bubblewrap, without which `yabby doctor` finds a fault")
    monkeypatch.setenv(
        "PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    )
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    printed = {}
    for line in "".join(blocks).splitlines():
        model.will(*(call for words, call in CALLS.items() if words in line))
        if line == "yabby doctor":
            model.will(lambda request: calls(request.tools[0]["name"]), Reply("Done."))
        command = line
        if " ID" in line:
            command = line.replace("ID", yabby.json("approvals")[0]["id"])
        done = subprocess.run(
            command, shell=True, cwd=user_home, text=True, capture_output=True, input=""
        )
        model.replies.clear()
        assert done.returncode == (3 if ASKING.search(line) else 0), (line, done)
        printed[line] = done.stdout
        if line in ("yabby undo", "yabby redo"):
            assert (yabby.workspace / "packing.md").exists() == (line == "yabby redo")

    assert "Mina" in printed["yabby memory search Mina"]
    assert any(b"Bins go out on Tuesday." in request.raw for request in model.requests)
    assert (user_home / "yabby-papers/2026/2026-rent.txt").exists()
    assert "Put the bins out." in printed["yabby inbox"]
    assert "$2.00" in printed["yabby cost"]
    assert list(user_home.glob("*.tar.gz"))


def test_the_contributors_feature_passes_its_own_tests(tmp_path):
    copy = tmp_path / "copy"
    for folder in ("assistant", "gateways", "workspace_template", "tests"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "pyproject.toml", copy)
    guide = (ROOT / "CONTRIBUTING.md").read_text()
    for name, code in re.findall(r"```(?:python|sql)\n(?:#|--) (\S+)\n(.*?)```", guide, re.DOTALL):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text(code)

    command = [sys.executable, "-m", "pytest", "-q", "tests/features/shopping"]
    done = subprocess.run(command, cwd=copy, text=True, capture_output=True)
    assert re.search(r"\b3 passed in", done.stdout), done.stdout + done.stderr
