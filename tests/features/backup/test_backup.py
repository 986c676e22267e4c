import io
import os
import random
import shutil
import sqlite3
import sys
import tarfile
import threading
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from assistant.core.errors import YabbyError
from assistant.features.backup.create import back_up
from tests.harness import KEY, calls, says, until

pytestmark = pytest.mark.slow

TOKEN = "plum-7731-otter"


def contents(backup):
    with tarfile.open(backup) as archive:
        return {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.tar.gz"


def test_a_backup_taken_while_running_restores_on_a_new_machine(yabby, model, backup, user_home):
    yabby.configure(model="local/any")
    yabby.start_daemon()
    model.will(calls("Write", file_path="trip.md", content="Oslo"))
    yabby.cli("run", "--session", "main", "Plan the trip")
    model.will(calls("Write", file_path=str(user_home / "out"), content="x"))
    yabby.cli("run", "Save it", code=3)
    yabby.cli("backup", backup, "--secrets")
    assert "yabby stop" in yabby.cli("restore", backup, code=1).stderr
    yabby.cli("stop")
    shutil.rmtree(yabby.home.root)

    yabby.cli("restore", backup)
    assert (yabby.workspace / "trip.md").read_text() == "Oslo"
    yabby.cli("approve", yabby.json("approvals")[0]["id"])
    assert (user_home / "out").exists()
    yabby.cli("undo", "--session", "main")
    assert not (yabby.workspace / "trip.md").exists()
    yabby.cli("run", "--session", "main", "Where to?")
    assert b"Plan the trip" in model.last.raw


def test_secrets_stay_out_of_a_backup_and_survive_a_restore(yabby, backup):
    yabby.home.env.write_text(f"BOT_TOKEN={TOKEN}\n")
    yabby.config["providers"]["local"]["api_key"] = "${BOT_TOKEN}"
    yabby.configure(model="local/any")
    yabby.home.config.write_text(f"# mine\n{yabby.home.config.read_text()}")
    shutil.copy(yabby.home.env, f"{yabby.home.env}.bak")
    shutil.copy(yabby.home.config, f"{yabby.home.config}~")
    yabby.cli("run", f"My token is {TOKEN}")
    yabby.cli("doctor", code=None)
    yabby.cli("backup", backup)
    files = contents(backup)
    assert not [
        name for name, data in files.items() if TOKEN.encode() in data or KEY.encode() in data
    ]
    assert files["config.yaml"].startswith(b"# mine\n")
    assert b"${BOT_TOKEN}" in files["config.yaml"]

    said = yabby.cli("restore", backup).stdout
    assert "PROVIDERS_ANTHROPIC_API_KEY is not set" in said
    assert TOKEN in yabby.home.env.read_text()
    [aside] = yabby.user_home.glob(".yabby.before-*")
    assert KEY in (aside / "config.yaml").read_text()


def test_a_workspace_elsewhere_is_put_back_only_if_it_is_gone(yabby, backup, user_home):
    yabby.write("stale.md", "From before the move")
    yabby.configure(workspace="~/notes")
    yabby.cli("approvals")
    (note := user_home / "notes/a.md").write_text("then")
    yabby.cli("backup", backup, "--secrets")
    shutil.rmtree(note.parent)
    shutil.rmtree(yabby.home.root)
    yabby.cli("restore", backup)
    assert note.read_text() == "then"
    assert list(user_home.rglob("stale.md")) == [yabby.home.root / "former-workspace/stale.md"]
    note.write_text("now")
    assert "left as it is" in yabby.cli("restore", backup).stdout
    assert note.read_text() == "now"


def test_a_bad_backup_changes_nothing(yabby, backup, tmp_path):
    yabby.cli("approvals")
    yabby.write("photo.jpg", random.Random(1).randbytes(300_000))
    yabby.cli("backup", backup)
    assert "exists" in yabby.cli("backup", backup, code=1).stderr
    before = yabby.home.config.read_text()
    whole = backup.read_bytes()
    for damaged in (whole[:2000], whole[:150_000] + bytes(16) + whole[150_016:]):
        backup.write_bytes(damaged)
        assert "damaged" in yabby.cli("restore", backup, code=2).stderr
    with tarfile.open(escaping := tmp_path / "escaping.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../../outside"), io.BytesIO())
    yabby.cli("restore", escaping, code=2)
    assert not list(tmp_path.rglob("outside"))
    assert yabby.home.config.read_text() == before


async def test_a_message_that_waited_in_the_backup_is_not_acted_on_twice(yabby, model, backup):
    model.will(says("Too late.", delay=600))
    await yabby.send("First")
    await until(lambda: model.requests)
    await yabby.send("Pay the bill", steers=False)
    await yabby.close()
    yabby.cli("backup", backup, "--secrets")
    assert "not sent again: Pay the bill" in yabby.cli("restore", backup).stdout
    await yabby.start(daemon=True)
    await yabby.say("Hello")
    assert not any(b"Pay the bill" in request.raw for request in model.requests)


async def test_a_deleted_folder_comes_back_whatever_its_files_are_called(yabby, backup):
    names = ["Thumbs.db", "uv.lock", "models/a.py", "run.log", "state.db", "index.db", ".env"]
    for name in names:
        yabby.write(f"project/{name}", name)
    (yabby.workspace / "project/empty").mkdir()
    if await yabby.run("Delete", file_path="project") is None:
        await yabby.answer()
    assert not (yabby.workspace / "project").exists()
    await yabby.close()
    yabby.cli("backup", backup, "--secrets")
    yabby.cli("restore", backup)
    yabby.configure()
    await yabby.say("/undo")
    assert [(yabby.workspace / "project" / name).read_text() for name in names] == names
    assert (yabby.workspace / "project/empty").is_dir()


@pytest.mark.parametrize("times", [1, 3])
def test_a_file_that_shrinks_is_read_again_or_named(yabby, backup, monkeypatch, times):
    yabby.cli("approvals")
    file = yabby.write("big.txt", "x" * 10)
    copy, sizes = shutil.copyfileobj, list(range(1, times + 1))

    def shrinking(source, target, *more):
        copy(source, target, *more)
        if sizes and getattr(source, "name", None) == str(file):
            os.truncate(file, sizes.pop())

    monkeypatch.setattr(shutil, "copyfileobj", shrinking)
    if times == 1:
        back_up(yabby.home, backup, with_secrets=False)
        assert contents(backup)["workspace/big.txt"] == b"x"
    else:
        with pytest.raises(YabbyError, match=r"big\.txt kept changing"):
            back_up(yabby.home, backup, with_secrets=False)
        assert os.listdir(backup.parent) == ["home"]


def test_a_folder_that_cannot_be_read_is_named(yabby, backup, monkeypatch):
    yabby.cli("approvals")
    closed, iterdir = yabby.write("closed/a.md", "x").parent, Path.iterdir

    def refusing(folder):  # a mode would not stop root
        if folder == closed:
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refusing)
    with pytest.raises(YabbyError, match="closed: Permission denied"):
        back_up(yabby.home, backup, with_secrets=False)
    assert not backup.exists()


def test_a_link_that_leads_out_of_the_workspace_is_named(yabby, backup, user_home):
    yabby.cli("approvals")
    (yabby.workspace / "vault").symlink_to(user_home)
    assert "vault is saved as a link" in yabby.cli("backup", backup).stderr


def test_a_damaged_database_is_neither_backed_up_nor_restored(yabby, backup):
    yabby.cli("run", "Hello")
    database = yabby.home.database
    with closing(sqlite3.connect(database)) as db:
        db.execute("pragma wal_checkpoint(truncate)")
        [page] = db.execute("select rootpage from sqlite_master where name = 'events'").fetchone()
    with database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "state.db is damaged" in yabby.cli("backup", backup, code=1).stderr
    assert not backup.exists()

    with tarfile.open(backup, "w:gz") as archive:
        archive.add(database, "state.db")
    assert "Nothing was restored" in yabby.cli("restore", backup, code=2).stderr
    assert yabby.home.set_aside() == []

    backup.unlink()
    database.write_bytes(b"")
    assert "truncated" in yabby.cli("backup", backup, code=1).stderr


@pytest.mark.parametrize("daemon_saw_it", [True, False])
async def test_a_restore_does_not_run_a_one_off_job_again(yabby, backup, user_home, daemon_saw_it):
    log = user_home / "paid"
    due = datetime.fromtimestamp(time.time() - 60, UTC).isoformat(timespec="seconds")
    yabby.skew = -3600
    await yabby.start(daemon=True)
    if not daemon_saw_it:
        await yabby.close()
    (yabby.home.jobs / "pay.md").write_text(f"---\nat: {due}\nkind: command\n---\necho x >> {log}")
    if daemon_saw_it:
        await yabby.call("jobs.list")
        await yabby.close()
    yabby.cli("backup", backup, "--secrets")
    yabby.skew = 0
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select ended from job_runs where job = 'pay'"))
    await yabby.close()

    yabby.cli("restore", backup)
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select ended from job_runs where job = 'pay'"))
    assert [run["status"] for run in await yabby.call("jobs.history", name="pay")] == ["missed"]
    assert "- pay, first due" in (await yabby.call("inbox.list"))[0]["text"]
    assert log.read_text() == "x\n"


async def test_a_restore_calls_off_runs_that_were_queued(yabby, backup):
    (await yabby.start()).db.run(
        "insert into job_runs (job, cause, due, status) values ('pay', 'webhook', 0, 'queued')"
    )
    (yabby.home.jobs / "pay.md").write_text("---\nevery: 1d\nkind: command\n---\necho paid")
    await yabby.close()
    yabby.cli("backup", backup, "--secrets")
    assert "a run of the job pay" in yabby.cli("restore", backup).stdout
    await yabby.start(daemon=True)
    assert [run["status"] for run in await yabby.call("jobs.history", name="pay")] == ["missed"]


async def test_a_restore_does_not_make_watched_files_new(yabby, backup, monkeypatch):
    monkeypatch.setattr("assistant.features.jobs.file_trigger.SETTLE_SECONDS", 0.05)
    yabby.write("in/old.txt", "x")
    yabby.home.create()
    (yabby.home.jobs / "file.md").write_text("---\nwatch: in\nkind: command\n---\ncat")
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select files from jobs where name = 'file'"))
    await yabby.close()
    yabby.cli("backup", backup, "--secrets")
    yabby.cli("restore", backup)
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select files from jobs where name = 'file'"))
    new = yabby.write("in/new.txt", "x")
    await until(lambda: runtime.db.value("select ended from job_runs"))
    assert [run["output"] for run in await yabby.call("jobs.history", name="file")] == [str(new)]


def test_a_workspace_whose_drive_is_away_is_not_saved_as_empty(yabby, backup, user_home):
    (notes := user_home / "notes").mkdir()
    (notes / "AGENTS.md").write_text("Be brief.")
    yabby.configure(workspace="~/notes")
    yabby.cli("approvals")
    shutil.rmtree(notes)
    notes.mkdir()
    assert "notes is missing or empty" in yabby.cli("backup", backup, code=2).stderr
    assert not backup.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Python reads extended attributes on Linux")
def test_tags_come_back_from_a_backup(yabby, backup):
    yabby.cli("run", "Hello")
    file = yabby.write("trips/oslo.md", "Oslo")
    tags = {file: "größe".encode(), file.parent: b"\xff\0"}
    for path, value in tags.items():
        os.setxattr(path, "user.xdg.tags", value)
    yabby.cli("backup", backup)
    yabby.cli("restore", backup)
    assert {path: os.getxattr(path, "user.xdg.tags") for path in tags} == tags


def test_a_restore_makes_no_workspace_where_a_drive_is_missing(yabby, backup, tmp_path):
    (workspace := tmp_path / "drive" / "notes").mkdir(parents=True)
    (workspace / "AGENTS.md").write_text("Be brief.")
    yabby.configure(workspace=str(workspace))
    yabby.cli("run", "Hello")
    yabby.cli("backup", backup, "--secrets")
    workspace.rename(tmp_path / "unplugged")
    assert "mounted" in yabby.cli("restore", backup).stdout
    assert not workspace.exists()
    assert (yabby.home.root / "workspace" / "AGENTS.md").read_text() == "Be brief."


def test_a_restore_names_what_is_newer_and_keeps_the_spending(yabby, model, backup):
    yabby.configure(model="local/any", prices={"local/any": {"input": 1000, "output": 1000}})
    yabby.cli("jobs", "add", "old", "Hi", "--every", "1d")
    yabby.cli("run", "Hello")
    yabby.cli("backup", backup, "--secrets")
    yabby.cli("jobs", "add", "tea", "Tea!", "--kind", "reminder", "--at", "1h")
    yabby.cli("config", "set", "budget.daily_usd", "300")
    yabby.write("new.md", "x")
    yabby.cli("run", "Hello again")

    def spending():
        with closing(sqlite3.connect(yabby.home.database)) as db:
            return db.execute("select sum(cost) from spending").fetchone()[0]

    spent = spending()
    said = yabby.cli("restore", backup).stdout
    for name in ("tea.md", "budget.daily_usd", "new.md"):
        assert f"only there: {name}." in said
    assert "forget" in said
    assert spending() == pytest.approx(spent) and spent > 0


async def test_undo_copies_of_env_files_are_saved_only_with_secrets(yabby, backup, tmp_path):
    yabby.write("site/.env", f"STRIPE_KEY={TOKEN}\n")
    yabby.write("shop/.env.local", f"STRIPE_KEY={TOKEN}\n")
    yabby.write("shop/notes.md", "the old notes")
    for path in ("site/.env", "shop"):
        if await yabby.run("Delete", file_path=path) is None:
            await yabby.answer()
    await yabby.close()
    assert not (yabby.workspace / "shop").exists() and not (yabby.workspace / "site/.env").exists()
    yabby.cli("backup", whole := tmp_path / "whole.tar.gz", "--secrets")
    assert b"".join(contents(whole).values()).count(TOKEN.encode()) == 2
    assert "--secrets" in yabby.cli("backup", backup).stderr
    saved = b"".join(contents(backup).values())
    assert TOKEN.encode() not in saved and b"the old notes" in saved


async def test_a_turn_that_ran_during_the_backup_is_given_its_true_cause(yabby, model, backup):
    go = threading.Event()
    model.will(lambda request: go.wait(30) and says("Late."))
    await yabby.send("Think it over")
    await until(lambda: model.requests)
    await yabby.close()
    go.set()
    yabby.cli("backup", backup, "--secrets")
    yabby.cli("restore", backup)
    await yabby.start(daemon=True)
    texts = [item["text"] for item in await yabby.call("inbox.list")]
    assert any("was under way when the backup was made" in text for text in texts)
    assert len(model.requests) == 1
