import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.core import events as e
from assistant.features.skills import patches


async def test_openclaws_tool_names_work_behind_the_gate(yabby, user_home):
    await yabby.run("write", path="scratch/a b/n.txt", content="one\n")
    await yabby.run("edit", path="scratch/a b/n.txt", edits=[{"oldText": "one", "newText": "two"}])
    assert "two" in await yabby.run("read", path="scratch/a b/n.txt")
    assert "n.txt" in await yabby.run("ls", path="scratch/a b")
    assert "Bad arguments" in await yabby.run("exec", cmd="ls")
    call = {"command": 'cat n.txt; echo "$A"', "workdir": "scratch/a b", "env": {"A": "it's"}}
    assert await yabby.run("exec", **call, elevated=True) is None
    assert yabby.approvals[0]["tool"] == "Bash"
    await yabby.answer()
    assert yabby.model.results[-1] == "two\nit's"
    yabby.configure(permissions={"deny": ["Read(**/n.txt)"]})
    assert "Denied" in await yabby.run("read", path="scratch/a b/n.txt")


async def test_openclaws_names_for_jobs_messages_and_subagents(yabby, model):
    payload = {"kind": "systemEvent", "text": "Bins out"}
    for name, when in [
        ("weekly", {"kind": "cron", "expr": "0 19 * * 2", "tz": "Europe/Oslo"}),
        ("often", {"kind": "every", "everyMs": 7_200_000}),
        ("once", {"kind": "at", "at": "2099-03-01T09:00:00Z"}),
    ]:
        job = {"name": name, "schedule": when, "payload": payload}
        assert "Saved" in await yabby.run("cron", action="add", job=job)
    await yabby.run("automations", action="remove", jobId="often")
    assert sorted(os.listdir(yabby.home.jobs)) == ["once.md", "weekly.md"]
    await yabby.run("message", action="send", message="Hello")
    assert yabby.events(e.Delivered)[-1].text == "Hello"
    assert await yabby.run("sessions_spawn", task="Look", label="x") == "Done."


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


async def test_several_edits_are_made_whole_or_not_at_all_and_undone_together(yabby):
    old = b"\xef\xbb\xbfone\r\nsame\r\ntwo\r\n"
    file = yabby.write("n.txt", old)
    swap = [{"oldText": "two", "newText": "one"}, {"oldText": "one", "newText": "two"}]
    for wrong in ("three", "wo", ""):
        edits = [*swap, {"oldText": wrong, "newText": "x"}]
        assert "Nothing was changed" in await yabby.run("edit", path="n.txt", edits=edits)
    await yabby.run("edit", path="n.txt", edits=swap)
    assert file.read_bytes() == b"\xef\xbb\xbftwo\r\nsame\r\none\r\n"
    await yabby.say("/undo")
    assert file.read_bytes() == old


async def test_a_patch_adds_changes_and_deletes(yabby):
    file = yabby.workspace / "n.txt"
    added = patch("*** Add File: n.txt", "+a:", "+x", "+b:", "+x", "+c:", "+x")
    await yabby.run("apply_patch", input=added)
    hunks = ["@@ b:", "-x", "+y", "@@", " x", "+z", "*** End of File"]
    await yabby.run("apply_patch", input=patch("*** Update File: n.txt", *hunks))
    for refused in [
        patch("*** Update File: n.txt", "@@", "-a:", "@@", "-missing"),
        patch("*** Update File: n.txt", "*** Move to: m.txt", "@@", "-a:"),
        patch("*** Delete File: n.txt", "*** Add File: m.txt", "+m"),
        added.removesuffix("*** End Patch"),
    ]:
        assert "Nothing was changed" in await yabby.run("apply_patch", input=refused)
    assert file.read_text() == "a:\nx\nb:\ny\nc:\nx\nz\n"
    await yabby.run("apply_patch", input=patch("*** Delete File: n.txt"))
    assert not file.exists()


async def test_a_patch_to_an_instruction_file_asks(yabby):
    file = yabby.write("SOUL.md", "Be kind.\n")
    change = patch("*** Update File: SOUL.md", "-Be kind.", "+Be brief.")
    assert await yabby.run("apply_patch", input=change) is None
    await yabby.restart()
    await yabby.answer()
    assert file.read_text() == "Be brief.\n"


@pytest.mark.parametrize("path", ["~/private.txt", "denied.txt", "link.txt"])
async def test_a_patch_tells_nothing_of_a_file_that_may_not_be_read(yabby, user_home, path):
    (yabby.workspace / "link.txt").symlink_to(yabby.write(user_home / "private.txt", "pin\n"))
    yabby.write("denied.txt", "pin\n")
    yabby.configure(permissions={"deny": ["Read(denied.txt)"]})
    guesses = [patch(f"*** Update File: {path}", f"-{guess}") for guess in ("pin", "other")]
    assert len({await yabby.run("apply_patch", input=guess) for guess in guesses}) == 1


@given(st.text("ab\n", min_size=1), st.text("ab\n"))
def test_the_one_edit_gives_just_the_new_text(old, new):
    _, edit = patches._edit("n.txt", old, new)
    assert old.count(edit["old_string"]) == 1
    assert old.replace(edit["old_string"], edit["new_string"]) == new
