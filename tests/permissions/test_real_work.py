"""A new owner's first tasks in their own folders, on default settings."""

import os
import subprocess

import pytest

from assistant.core.events import ApprovalRequested
from tests.harness import calls

pytestmark = pytest.mark.slow

SORT = """cd ~/Downloads && for file in *.*; do
  mkdir -p "${file##*.}" && mv "$file" "${file##*.}/"
done"""
TEST = "cd ~/code/shop && python3 -m unittest -q"


def everything(folder):
    return {
        path: (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


async def test_sorting_forty_files_costs_one_question_and_is_undone(yabby, model, user_home, jail):
    downloads = user_home / "Downloads"
    for number in range(40):
        kind = ("pdf", "jpg", "zip", "txt")[number % 4]
        yabby.write(downloads / f"Größe {number}.{kind}", os.urandom(number * 100))
    before = everything(downloads)
    model.will(
        calls("Bash", command="ls ~/Downloads", folders=["~/Downloads"]),
        calls("Bash", command=SORT),
    )
    await yabby.say("Sort my downloads by kind.")
    await yabby.answer(scope="share")
    assert len(yabby.events(ApprovalRequested)) == 1
    assert sorted(os.listdir(downloads)) == ["jpg", "pdf", "txt", "zip"]
    assert len(list(downloads.glob("*/*"))) == 40
    await yabby.say("/undo")
    assert everything(downloads) == before


async def test_a_fix_and_its_commit_cost_one_question_and_the_next_none(
    yabby, model, user_home, jail
):
    shop = user_home / "code/shop"

    def git(*words):
        return subprocess.check_output(["git", "-C", shop, *words], text=True)

    yabby.write(user_home / ".gitconfig", "[user]\nname = Kim\nemail = kim@example.org\n")
    yabby.write(shop / "total.py", "def total(a, b):\n    return a - b\n")
    test = "class Test(unittest.TestCase):\n    def test(self):\n        assert total(1, 2) == 3\n"
    yabby.write(shop / "test_total.py", f"import unittest\nfrom total import total\n{test}")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")

    total = "~/code/shop/total.py"
    model.will(
        calls("Read", file_path=total),
        calls("Bash", command=TEST),
        calls("Edit", file_path=total, old_string="a - b", new_string="a + b"),
        calls("Bash", command=f"{TEST} && git commit -qam 'Add, not subtract'"),
    )
    await yabby.say("Fix the total, test it and commit.", cwd=str(shop))
    assert yabby.approvals[0]["folders"] == ["~/code/shop"]
    await yabby.answer(scope="share")
    assert "FAILED" in model.results[1]
    assert "OK" in model.results[3]

    model.will(
        calls("Write", file_path="~/code/shop/README.md", content="Totals.\n"),
        calls("Bash", command="cd ~/code/shop && git add -A && git commit -qm 'Describe it'"),
    )
    assert await yabby.say("Add a README and commit.", cwd=str(shop))
    assert len(yabby.events(ApprovalRequested)) == 1
    log = git("log", "--format=%an: %s").splitlines()
    assert log == ["Kim: Describe it", "Kim: Add, not subtract", "Kim: Start"]
    assert not git("status", "--porcelain")
    git("fsck", "--strict")


async def test_a_folder_allowed_once_is_changed_by_that_command_alone(yabby, user_home, jail):
    file = yabby.write(user_home / "Downloads/a.txt", "one\n")
    command = "echo two >> ~/Downloads/a.txt"
    assert await yabby.run("Bash", command=command, folders=["~/Downloads"]) is None
    await yabby.answer()
    assert (file.read_text(), yabby.approvals) == ("one\ntwo\n", [])
    assert "`folders`" in await yabby.run("Bash", command=command)
    assert file.read_text() == "one\ntwo\n"
    await yabby.say("/undo")
    assert file.read_text() == "one\n"


async def test_a_folder_is_lent_around_a_shared_one(yabby, user_home, jail):
    yabby.configure(permissions={"writable": ["~/Documents/taxes"]})
    yabby.write(user_home / "Documents/taxes/old", "")
    yabby.write(user_home / "Documents/bill", "12.50")
    await yabby.run("Bash", command="cd ~/Documents; mv bill taxes", folders=["~/Documents"])
    await yabby.answer()
    assert os.listdir(user_home / "Documents") == ["taxes"]
    assert (user_home / "Documents/taxes/bill").read_text() == "12.50"
