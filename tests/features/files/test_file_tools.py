import io
import json
import os
import re
import tracemalloc

import pytest
from PIL import Image

from assistant.core.events import ToolFinished
from assistant.features.files import editing as _editing

pytestmark = pytest.mark.slow


async def test_read_pages_through_a_large_result_to_its_last_line(yabby):
    cut = await yabby.run("Bash", command="seq 100000")
    assert len(cut) < 31_000
    kept = re.search(r"Read on (\S+)\]", cut)[1]
    assert await yabby.run("Read", file_path=kept, offset=50_000, limit=1) == (
        "50000\t50000\n[There is more: go on with offset=50001.]"
    )
    assert await yabby.run("Read", file_path=kept, offset=100_000) == "100000\t100000"


async def test_read_shows_a_picture(yabby, model):
    Image.new("RGB", (20, 20), "red").save(data := io.BytesIO(), "png")
    yabby.write("red.PNG", data.getvalue())
    await yabby.run("Read", file_path="red.PNG")
    assert (
        model.last.messages[-1]["content"][0]["content"][1]["source"]["media_type"] == "image/png"
    )


async def test_read_says_why_it_cannot(yabby):
    os.mkfifo(yabby.workspace / "pipe")
    yabby.write("blob", b"\0\1\2")
    yabby.write("bad.pdf", b"%PDF-1.4 and no more")
    yabby.write("bad.png", b"\x89PNG and no more")
    causes = {"pipe": "regular", "blob": "binary", "none": "not exist", ".": "folder"}
    for name, cause in (
        causes | {"bad.pdf": "cannot be read", "bad.png": "cannot be read"}
    ).items():
        assert cause in await yabby.run("Read", file_path=name)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"one\ntwo\nend", b"1\n2\n3\nend"),
        (b"\xef\xbb\xbfone\r\ntwo\r\nend\r\n", b"\xef\xbb\xbf1\r\n2\r\n3\r\nend\r\n"),
        (b"caf\xe9\r\none\ntwo\n\n\n", b"caf\xe9\r\n1\n2\n3\n\n\n"),
    ],
)
async def test_an_edit_changes_no_byte_that_it_was_not_asked_to(yabby, before, after):
    file = yabby.write("a.txt", before)
    file.chmod(0o750)
    await yabby.run("Edit", file_path="a.txt", old_string="one\ntwo", new_string="1\n2\n3")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o750)


async def test_an_edit_must_name_one_place(yabby):
    file = yabby.write("a.txt", "x x")
    assert "2 times" in await yabby.run("Edit", file_path="a.txt", old_string="x", new_string="y")
    assert "not in" in await yabby.run("Edit", file_path="a.txt", old_string="z", new_string="y")
    await yabby.run("Edit", file_path="a.txt", old_string="x", new_string="y", replace_all=True)
    assert file.read_text() == "y y"


async def test_glob_and_grep_stay_inside_the_folder(yabby, user_home):
    (user_home / "private.md").write_text("quince outside")
    yabby.write("notes/a.md", "first\r\nQuince jam\r\nquince tree\r\n")
    yabby.write("notes/deep/b.txt", "quince")
    (yabby.workspace / "notes/link.md").symlink_to(user_home / "private.md")
    assert await yabby.run("Glob", pattern="notes/**/*.{md,txt}") == "notes/a.md\nnotes/deep/b.txt"
    found = await yabby.run("Grep", pattern="(?i)^quince", glob="*.md", output_mode="content")
    assert found == "notes/a.md:2:Quince jam\nnotes/a.md:3:quince tree"
    assert await yabby.run("Grep", pattern="quince", output_mode="count") == (
        "notes/a.md:1\nnotes/deep/b.txt:1"
    )
    assert "not a regular expression" in await yabby.run("Grep", pattern="(")
    assert await yabby.run("Glob", pattern="../../*.md") is None


async def test_an_edit_of_thousands_of_lines_is_shown_as_one_replacement(yabby):
    file = yabby.write("a.csv", "".join(f"{n},{'old' * (n % 2)}\n" for n in range(4000)))
    await yabby.run("Edit", file_path="a.csv", old_string="old", new_string="new", replace_all=True)
    assert file.read_text().count("new") == 2000
    diff = yabby.events(ToolFinished)[-1].result.details["diff"]
    assert "@@ -1,4000 +1,4000 @@\n-0,\n-1,old\n" in diff


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\rb\rc", "a\nb", "1\n2", b"1\r2\rc"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "1\n2", b"1\r\n2\r\n"),
        (b"a\r\nb", "b", "1\n2", b"a\r\n1\r\n2"),
        (b"a\r\nb\r\n", "\r\n", "\n", b"a\nb\n"),
        (b"a\r\nb", "a\n\nb", "x", b"a\r\nb"),
    ],
)
async def test_an_edit_takes_any_line_end_as_read_shows_it(yabby, before, old, new, after):
    file = yabby.write("a.txt", before)
    await yabby.run("Edit", file_path="a.txt", old_string=old, new_string=new, replace_all=True)
    assert file.read_bytes() == after


async def test_a_rewritten_file_keeps_its_bom_and_line_ends(yabby):
    file = yabby.write("a.csv", "a;b\r\n".encode("utf-8-sig"))
    await yabby.run("Write", file_path="a.csv", content="ä;b\n1;2\n")
    assert file.read_bytes() == "ä;b\r\n1;2\r\n".encode("utf-8-sig")
    assert await yabby.run("Grep", pattern="^ä;b$", output_mode="content") == "a.csv:1:ä;b"


async def test_a_large_file_is_not_held_more_often_than_needed(yabby, monkeypatch):
    file = yabby.write("a.log", "a line of a log, é\n" * 2**20 + "needle\n")
    size = file.stat().st_size
    await yabby.run("Grep", pattern="needle")  # so that all is imported

    async def copies_held(work):
        tracemalloc.start()
        try:
            assert "a.log" in await work
            return tracemalloc.get_traced_memory()[1] / size
        finally:
            tracemalloc.stop()

    edit = {"file_path": "a.log", "old_string": "needle", "new_string": "épingle"}
    assert await copies_held(yabby.run("Grep", pattern="needle")) < 0.5
    assert await copies_held(yabby.run("Edit", **edit)) < 2.7
    assert await copies_held(yabby.say("/undo")) < 0.5
    assert file.stat().st_size == size
    monkeypatch.setattr(_editing, "MAX_EDIT_BYTES", 2**20)
    assert "up to 1 MB" in await yabby.run("Edit", **edit)


async def test_a_change_that_was_not_meant_is_refused(yabby):
    (file := yabby.write("deed.txt", "mine")).chmod(0o444)
    assert "read-only" in await yabby.run("Write", file_path="deed.txt", content="")
    assert "names a folder" in await yabby.run("Write", file_path="new/", content="")
    assert file.read_text() == "mine" and not (yabby.workspace / "new").exists()
    assert await yabby.run("Write", file_path="$HOME/a", content="") is None


async def test_a_name_that_only_looks_the_same_is_spelt_out(yabby):
    yabby.write(real := "Shot at 9.41\u202fAM.txt", "a")
    result = await yabby.run("Move", file_path="Shot at 9.41 AM.txt", to="b")
    assert json.loads(re.search('".*"', result)[0]) == real


async def test_patterns_as_models_write_them(yabby):
    for name in ("in/Scans/A.PDF", "in/Scans/old/b.pdf", "in/c.md", "in/d.txt"):
        yabby.write(name, "quince")
    for pattern, expected in {
        "in/*": "in/Scans/ in/c.md in/d.txt",
        "in/Scans/": "in/Scans/old/ in/Scans/A.PDF",
        "in/*/": "in/Scans/",
        "in/**/": "in/Scans/ in/Scans/old/",
        "**/*.pdf": "in/Scans/A.PDF in/Scans/old/b.pdf",
    }.items():
        assert (await yabby.run("Glob", pattern=pattern)).split() == expected.split(), pattern
    for glob in ("*.md, *.txt", "*.{md,txt}", "!*.pdf", "./*"):
        assert await yabby.run("Grep", pattern="q", path="in", glob=glob) == "in/c.md\nin/d.txt"


async def test_grep_takes_claude_codes_flags(yabby):
    yabby.write("a.txt", "one\nQuince\n\nfour\nfive\nquince\n")

    async def grep(**flags):
        found = await yabby.run(
            "Grep", pattern="quince", path="a.txt", output_mode="content", **flags
        )
        return found.replace("a.txt", "").split("\n")

    assert await grep(**{"-B": "1"}) == ["-5-five", ":6:quince"]
    around = ["-1-one", ":2:Quince", "-3-", "-5-five", ":6:quince"]
    assert await grep(**{"-i": True, "-C": 1, "-A": None}) == around
    second, more = await grep(**{"-i": True}, context=1, offset=1, head_limit=1)
    assert (second, "There are more" in more) == (":2:Quince", True)
    assert "-A" in (await grep(**{"-A": "lots"}))[0]


async def test_an_accent_that_is_stored_apart_from_its_letter_is_found(yabby):
    file = yabby.write("a.txt", "Ko\u0308ln\n")
    assert await yabby.run("Grep", pattern="^Köln$") == "a.txt"
    await yabby.run("Edit", file_path="a.txt", old_string="Köln", new_string="Bonn")
    assert file.read_text() == "Bonn\n"
