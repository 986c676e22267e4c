import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.homes.make import PLACEHOLDER

HOMES = sorted(path.parent for path in Path(__file__).parent.glob("*/state.sql"))


@pytest.mark.parametrize("saved", HOMES, ids=lambda path: path.name)
async def test_a_home_from_each_release_opens_whole(yabby, model, user_home, saved):
    shutil.copytree(saved, yabby.home.root, dirs_exist_ok=True)
    with closing(sqlite3.connect(yabby.home.database)) as db:
        db.executescript((saved / "state.sql").read_text().replace(PLACEHOLDER, str(user_home)))

    assert (await yabby.say("What is my boat called?")).status == "done"
    assert b"Noted." in model.last.raw
    assert "Quince" in (await yabby.call("memory.search", query="boat"))["text"]
    assert all(row["cost"] > 0 for row in await yabby.call("sessions.list"))
    assert [run["status"] for run in await yabby.call("jobs.history", name="plants")] == ["ok"]
    assert "Water the plants." in (await yabby.call("inbox.list"))[0]["text"]

    assert len(yabby.approvals) == 2
    for _ in range(3):  # the letter's path has moved with the home, so that one asks again
        await yabby.answer()
    assert (user_home / "letter.txt").read_text() == "Hello"
    [run] = await yabby.call("workflows.runs")
    assert (await yabby.call("workflows.wait", id=run["id"]))["state"]["result"] == "News"

    await yabby.say("/undo", "trip")
    assert (yabby.workspace / "trip.md").read_text() == "Oslo"


@pytest.mark.parametrize("saved", HOMES, ids=lambda path: path.name)
async def test_a_backup_from_each_release_restores_whole(yabby, model, saved):
    backup = saved.with_name(f"{saved.name}.tar.gz")
    yabby.cli("restore", backup)
    with tarfile.open(backup) as archive:
        for member in archive:
            if member.isfile() and member.name != "state.db":
                content = archive.extractfile(member).read()
                assert (yabby.home.root / member.name).read_bytes() == content
    yabby.configure()  # the backup's settings name a model that is gone

    assert (await yabby.say("What is my boat called?")).status == "done"
    assert b"Noted." in model.last.raw
    assert "Quince" in (await yabby.call("memory.search", query="boat"))["text"]
    assert [run["status"] for run in await yabby.call("jobs.history", name="plants")] == ["ok"]
    assert len(yabby.approvals) == 2
