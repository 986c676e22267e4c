"""Write, Edit, Move and Delete: what they keep, what they refuse and what they say."""

import codecs
import io
import zipfile

import pytest

from tests.harness import calls
from tests.permissions.helpers import hook, script

TABLE = "Name;Straße;Größe\r\nJürgen Müller;Königsweg 4;groß\r\nRenée Weiß;Am Bächle 2;klein\r\n"


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
async def test_a_change_keeps_the_encoding_and_the_line_ends(yabby, mark, codec):
    file = yabby.write("a.csv", mark + TABLE.encode(codec))
    await yabby.run("Edit", file_path="a.csv", old_string="groß\nRenée", new_string="süß\nZoë")
    text = TABLE.replace("groß\r\nRenée", "süß\r\nZoë")
    assert file.read_bytes() == mark + text.encode(codec)
    await yabby.run("Write", file_path="a.csv", content="Özlem;Höhe 1;groß\n", append=True)
    assert file.read_bytes() == mark + f"{text}Özlem;Höhe 1;groß\r\n".encode(codec)
    await yabby.run("Write", file_path="a.csv", content=TABLE.replace("\r", ""))
    assert file.read_bytes() == mark + TABLE.encode(codec)


async def test_an_edit_names_a_character_that_the_encoding_lacks(yabby):
    file = yabby.write("a.csv", TABLE.encode("cp1252"))
    result = await yabby.run("Edit", file_path="a.csv", old_string="klein", new_string="→")
    assert "has no '→'" in result
    assert file.read_bytes() == TABLE.encode("cp1252")


async def test_a_binary_document_never_becomes_text(yabby):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "<w:t>rent</w:t>")
    documents = {
        "a.docx": packed.getvalue(),
        "noname": packed.getvalue(),
        "a.pdf": b"%PDF-1.4 rent",
    }
    for name, content in documents.items():
        file = yabby.write(name, content)
        for tool, input in [
            ("Write", {"content": "text"}),
            ("Write", {"content": "text", "append": True}),
            ("Edit", {"old_string": "rent", "new_string": "lease"}),
        ]:
            assert "is not a text file" in await yabby.run(tool, file_path=name, **input)
        assert file.read_bytes() == content
    assert "no valid .xlsx" in await yabby.run("Write", file_path="new.xlsx", content="a,b")
    assert not (yabby.workspace / "new.xlsx").exists()


async def test_write_says_what_it_did_and_an_append_is_undone(yabby):
    write = {"file_path": "list", "content": "milk"}
    assert await yabby.run("Write", **write, append=True) == "Created list."
    assert await yabby.run("Write", **write) == "Replaced list."
    assert await yabby.run("Write", **write, append=True) == "Appended to list."
    assert (yabby.workspace / "list").read_text() == "milk\nmilk"
    await yabby.say("/undo")
    assert (yabby.workspace / "list").read_text() == "milk"


async def test_several_edits_are_made_in_order_or_not_at_all(yabby):
    file = yabby.write("a", "one two two")
    edits = [
        {"old_string": "one", "new_string": "1"},
        {"old_string": "two", "new_string": "2", "replace_all": True},
        {"old_string": "1 2", "new_string": "12"},
    ]
    for input, fault in [
        ({"edits": [*edits, edits[0]]}, "In edit 4, old_string is not in the file"),
        ({"edits": [{"old_string": "one"}]}, "new_string"),
        ({"old_string": "one"}, "Give old_string and new_string"),
    ]:
        assert fault in await yabby.run("Edit", file_path="a", **input)
        assert file.read_text() == "one two two"
    assert await yabby.run("Edit", file_path="a", edits=edits) == "Edited a in 4 places."
    assert file.read_text() == "12 2"


async def test_many_files_are_moved_without_copying_and_deleted_and_brought_back(yabby):
    names = [f"in/{number}.txt" for number in range(40)]
    inodes = [yabby.write(name, name).stat().st_ino for name in names]
    before = tree(yabby.workspace / "in")
    assert await yabby.run("Move", file_paths=names, to="out") == "Moved 40 files to out."
    moved = [name.replace("in/", "out/") for name in names]
    assert [(yabby.workspace / name).stat().st_ino for name in moved] == inodes
    assert "out/39.txt" in await yabby.say("/changes")
    assert await yabby.run("Delete", file_paths=moved) == "Deleted 40 files in out."
    assert not tree(yabby.workspace / "out")
    await yabby.say("/undo")
    await yabby.say("/undo")
    assert tree(yabby.workspace / "in") == before
    assert not (yabby.workspace / "out").exists()


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        (["a/x", "a/gone"], "does not exist"),
        (["a/x", "b/x"], "Two of them would become out/x"),
        (["a/x", "a/taken"], "out/taken already exists"),
        (["a", "a/x"], "which is named too"),
        ([], "Give file_path"),
    ],
)
async def test_one_bad_name_moves_nothing(yabby, names, fault):
    for name in ("a/x", "b/x", "a/taken", "out/taken"):
        yabby.write(name, name)
    assert fault in await yabby.run("Move", file_paths=names, to="out")
    assert set(tree(yabby.workspace / "out")) == {"taken"}
    assert set(tree(yabby.workspace / "a")) == {"x", "taken"}


@pytest.mark.parametrize("old", [b"old", b"new"])
async def test_a_move_replaces_a_file_with_undo_and_redo(yabby, old):
    yabby.write("d/draft", "new")
    folder = yabby.write("d/final", old).parent
    result = await yabby.run("Move", file_path="d/draft", to="d/final", replace=True)
    assert result == "Moved d/draft to d/final, replacing it."
    assert tree(folder) == {"final": b"new"}
    await yabby.say("/undo")
    assert tree(folder) == {"draft": b"new", "final": old}
    await yabby.say("/redo")
    assert tree(folder) == {"final": b"new"}


async def test_many_single_moves_are_one_line_of_the_receipt(yabby, model):
    for number in range(6):
        yabby.write(f"{number}.txt", "text")
        model.will(calls("Move", file_path=f"{number}.txt", to="out/"))
    model.will(calls("Write", file_path="index", content="six"))
    assert (await yabby.say("Tidy up.")).changes == ["wrote index", "moved 6 files"]
    assert "moved 5.txt to out/5.txt" in await yabby.say("/changes")


async def test_a_hook_sees_each_file_and_each_edit_of_a_call(yabby, user_home):
    # It knows only single calls, as a guard from Claude Code does.
    body = "grep -v 'file_paths\\|\"edits\"' | grep -q precious && exit 2; exit 0"
    guard = script(user_home / "guard", body)
    yabby.configure(hooks={"PreToolUse": hook(guard, "Write|Edit")})
    yabby.write("plain", "one two")
    yabby.write("precious", "")
    edits = [
        {"old_string": "one", "new_string": "1"},
        {"old_string": "two", "new_string": "precious"},
    ]
    assert "Denied" in await yabby.run("Delete", file_paths=["plain", "precious"])
    assert "Denied" in await yabby.run("Move", file_paths=["plain", "precious"], to="out")
    assert "Denied" in await yabby.run("Edit", file_path="plain", edits=edits)
    assert "Edited" in await yabby.run("Edit", file_path="plain", edits=edits[:1])


async def test_filing_an_attachment_needs_no_question(yabby, model, user_home):
    (sent := user_home / "receipt.txt").write_text("12.50")

    def file_it(request):
        [kept] = yabby.workspace.glob(".yabby/*/*receipt.txt")
        return calls("Move", file_path=str(kept), to="receipts/may.txt")

    model.will(file_it)
    assert await yabby.say("File this.", files=[str(sent)])
    assert (yabby.workspace / "receipts/may.txt").read_text() == "12.50"
    assert await yabby.run("Move", file_path="receipts/may.txt", to=".yabby/1/") is None


async def test_a_file_that_was_moved_is_read_in_its_new_place_unless_that_is_closed(yabby):
    yabby.write("bill.txt", "Gas: 40")
    await yabby.run("Move", file_path="bill.txt", to="bills/")
    text = await yabby.run("Read", file_path="bill.txt")
    assert text.startswith("[It was moved to bills/bill.txt.]") and "Gas: 40" in text
    yabby.configure(permissions={"ask": ["Read(bills/**)"]})
    assert (await yabby.run("Read", file_path="bill.txt")).endswith("bill.txt does not exist.")
