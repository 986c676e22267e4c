"""The model puts one file back, and leaves the rest of its turn."""

import sqlite3
from contextlib import closing

import pytest

from tests.harness import calls


def write(name, content="new"):
    return calls("Write", file_path=name, content=content)


async def test_one_file_of_an_earlier_turn_goes_back_and_undo_still_works(yabby, model):
    a, b = (yabby.write(name, "old") for name in "ab")
    model.will(write("a", "draft"), write("b"), write("a"))
    await yabby.say("Go")
    await yabby.run("Write", file_path="c", content="later")
    model.will(calls("CallTool", name="Restore", input={"file_path": "a"}))
    assert (await yabby.say("Put a back")).changes == ["restored a"]
    assert (a.read_text(), b.read_text()) == ("old", "new")
    await yabby.say("/undo")
    assert a.read_text() == "new"
    await yabby.say("/undo")
    await yabby.say("/undo")
    assert (a.read_text(), b.read_text()) == ("old", "old")


@pytest.mark.parametrize("how", ["alone", "with its folder", "by a command"])
async def test_a_deleted_file_comes_back_with_its_mode(yabby, request, how):
    a, b = (yabby.write(f"box/{name}", name) for name in "ab")
    a.chmod(0o700)
    if how == "by a command":
        request.getfixturevalue("jail")
        await yabby.run("Bash", command="rm -r box")
    else:
        await yabby.run("Delete", file_paths=["box/a", "box/b"] if how == "alone" else ["box"])
    await yabby.run("Restore", file_path="box/a")
    assert (a.read_text(), a.stat().st_mode & 0o777, b.exists()) == ("a", 0o700, False)
    await yabby.say("/undo")
    await yabby.say("/undo")
    assert (a.read_text(), b.read_text()) == ("a", "b")


async def test_what_it_cannot_put_back_is_left_with_the_cause(yabby, model):
    edited = yabby.write("edited", "old")
    yabby.write("moved", "old")
    with closing(sqlite3.connect(yabby.workspace / "shop.db")) as database:
        database.execute("create table prices (cents)")
    move = calls("Move", file_path="moved", to="there")
    model.will(write("edited"), write("made"), move, calls("Delete", file_path="shop.db"))
    await yabby.say("Go")
    edited.write_text("mine")
    causes = {"edited": "has changed", "made": "delete it", "moved": "move it", "shop.db": "/undo"}
    for name, cause in causes.items():
        assert cause in await yabby.run("Restore", file_path=name)
    assert edited.read_text() == "mine"
    assert len(await yabby.call("undo.list")) == 4


async def test_a_link_in_a_deleted_folder_gives_no_access_to_its_target(yabby, user_home):
    private = yabby.write(user_home / "Private/diary", "secret")
    (yabby.write("box/a", "a").parent / "link").symlink_to(private.parent)
    await yabby.run("Delete", file_path="box")
    assert "no plain file" in await yabby.run("Restore", file_path="box/link/diary")
    assert not (yabby.workspace / "box").exists()


async def test_it_asks_where_a_write_would_and_shows_the_diff(yabby):
    file = yabby.write("TOOLS.md", "old\n")
    await yabby.run("Write", file_path="TOOLS.md", content="new\n")
    await yabby.answer()
    await yabby.run("Restore", file_path="TOOLS.md")
    assert file.read_text() == "new\n"
    assert yabby.approvals[0]["preview"].endswith("-new\n+old")
    await yabby.answer()
    assert file.read_text() == "old\n"


@pytest.mark.parametrize(
    "guard",
    [
        {"permissions": {"deny": ["Edit(a)"]}},
        {"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"command": "exit 2"}]}]}},
    ],
)
async def test_a_guard_against_writing_holds(yabby, guard):
    file = yabby.write("a", "old")
    await yabby.run("Write", file_path="a", content="new")
    yabby.configure(**guard)
    assert "Denied" in await yabby.run("Restore", file_path="a")
    assert file.read_text() == "new"


async def test_a_folder_or_a_wrong_name_lists_what_can_go_back(yabby, model, user_home):
    names = ["prices.txt", "private.txt", "old/list.txt"]
    for name in names:
        yabby.write(user_home / "Desktop" / name, name)
    yabby.configure(permissions={"writable": ["~/Desktop"]})
    doomed = ["~/Desktop/prices.txt", "~/Desktop/private.txt", "~/Desktop/old"]
    model.will(calls("Delete", file_paths=doomed), write("~/Desktop/made.txt"))
    await yabby.say("Tidy up", session="other")
    yabby.configure(
        permissions={"writable": ["~/Desktop"], "deny": ["Read(~/Desktop/private.txt)"]}
    )
    assert "(gone: prices.txt, old)" in await yabby.run("Manual")
    for wrong in ("~/Desktop", "~/Desktop/price.txt"):
        listed = (await yabby.run("Restore", file_path=wrong)).splitlines()[1:]
        assert listed == [f"{user_home}/Desktop/{name} (deleted)" for name in names[::2]]
    assert "old/list.txt" in await yabby.run("Restore", file_path="~/Desktop/old")
    assert "Put back" in await yabby.run("Restore", file_path="~/Desktop/prices.txt")
    yabby.configure(permissions={})
    assert "list.txt" not in await yabby.run("Restore", file_path="~/Desktop")


async def test_it_says_where_a_moved_file_went(yabby):
    yabby.write("ticket.txt", "Seat 12")
    await yabby.run("Move", file_path="ticket.txt", to="travel/bremen.txt")
    assert "was moved to travel/bremen.txt" in await yabby.run("Restore", file_path="ticket.txt")
