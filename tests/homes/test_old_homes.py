import re
import shutil
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from assistant.features.memory.provenance import LABEL
from tests.homes.make import CARD, PLACEHOLDER, UNCONFINED

HOMES = sorted(path.parent for path in Path(__file__).parent.glob("*/state.sql"))
each_home = pytest.mark.parametrize("saved", HOMES, ids=lambda path: path.name)
since_0_2 = pytest.mark.parametrize("saved", HOMES[1:], ids=lambda path: path.name)


def move_in(yabby, saved):
    """Also sets the clock to an hour after the home was last used, so that nothing has expired."""
    root = yabby.home.root
    shutil.copytree(saved, root, dirs_exist_ok=True)
    yabby.write(".yabby/.keep", "")  # as it had, so that no template is copied in
    for file in [root / "state.sql", *root.rglob("*.json")]:
        file.write_text(file.read_text().replace(PLACEHOLDER, str(yabby.user_home)))
    with closing(sqlite3.connect(yabby.home.database)) as db:
        db.executescript((root / "state.sql").read_text())
        [(last,)] = db.execute("select max(updated) from sessions")
    yabby.skew = last + 3600 - time.time()


def waiting(saved):
    """The ids of the approvals that waited when the home was saved."""
    dump = (saved / "state.sql").read_text()
    return re.findall(r"""INTO "approvals" VALUES\('(\w+)',\d+,'waiting'""", dump)


@each_home
async def test_a_home_from_each_release_opens_whole(yabby, model, user_home, saved):
    move_in(yabby, saved)

    assert (await yabby.say("What is my boat called?")).status == "done"
    assert b"Noted." in model.last.raw
    assert "Quince" in (await yabby.call("memory.search", query="boat"))["text"]
    assert all(row["cost"] > 0 for row in await yabby.call("sessions.list"))
    assert [run["status"] for run in await yabby.call("jobs.history", name="plants")] == ["ok"]
    assert any("Water the plants." in item["text"] for item in await yabby.call("inbox.list"))

    assert [approval["id"] for approval in yabby.approvals] == waiting(saved)
    for id in waiting(saved)[2:]:  # they have a test of their own
        await yabby.call("approvals.answer", id=id, allow=False)
    for _ in range(3):  # the letter's path has moved with the home, so that one asks again
        await yabby.answer()
    assert (user_home / "letter.txt").read_text() == "Hello"
    [run] = await yabby.call("workflows.runs")
    assert (await yabby.call("workflows.wait", id=run["id"]))["state"]["result"] == "News"

    await yabby.say("/undo", "trip")
    assert (yabby.workspace / "trip.md").read_text() == "Oslo"


@since_0_2
async def test_changes_notes_grants_and_tasks_are_as_they_were_left(yabby, model, saved):
    move_in(yabby, saved)
    yabby.configure(permissions={"allow": [f"Bash({UNCONFINED})"]})  # as "always" saved it

    await yabby.say("/undo", "command")
    assert (yabby.workspace / "list.md").read_text() == "Milk"
    assert not (yabby.workspace / "shopping.md").exists()
    await yabby.say("/redo", "poem")
    assert (yabby.workspace / "poem.md").read_text() == "Roses"
    assert "plants" in await yabby.say("/undo", "skip")

    assert LABEL in await yabby.run("Recall", query="ferry")
    [task] = await yabby.call("tasks.list")
    assert (task["status"], task["title"]) == ("done", "Compare the flats")
    assert "Water the plants." in await yabby.say("/snooze 1h")

    assert "tide" in await yabby.run("Bash", command=UNCONFINED, sandbox=False)
    assert f"in {yabby.workspace}" in str(await yabby.call("permissions.show"))  # its binding


@since_0_2
async def test_a_card_and_a_commands_changes_still_wait(yabby, model, saved):
    move_in(yabby, saved)
    await yabby.start()
    assert len(await yabby.call("approvals.list", session="card")) == len(CARD)

    async def allow(session):
        first, *_ = await yabby.call("approvals.list", session=session)
        await yabby.call("approvals.answer", id=first["id"], allow=True, whole_card=True)
        await yabby.runtime.sessions.get(session).settled()

    for _ in range(3):  # each path has moved with the home, and so asks again
        await allow("card")
    assert [(yabby.workspace / name).read_text() for name in CARD] == ["Kind", "Kind"]

    await allow("layer")  # its diff showed the old place, so it is kept and not applied
    kept = re.search(r"is kept in (.*)\.\]", model.results[-1])[1]
    assert [file.read_text() for file in Path(kept).rglob(".tiderc")] == ["Falmouth"]


@each_home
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
    assert len(yabby.approvals) == len(waiting(saved))
