"""Where a copy-on-write layer, or undoing file by file, would go wrong."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from assistant.changes import git
from tests.features.shell.kit import GIT, bash, plainly, repository, share, tree
from tests.harness import calls

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jail")]

FIX = f"sed -i 's/-/+/' src/add.py && python3 src/add.py && {GIT} commit -qam Fix"


def subjects(work):
    plainly(work, "git fsck --strict")
    return plainly(work, "git log --format=%s").split()


async def test_a_fix_and_its_commit_cost_one_question_and_the_next_none(yabby):
    work = yabby.user_home / "work"
    work.mkdir()
    repository(work)
    assert await bash(yabby, FIX, folders=["~/work"]) is None
    await yabby.answer(scope="share")
    assert not yabby.approvals
    await bash(yabby, f"echo '*.log' > .gitignore; git add -A; {GIT} commit -qm Ignore")
    assert subjects(work) == ["Ignore", "Fix", "First"]
    assert await bash(yabby, "git config core.pager evil") is None


async def test_a_commit_starts_no_housekeeping_that_its_end_would_cut_off(yabby):
    repository(work := share(yabby))
    plainly(work, f"git repack -q; {GIT} commit -qm Second --allow-empty; git repack -q")
    plainly(work, "git config gc.autoPackLimit 1")
    assert "Auto packing" not in await bash(yabby, f"{FIX.replace('-qam', '-am')}; sleep 0.2")
    assert subjects(work) == ["Fix", "Second", "First"]


async def test_undoing_a_commit_keeps_its_objects_whatever_refreshed_the_index(yabby):
    repository(work := share(yabby))
    await bash(yabby, FIX)
    commit = plainly(work, "git rev-parse HEAD").strip()
    plainly(work, "touch -d yesterday src/add.py; git status")
    assert "Left" not in await yabby.say("/undo")
    assert subjects(work) == ["First"]
    assert not plainly(work, "git status --short")
    assert plainly(work, f"git cat-file -t {commit}") == "commit\n"
    await yabby.say("/redo")
    assert subjects(work) == ["Fix", "First"]


@pytest.mark.parametrize("since", [f"{GIT} commit -qm Own --allow-empty", "echo 1 >> src/add.py"])
async def test_refs_index_and_files_go_back_together_or_not_at_all(yabby, since):
    repository(work := share(yabby))
    await bash(yabby, FIX)
    plainly(work, since)
    before = tree(work)
    assert "together or not at all" in await yabby.say("/undo")
    assert tree(work) == before


async def test_a_refreshed_index_is_neither_a_change_nor_a_conflict(yabby):
    repository(work := share(yabby))
    plainly(work, "touch -d yesterday src/add.py")
    await bash(yabby, "git status")
    assert not await yabby.call("undo.list")
    assert await bash(yabby, f"{FIX}; touch .asks") is None
    index = (work / ".git/index").read_bytes()
    plainly(work, "git status")
    assert (work / ".git/index").read_bytes() != index
    await yabby.answer()
    assert subjects(work) == ["Fix", "First"]


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
@pytest.mark.parametrize("version", [2, 4])
def test_an_index_of_any_format_is_understood(tmp_path, hash, version):
    plainly(tmp_path, f"git init -q --object-format={hash}; mkdir d; touch d/a d/ab {'n' * 200} z")
    plainly(tmp_path, f"git add d n*; git add -N z; git update-index --index-version {version}")
    assert git.staged((tmp_path / ".git/index").read_bytes())
    tracked = [git.repository_tracking(tmp_path / name) for name in ("d", "d/ab", "z", "d/b")]
    assert tracked == [tmp_path, tmp_path, tmp_path, None]


async def test_a_database_is_never_changed_while_another_program_has_it_open(yabby):
    work = share(yabby)
    run = "python3 -c \"import sqlite3; d = sqlite3.connect('db'); {}; d.commit(); d.close()\""
    insert = run.format("d.execute('insert into t values (2)')")
    with closing(sqlite3.connect(work / "db", isolation_level=None)) as other:
        other.executescript("pragma journal_mode=wal; create table t (n); insert into t values (1)")
        await bash(yabby, run.format("print(*d.execute('select * from t'))") + " > report")
        assert "Nothing that this command wrote to it was saved" in await bash(yabby, insert)
        assert sorted(tree(work)) == ["db", "db-shm", "db-wal", "report"]
        assert (work / "report").read_text() == "(1,)\n"
        other.execute("insert into t values (3)")
    await bash(yabby, insert)
    with closing(sqlite3.connect(work / "db")) as other:
        assert "has this database open" in await yabby.say("/undo")
        assert other.execute("select n from t").fetchall() == [(1,), (3,), (2,)]
    await yabby.say("/undo")
    with closing(sqlite3.connect(work / "db")) as other:
        assert other.execute("select n from t").fetchall() == [(1,), (3,)]


async def test_a_repository_that_tracks_a_hidden_file_stays_read_only(yabby):
    repository(work := share(yabby, deny=["Read(~/work/src/**)"]))
    assert "git tracks" in await bash(yabby, f"{GIT} commit -qam Oops")
    assert subjects(work) == ["First"]
    assert "history still shows" in str(yabby.runtime.db.rows("select * from inbox"))


async def test_renaming_a_folder_points_to_move(yabby):
    repository(share(yabby))
    assert "Use Move" in await bash(yabby, "git mv src lib")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
async def test_another_groups_file_is_named_as_the_cause(yabby):
    file = yabby.write(share(yabby) / "theirs", "text")
    os.chown(file, 0, 4321)
    file.chmod(0o666)
    assert "another user or group" in await bash(yabby, "echo more >> theirs")


@pytest.mark.slow
def test_a_folder_with_a_drive_inside_stays_read_only_and_the_rest_work(yabby, model):
    drive = share(yabby) / "drive"
    drive.mkdir()
    model.will(calls("Bash", command="touch ~/work/a; touch b; echo ran >> scratch/count"))
    mounted = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", drive, sys.executable, "-m", "assistant"]
    process = yabby.spawn("run", "Go", command=mounted, stderr=subprocess.STDOUT)
    assert process.wait(60) == 0, process.stdout.read()
    assert f"another drive is mounted inside it, at {drive}" in model.results[-1]
    assert (yabby.workspace / "b").exists()
    assert (yabby.workspace / "scratch/count").read_text() == "ran\n"


async def test_a_repository_around_a_shared_folder_is_not_shown(yabby):
    work = share(yabby, deny=["Read(~/work/hidden)"])
    plainly(yabby.user_home, "git init -q; echo figures | tee tax work/hidden; git add work")
    assert "figures" not in await bash(yabby, "cat ~/tax hidden; touch new")
    assert (work / "new").exists()


@pytest.mark.slow
async def test_a_rebase_and_a_venv_work(yabby):
    repository(work := share(yabby))
    branch = f"git switch -qc side; {FIX}; git switch -q main; touch b; git add b"
    rebase = f"{branch}; {GIT} commit -qm Second; {GIT} rebase -q main side; {GIT} stash -q"
    assert await bash(yabby, rebase) is not None, yabby.approvals[0]["reason"]
    assert subjects(work) == ["Fix", "Second", "First"]
    assert await bash(yabby, "python3 -m venv --without-pip .venv") is None
    await yabby.answer()
    assert "/work/.venv" in await bash(yabby, ".venv/bin/python -c 'import sys; print(sys.prefix)'")
    for _ in range(2):
        assert "Left" not in await yabby.say("/undo")
    assert subjects(work) == ["First"]
    assert not (work / ".venv").exists()


@pytest.mark.parametrize("command", ["rm -r app", "mv app/db db", "mv newer app/db"])
async def test_nothing_is_deleted_along_with_a_database_that_is_open(yabby, command):
    work = share(yabby)
    plainly(work, "mkdir app; echo rows > newer")
    with closing(sqlite3.connect(work / "app/db", isolation_level=None)) as other:
        other.execute("create table t (n)")
        before = tree(work)
        assert "None of its changes to files were applied. Another" in await bash(yabby, command)
        assert tree(work) == before
