import errno
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from assistant.changes import disk, expiry
from assistant.changes.edits import Adopt, Put, Remove, Rename
from assistant.changes.files import Files
from assistant.core.messages import ToolCall
from assistant.features.files.tools import move
from assistant.features.files.tools import write as writing
from assistant.home import Home
from tests.harness import calls, require
from tests.homes.make import PLACEHOLDER

pytestmark = pytest.mark.slow

OLD_HOME = Path(__file__).parents[1] / "homes/0.1.0"


def write(path, content="new"):
    return calls("Write", file_path=path, content=content)


def tree(root):
    found = (path for path in root.rglob("*") if ".yabby" not in path.relative_to(root).parts)
    return {
        str(path.relative_to(root)): (path.is_file() and path.read_bytes(), path.lstat().st_mode)
        for path in found
    }


async def test_undo_and_redo_go_back_and_forth_over_whole_turns(yabby, model):
    for name in ("a", "b", "old/deep/c"):
        yabby.write(name, name).chmod(0o640)
    (yabby.workspace / "old/link").symlink_to("nowhere")
    await yabby.start()
    states = [tree(yabby.workspace)]
    model.will(write("a"), write("a", "newer"), write("b", "b"), write("fresh/deep/f"))
    await yabby.say("One")
    states.append(tree(yabby.workspace))
    model.will(
        calls("Move", file_path="b", to="x/"), write("x/b"), calls("Delete", file_path="old")
    )
    model.will(write("old"), calls("Remember", text="I like tea."))
    await yabby.say("Two")
    states.append(tree(yabby.workspace))
    for command, state in [("undo", 1), ("undo", 0), ("redo", 1), ("redo", 2)] * 2:
        assert "Left" not in await yabby.say(f"/{command}")
        assert tree(yabby.workspace) == states[state]
    assert await yabby.say("/redo") == "There is nothing to redo."


def test_the_redo_command_leaves_what_the_owner_wrote_after_the_undo(yabby, model):
    file = yabby.write("a", "old")
    model.will(write("a"))
    yabby.cli("run", "Go")
    yabby.cli("undo")
    file.write_text("mine")
    assert "it has changed since" in yabby.cli("redo", code=1).stdout
    file.write_text("old")
    assert yabby.cli("redo").stdout == "Did again: wrote a.\n"
    assert file.read_text() == "new"


@pytest.mark.parametrize("moved_back", [True, False])
async def test_a_file_that_a_command_ruined_in_scratch_comes_back(yabby, model, moved_back):
    from assistant.permissions import sandbox

    require(not sandbox.problem(), "a sandbox")
    file = yabby.write("list", "b\na\n")
    model.will(calls("Move", file_path="list", to="scratch/"))
    model.will(calls("Bash", command="sort scratch/list > scratch/list"))
    if moved_back:
        model.will(calls("Move", file_path="scratch/list", to="list"))
    await yabby.say("Sort it")
    assert (file if moved_back else yabby.workspace / "scratch/list").read_text() == ""
    assert "Restored list." in await yabby.say("/undo")
    assert file.read_text() == "b\na\n"


async def test_what_cannot_be_undone_is_named_first_and_is_never_passed_unasked(yabby, model):
    yabby.configure(permissions={"allow": ["Bash(mv:*)"]})
    files = [yabby.write(name, name) for name in "abc"]
    await yabby.run("Write", file_path="older", content="x")
    model.will(calls("Delete", file_path="a"), calls("Bash", command="mv b d", sandbox=False))
    assert (await yabby.say("Tidy")).changes == ["ran mv b d", "deleted a"]
    await yabby.run("Bash", command="mv c e", sandbox=False)
    assert (await yabby.say("/undo")).startswith("Cannot be undone: ran mv c e.\n\nAnother undo")
    assert not files[0].exists()
    assert (await yabby.say("/undo")).startswith("Cannot be undone: ran mv b d.\n\nRestored a.")
    assert (yabby.workspace / "older").exists()


async def test_a_change_that_was_left_is_not_marked_undone(yabby):
    await yabby.run("Write", file_path="older", content="x")
    await yabby.run("Write", file_path="a", content="new")
    yabby.write("a", "mine")
    assert "Left a" in await yabby.say("/undo")
    assert [change["undone"] for change in await yabby.call("undo.list")] == [False, False]
    assert await yabby.say("/undo") == "Removed older."
    yabby.write("a", "new")
    assert await yabby.say("/undo") == "Removed a."


async def move_home(yabby, name):
    await yabby.close()
    yabby.home = Home(yabby.home.root.rename(yabby.user_home / name))
    yabby.workspace = yabby.home.root / "workspace"


async def test_undo_after_the_home_has_moved(yabby, model):
    for name in "abc":
        yabby.write(name, name)
    model.will(write("a"), calls("Delete", file_path="b"), calls("Move", file_path="c", to="d"))
    await yabby.say("Go")
    await move_home(yabby, "elsewhere")
    assert (await yabby.call("undo.turn"))["kept"] == []
    assert [(yabby.workspace / name).read_text() for name in "abc"] == ["a", "b", "c"]
    assert not (yabby.user_home / ".yabby").exists()


async def test_a_home_of_the_first_release_that_has_moved(yabby, user_home):
    shutil.copytree(OLD_HOME, yabby.home.root, dirs_exist_ok=True)
    with closing(sqlite3.connect(yabby.home.database)) as db:
        db.executescript((OLD_HOME / "state.sql").read_text().replace(PLACEHOLDER, str(user_home)))
    await move_home(yabby, "elsewhere")
    for command, text in [("/undo", "Oslo"), ("/redo", "Bergen")]:
        await yabby.say(command, "trip")
        assert (yabby.workspace / "trip.md").read_text() == text


@pytest.mark.skipif(sys.platform != "linux", reason="Python has these calls only on Linux")
async def test_tags_survive_an_edit_a_deletion_and_their_undo(yabby):
    file = yabby.write("a", "one")
    os.setxattr(file, "user.xdg.tags", b"tax")
    await yabby.run("Edit", file_path="a", old_string="one", new_string="two")
    assert os.getxattr(file, "user.xdg.tags") == b"tax"
    await yabby.run("Delete", file_path="a")
    await yabby.say("/undo")
    await yabby.say("/undo")
    assert (file.read_text(), os.getxattr(file, "user.xdg.tags")) == ("one", b"tax")


async def test_a_write_never_replaces_what_the_owner_saved_since_the_read(yabby):
    file = yabby.write("list", "milk\n")
    await yabby.run("Read", file_path="list")
    file.write_text("milk\neggs\n")
    await yabby.restart(daemon=False)
    assert "Edited" in await yabby.run("Edit", file_path="list", old_string="milk", new_string="x")
    assert "Read it again" in await yabby.run("Write", file_path="list", content="tea\n")
    assert file.read_text() == "x\neggs\n"
    await yabby.run("Read", file_path="list")
    for content in ("eggs\ntea\n", "tea\n"):
        assert await yabby.run("Write", file_path="list", content=content) == "Replaced list."


async def test_memory_that_the_model_read_in_its_prompt_is_guarded_too(yabby, model):
    file = yabby.write("MEMORY.md", "- One.\n")

    def reply_while_the_owner_saves(request):
        file.write_text("- One.\n- Mine.\n")
        return write("MEMORY.md", "- One.\n- Two.\n")

    model.will(reply_while_the_owner_saves, write("MEMORY.md", "- One.\n- Mine.\n- Two.\n"))
    await yabby.say("Two.")
    assert "has changed" in model.results[0]
    assert file.read_text() == "- One.\n- Mine.\n- Two.\n"


@pytest.mark.parametrize("text", ["- One.\n", "## Remembered\n- One.\n\n## Other\n- Two.\n"])
async def test_a_line_appended_during_remember_stays(yabby, monkeypatch, text):
    file = yabby.write("MEMORY.md", text)
    copy = disk.copy

    def copy_while_the_owner_saves(source, target):
        monkeypatch.setattr(disk, "copy", copy)
        copy(source, target)
        with file.open("a") as opened:
            opened.write("- Mine.\n")

    monkeypatch.setattr(disk, "copy", copy_while_the_owner_saves)
    await yabby.run("Remember", text="I like tea.")
    assert "- Mine." in file.read_text() and "- I like tea." in file.read_text()


async def test_a_change_too_large_for_the_record_asks(yabby):
    os.truncate(yabby.write("films/long.mkv", ""), expiry.MAX_TURN_BYTES + 1)
    assert "Moved" in await yabby.run("Move", file_path="films", to="videos")
    assert await yabby.run("Delete", file_path="videos") is None
    assert "undo keeps" in yabby.approvals[0]["reason"]
    yabby.configure(permissions={"allow": ["Delete"]})
    os.truncate(yabby.write("large", ""), expiry.MAX_TURN_BYTES + 1)
    assert await yabby.run("Delete", file_path="large") == "Deleted large."


async def test_the_oldest_turns_make_room(yabby, monkeypatch):
    monkeypatch.setattr(expiry, "MAX_BYTES", 250_000)
    for name in "abcd":
        yabby.write(name, "x" * 100_000)
        await yabby.run("Write", file_path=name, content="")
    assert [change["label"] for change in await yabby.call("undo.list")] == ["wrote d", "wrote c"]
    assert len(list((yabby.home.root / "undo").iterdir())) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it would fill the real trash")
def test_a_deleted_folder_that_expires_goes_to_the_trash(yabby, model, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(yabby.user_home / "data"))
    yabby.write("taxes/2020.txt", "paid")
    model.will(calls("Delete", file_path="taxes"))
    yabby.cli("run", "Go")
    with closing(sqlite3.connect(yabby.home.database)) as db, db:
        db.execute("update changes set time = time - 31 * 86400")
    model.will(write("a"))
    yabby.cli("run", "Go")
    assert (yabby.user_home / "data/Trash/files/taxes/2020.txt").read_text() == "paid"
    assert "taxes is now in the system's trash" in yabby.json("inbox")[0]["text"]


async def test_a_batch_is_one_change_and_one_that_fails_is_absent(yabby):
    runtime = await yabby.start()
    files = runtime.service(Files)
    paths = [yabby.write(f"many/{number}", "old") for number in range(200)]
    before = tree(yabby.workspace)
    edits = [Put(path, b"new") for path in paths[2:]]
    edits += [Remove(paths[0]), Rename(paths[1], yabby.workspace / "new/place")]
    with pytest.raises(OSError):
        await files.change_many([*edits, Put(paths[5] / "below-a-file", b"")], "ran it", None)
    assert tree(yabby.workspace) == before and await yabby.call("undo.list") == []
    report = await yabby.call("undo.change", id=await files.change_many(edits, "ran it", None))
    assert tree(yabby.workspace) == before
    assert len(report["restored"]) == 200 and "And 188 more." in report["text"]


async def test_a_folder_on_another_drive_comes_back(yabby, monkeypatch):
    rename = Path.rename

    def within_one_folder(source, target):
        if source.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    yabby.write("old/deep/a", "a").chmod(0o600)
    await yabby.start()
    before = tree(yabby.workspace)
    monkeypatch.setattr(Path, "rename", within_one_folder)
    assert await yabby.run("Delete", file_path="old") == "Deleted old."
    await yabby.say("/undo")
    assert tree(yabby.workspace) == before


DIE_AFTER_WRITING = """
import os, signal, sys
from pathlib import Path
from assistant.cli import main

name, replace = sys.argv.pop(1), Path.replace

def replace_then_die(draft, target):
    replace(draft, target)
    if target.parent.name == name:
        os.kill(os.getpid(), signal.SIGKILL)

Path.replace = replace_then_die
main()
"""


def killed(yabby, folder, *words):
    """Run a command, which dies just after its first write in a folder of that name."""
    process = yabby.spawn(folder, *words, command=[sys.executable, "-c", DIE_AFTER_WRITING])
    assert process.wait(60) == -9


def test_a_kill_between_two_files_of_a_change_leaves_it_absent(yabby, model):
    yabby.write("MEMORY.md", "- I live in Oslo.\n")
    yabby.cli("run", "Hello")
    before = tree(yabby.workspace)
    model.will(calls("Remember", text="I live in Rome.", replaces="Oslo"))
    killed(yabby, "memory", "run", "I live in Rome.")
    assert tree(yabby.workspace) != before
    assert yabby.json("undo", "--list") == []
    assert tree(yabby.workspace) == before


def test_an_undo_that_was_killed_is_finished_by_the_next(yabby, model):
    files = [yabby.write(name, "old") for name in ("a", "b")]
    model.will(write("a"), write("b"))
    yabby.cli("run", "Go")
    killed(yabby, "workspace", "undo")
    for command, text in [("undo", "old"), ("redo", "new")]:
        yabby.cli(command)
        assert [file.read_text() for file in files] == [text, text]


@pytest.mark.parametrize(
    ("tool", "input"),
    [("Bash", {"command": "cat l*"}), ("Grep", {"pattern": ".", "output_mode": "content"})],
)
async def test_a_file_that_was_read_without_read_is_guarded_too(yabby, tool, input):
    file = yabby.write("list", "milk\n")
    untouched = yabby.write("other", "old\n")
    assert "milk" in await yabby.run(tool, **input)
    file.write_text("milk\neggs\n")
    assert "Read it again" in await yabby.run("Write", file_path="list", content="Milk\n")
    assert file.read_text() == "milk\neggs\n"
    await yabby.run("Read", file_path="list")
    await yabby.run("Write", file_path="list", content="Milk\nEggs\n")
    await yabby.run("Write", file_path="other", content="new\n")
    assert (file.read_text(), untouched.read_text()) == ("Milk\nEggs\n", "new\n")


@pytest.mark.parametrize(("moved", "to"), [("in/list", "out/list"), ("in", "out")])
async def test_the_guard_follows_a_file_that_is_moved(yabby, moved, to):
    file = yabby.write("in/list", "milk\n")
    await yabby.run("Read", file_path="in/list")
    file.write_text("milk\neggs\n")
    await yabby.run("Move", file_path=moved, to=to)
    assert "Read it again" in await yabby.run("Write", file_path="out/list", content="Milk\n")


async def test_reading_on_does_not_count_as_seeing_an_edit_further_up(yabby):
    file = yabby.write("list", "milk\ntea\n")
    await yabby.run("Read", file_path="list", limit=1)
    file.write_text("oat milk\ntea\n")
    await yabby.run("Read", file_path="list", offset=2)
    assert "Read it again" in await yabby.run("Write", file_path="list", content="Milk\nTea\n")


async def test_a_card_names_every_file_and_shows_a_change_to_a_large_one(yabby, model, tmp_path):
    outside = tmp_path / "unshared"
    outside.mkdir()
    names = [f"{number}.txt" for number in range(60)]
    for name in names:
        (outside / name).touch()
    (large := outside / "large").write_text("line\n" * 300_000 + "rent: 900\n")
    await yabby.start()
    ctx = yabby.runtime.sessions.open("main").context(ToolCall("1", "Delete", {}))
    card, _ = move.delete.preview(ctx, {"file_path": str(outside)})
    assert all(f"delete {outside / name}" in card for name in names)
    edit = {"old_string": "rent: 900", "new_string": "rent: 9", "replace_all": False}
    card, _ = writing.edit.preview(ctx, {"file_path": str(large), **edit})
    assert card.endswith("\n-rent: 900\n+rent: 9")
    card, _ = writing.write.preview(ctx, {"file_path": str(large), "content": "one\ntwo"})
    assert "1,500,010 bytes" in card
    assert card.endswith("\n+one\n+two")


async def test_finished_files_are_adopted_as_one_change_and_never_overwrite(yabby):
    runtime = await yabby.start()
    session = runtime.sessions.open("main")
    mine = yabby.write("mine", "mine")

    async def adopt(*targets):
        edits = [
            Adopt(yabby.write(f"scratch/{number}", target), yabby.workspace / target)
            for number, target in enumerate(targets)
        ]
        await runtime.service(Files).change_many(edits, "made files", session)

    with pytest.raises(FileExistsError):
        await adopt("out/a", "mine")
    assert mine.read_text() == "mine"
    assert not (yabby.workspace / "out").exists()
    await adopt("out/a", "out/deep/b", "out/c")
    await yabby.say("/undo")
    assert not (yabby.workspace / "out").exists()
    await yabby.say("/redo")
    assert (yabby.workspace / "out/deep/b").read_text() == "out/deep/b"


async def test_a_new_file_with_a_moved_files_name_is_not_taken_for_it(yabby):
    file = yabby.write("a", "old")
    await yabby.run("Move", file_path="a", to="b")
    (yabby.workspace / "b").unlink()
    file.write_text("mine")
    assert await yabby.say("/undo") == "Left a as it is: it is no longer at b."
    await yabby.say("/redo")
    assert file.read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "is_named"),
    [
        ("cd . && ls && sha256sum *.md | head -1", False),
        ("ls && touch made", True),
        ("echo $(touch made)", True),
        ("ls > made", True),
        ("LD_LIBRARY_PATH=. ls", True),
    ],
)
async def test_undo_does_not_name_a_command_that_only_reads(yabby, model, line, is_named):
    yabby.configure(permissions={"allow": ["Bash"]})
    write = calls("Write", file_path="list.md", content="x")
    model.will(write, calls("Bash", command=line, sandbox=False))
    receipt = (await yabby.say("Look")).changes
    assert any(change.startswith("ran ") for change in receipt) == is_named
    report = await yabby.say("/undo")
    assert "Removed list.md." in report
    assert ("Cannot be undone" in report) == is_named
