import sqlite3
from contextlib import closing

import pytest

from assistant.core.errors import UsageError
from tests.features.workflows import kit
from tests.harness import calls, says, sse

pytestmark = pytest.mark.slow

SECRET = "My locker code is Zyx4711."


def holding(yabby, text):
    """The files of the home with those bytes in them, in any letter case."""
    files = (file for file in yabby.home.root.rglob("*") if file.is_file())
    return [file.name for file in files if text.encode() in file.read_bytes().lower()]


async def forget(yabby, text, **options):
    return await yabby.call("memory.forget", text=text, **options)


async def test_what_is_forgotten_is_nowhere(yabby, model):
    model.will(calls("Remember", text="My locker code is Zyx4711."))
    await yabby.say("I like tea. My locker code is Zyx4711.")
    await yabby.run("Remember", text="I have a cat.")
    await yabby.say("Is it ZYX4711?", session="other")
    assert "ZYX4711" in await yabby.run("Recall", query="zyx4711")
    assert await yabby.run("Remember", text="zyx4711", forget=True) is None
    assert "MEMORY.md: My locker code" in yabby.approvals[0]["preview"]
    await yabby.answer()
    assert b"zyx4711" not in model.last.raw.lower()
    assert b"I like tea." in model.last.raw
    assert (yabby.workspace / "MEMORY.md").read_text().endswith("-->\n- I have a cat.\n")
    assert holding(yabby, "zyx4711") == []
    await yabby.restart(daemon=False)
    await yabby.say("And now?", session="other")
    assert b"zyx4711" not in model.last.raw.lower()
    with closing(sqlite3.connect(yabby.home.root / "index.db")) as index:
        assert index.execute("select count(*) from words('zyx4711')").fetchone() == (0,)


async def test_forgetting_a_word_that_the_journal_uses_breaks_nothing(yabby, model):
    await yabby.say("The owner of the text is a user.")
    for word in ("owner", "text", "user", "done"):
        await yabby.call("memory.forget", text=word)
    with pytest.raises(UsageError, match="three letters"):
        await yabby.call("memory.forget", text="a")
    await yabby.restart(daemon=False)
    assert (await yabby.say("Hello")).status == "done"
    assert "[forgotten]" not in model.last.system


async def test_it_leaves_every_copy_with_its_whole_sentence(yabby, model, user_home):
    runtime = await yabby.start()
    model.will(calls("Remember", text="My locker code is Zyx4701."))
    model.will(calls("Remember", text=SECRET, replaces="locker code"))
    await yabby.say(f"Short. {SECRET}")
    await yabby.say("Zyx4711, as I have said to you more than once, is the locker code.", "title")
    await yabby.say("Zyx4711 is my locker\ncode, you know.", "wrapped")
    (attachment := user_home / "long.txt").write_text(f"{SECRET}\n" * 20_000)
    await yabby.say("Look", files=[str(attachment)])
    await yabby.run("Remember", text="The locker code of the gym is Zyx4702.")  # waits for review
    await yabby.call("sessions.fork", name="main")
    await yabby.say(SECRET, "rewound")
    await yabby.call("memory.search", query="locker")
    await yabby.call("sessions.rewind", name="rewound")
    await yabby.call("app.keep_draft", session="main", text=SECRET)
    model.will(calls("Bash", command="open locker code Zyx4703", sandbox=False))
    assert await yabby.say("Go", "asking") is None
    await yabby.send(SECRET, "asking", steers=False)
    await runtime.sessions.get("asking").settled()
    kit.save(yabby, kit.node("write", "topic"))
    model.will(says(SECRET))
    assert (await kit.wait(yabby, await kit.start(yabby, topic=SECRET)))["status"] == "completed"
    runtime.notify_owner(SECRET, "test")
    runtime.outbox.add("telegram", {"text": SECRET, "note": SECRET})
    runtime.db.run("insert into shown values ('id', json_object('opening', ?), 0)", SECRET)
    yabby.write(".yabby/browser/page.yml", f"- textbox: {SECRET}\n")
    yabby.home.log.write_text(f"ValueError: {SECRET}\n")
    with closing(sqlite3.connect(f"{yabby.home.database}.before-upgrade")) as backup:
        runtime.db.connection.backup(backup)
        backup.execute("drop table drafts")

    assert "still in" not in await forget(yabby, "Locker code")
    assert holding(yabby, "zyx47") == []
    assert "owner: Short. [forgotten]" in (await yabby.call("memory.search", query="short"))["text"]
    await yabby.restart(daemon=False)
    assert (await yabby.say("Hello")).status == "done"


async def test_it_leaves_thinking_that_is_sent_back(yabby, model):
    yabby.configure(model="local/any")
    delta = {"reasoning_content": SECRET, "content": "Noted."}
    model.will(sse({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]}))
    await yabby.say("One")
    await yabby.say("Two")
    assert b"Zyx4711" in model.last.raw
    await forget(yabby, "zyx4711")
    await yabby.say("Three")
    assert b"Zyx4711" not in model.last.raw
    assert holding(yabby, "zyx4711") == []


@pytest.mark.parametrize(
    ("phrase", "before", "after"),
    [
        ("hazelnut", "- I am allergic to hazelnuts.\n- Tea.\n", "- Tea.\n"),
        ("Allergies", "- One allergy.\n- Tea.\n", "- Tea.\n"),
        ("smoke", "- I smoked. Smoking is over.\n- Tea.\n", "- Tea.\n"),
        ("child", "- Two children.\n- Tea.\n", "- Tea.\n"),
        ("орех", "- Аллергия на орехи.\n- Чай.\n", "- Чай.\n"),
        ("locker code", "- Locker-codes: 12.\n- Tea.\n", "- Tea.\n"),
        ("car", "- I care. Caring is good.\n- Two cars.\n", "- I care. Caring is good.\n"),
        ("James", "- I like jam.\n", "- I like jam.\n"),
        ("news", "- A new bike.\n", "- A new bike.\n"),
        ("Ada", "- Ada is ill. Adam is well.\r\n", "- Adam is well.\r\n"),
        ("кот", "- Кот спит.\n- Дом, который мой.\n", "- Дом, который мой.\n"),
        ("Jos", "- José called.\n", "- José called.\n"),
        ("José", "- Jose\u0301 called.\n- Tea.\n", "- Tea.\n"),
        ("密码", "- 我的wifi密码123。好。\n", "- 好。\n"),
        ("Ada's key", "- Ada’s **key** is blue.\n- Tea.\n", "- Tea.\n"),
        ("locker code", "- My locker\n  code is\n  4711.\n  - Tea.\n", "  - Tea.\n"),
        ("locker code", "Tea. My locker\ncode is 4711.\n", "Tea.\n"),
    ],
)
async def test_whole_words_are_found_however_they_are_typed(yabby, phrase, before, after):
    notes = [yabby.write(name, before) for name in ("USER.md", "memory/old/a.txt")]
    await forget(yabby, phrase)
    assert [note.read_bytes().decode() for note in notes] == [after, after]


async def test_undo_still_brings_back_all_the_rest(yabby, model):
    memory = yabby.write("MEMORY.md", "- Ada is ill. I like tea.\n")
    files = {"list.md": b"Adam, Canada\n", "photo.jpg": b"\xff\xd8\0 Ada \0"}
    for name, content in files.items():
        yabby.write(name, content)
        model.will(calls("Delete", file_path=name))
    model.will(calls("Remember", text="I have a cat."))
    await yabby.say("I have a cat.")
    await forget(yabby, "Ada")
    assert "Left" not in await yabby.say("/undo")
    assert memory.read_text() == "- I like tea.\n"
    assert {name: (yabby.workspace / name).read_bytes() for name in files} == files


async def test_the_owner_sees_how_much_will_go_and_what_is_left(yabby, model):
    yabby.write("MEMORY.md", f"- {SECRET}\n" * 25)
    document = yabby.write("gym.md", SECRET)
    model.will(says(SECRET))
    await yabby.say(SECRET)
    (yabby.home.jobs / "gym.md").write_text(f"---\nevery: 1d\nkind: reminder\n---\n{SECRET}")
    preview = await forget(yabby, "locker", dry_run=True)
    assert "(2 messages)" in preview
    assert preview.endswith("And 5 more lines.")
    left = (await forget(yabby, "locker")).splitlines()[1:]
    assert left == ["It is still in gym.md.", f"It is still in {yabby.home.jobs}/gym.md."]
    assert document.read_text() == SECRET


async def test_a_code_goes_with_the_sentence_that_named_it(yabby, model):
    yabby.write("MEMORY.md", "- My locker code is 441792, since 2024.\n- We met in 2024.\n")
    model.will(says("It is 441792."), says("That was in 2024."))
    await yabby.say("Which number opens it?")
    await yabby.say("When did we meet?")
    assert "each sentence with: 441792." in await forget(yabby, "locker code", dry_run=True)
    assert (await forget(yabby, "locker code")).startswith("Erased from 1 note")
    await yabby.say("Hello")
    assert b"441792" not in model.last.raw
    assert b"That was in 2024." in model.last.raw
    assert holding(yabby, "441792") == []


async def test_the_model_forgets_a_code_that_stood_only_in_its_answer(yabby, model):
    model.will(says("It is 441792"))
    await yabby.say("What is my locker code?")
    await yabby.run("Remember", text="locker code", forget=True)
    assert "441792" in yabby.approvals[0]["preview"]
    await yabby.answer()
    assert b"441792" not in model.last.raw
    assert holding(yabby, "441792") == []


async def test_a_value_that_is_kept_or_is_an_ordinary_word_is_offered(yabby, model):
    yabby.write("MEMORY.md", "- The wifi password is marmalade 441792.\n")
    model.will(says("It is marmalade 441792."))
    await yabby.say("What is the wifi password?")
    said = await forget(yabby, "wifi password", values=False)
    assert said.endswith("stay until you forget them: 441792, marmalade.")
    await yabby.say("Hello")
    assert b"It is marmalade 441792." in model.last.raw


@pytest.mark.parametrize(
    ("phrase", "note"),
    [
        ("locker code", "- The code of my locker is blue.\n"),
        ("Haselnuss", "- Keine Haselnüsse.\n"),
        ("Zoe", "- Zoë is ill.\n"),
        ("441792", "- It is 441 792.\n"),
        ("door", "- The door has 441792.\n- Try 441792.\n"),
    ],
)
async def test_it_does_not_sound_like_success_while_a_note_has_the_fact(yabby, model, phrase, note):
    yabby.write("MEMORY.md", note)
    await yabby.run("Remember", text=phrase, forget=True)
    await yabby.answer()
    assert model.results[-1].startswith("It is not wholly forgotten.")
    yabby.write("MEMORY.md", note)
    first, second, *_ = (await forget(yabby, phrase)).splitlines()
    assert first.startswith("It is not wholly forgotten.")
    assert "MEMORY.md" in second


async def test_it_says_so_when_nothing_has_the_words(yabby):
    assert (await forget(yabby, "hazelnut")).startswith("Nothing was erased")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252", "utf-8-sig"])
async def test_a_note_keeps_its_encoding(yabby, encoding):
    note = yabby.write("memory/a.md", "- Café.\r\n- Zoë is ill.\r\n".encode(encoding))
    await forget(yabby, "Zoë")
    assert note.read_bytes() == "- Café.\r\n".encode(encoding)


async def test_a_stray_byte_does_not_hide_a_word(yabby):
    note = yabby.write("MEMORY.md", "- Zoë is ill.\n".encode() + b"- Caf\xe9.\n")
    await forget(yabby, "Zoë")
    assert note.read_bytes() == b"- Caf\xe9.\n"


async def test_it_reaches_scratch_but_not_through_a_link(yabby, user_home):
    draft = yabby.write("scratch/deep/draft.txt", f"Tea. {SECRET}")
    (outside := user_home / "own.txt").write_text(SECRET)
    (yabby.workspace / "scratch/link.txt").symlink_to(outside)
    yabby.write("codes.csv", "locker code,1")
    left = (await forget(yabby, "locker code")).splitlines()[1:]
    assert left == ["It is still in codes.csv.", "It is still in scratch/link.txt."]
    assert (draft.read_text(), outside.read_text()) == ("Tea. [forgotten]", SECRET)


async def test_it_reaches_the_home_that_a_restore_set_aside(yabby, model, tmp_path):
    model.will(calls("Remember", text=SECRET))
    await yabby.say(SECRET)
    await yabby.call("memory.search", query="locker")
    await yabby.close()
    yabby.cli("backup", tmp_path / "b.tar.gz", "--secrets")
    yabby.cli("restore", tmp_path / "b.tar.gz")
    assert len(yabby.home.set_aside()) == 1
    assert yabby.cli("memory", "forget", "locker code", "--yes").stdout.startswith("Erased")
    files = [file for file in yabby.user_home.rglob("*") if file.is_file()]
    assert [file for file in files if b"Zyx4711" in file.read_bytes()] == []


async def test_a_code_in_the_next_sentence_is_offered(yabby):
    yabby.write("MEMORY.md", "- My locker code has changed. It is 441792.\n")
    assert (await forget(yabby, "locker code")).endswith("until you forget them: 441792.")


async def test_a_value_that_means_something_else_elsewhere_is_only_offered(yabby, model):
    yabby.write("MEMORY.md", "- The ring cost 1250, says kim@example.com, order A77123.\n")
    table = yabby.write("scratch/orders.csv", rows := "lamp,A77123,40\n")
    await yabby.say("The rent is 1250. Send the lease to kim@example.com.", session="flat")
    said = await forget(yabby, "ring")
    assert said.endswith("until you forget them: 1250, kim@example.com.")
    assert "It is still in scratch/orders.csv." in said
    assert table.read_text() == rows
    await yabby.say("Hello", session="flat")
    assert b"The rent is 1250. Send the lease to kim@example.com." in model.last.raw


async def test_the_preview_and_the_result_agree_and_offer_no_unrelated_words(yabby, model):
    await yabby.run("Remember", text="The bike lock code is 4417.")
    await yabby.run("Remember", text="I like tea.")
    model.will(says("Marta is in Porto. I have the lock code too."), says("It is 4417."))
    await yabby.say("Marta lives in Porto, and my bike lock code is 4417.")
    await yabby.say("Which number was it?")
    preview = await forget(yabby, "lock code", dry_run=True)
    assert "(3 messages)" in preview
    assert "porto" not in preview.lower()
    result = await forget(yabby, "lock code")
    assert result.startswith("Erased from 1 note, 3 messages, the rest of history")


def test_the_command_fails_while_a_file_of_the_owners_has_the_fact(yabby):
    yabby.write("club/notice.md", "The shed code is 7391.")
    assert "club/notice.md" in yabby.cli("memory", "forget", "7391", "--yes", code=1).stdout


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("Please forget my locker code.", "Please forget [forgotten]"),
        (
            "Forget my locker code marmalade, and remind me to call Bo at nine.",
            "Forget [forgotten], and remind me to call Bo at nine.",
        ),
        (
            "I teach maths, my locker code is marmalade, and my son is 7.",
            "I teach maths, [forgotten], and my son is 7.",
        ),
        (
            "Delete my locker code, it's marmalade, and summarise this week's mail",
            "Delete [forgotten], and summarise this week's mail",
        ),
        ("I changed my locker code, remind me: 4417", "[forgotten]"),
        ("Vergiss marmalade, meinen locker code, und lies die Post.", "[forgotten]"),
        ("My locker code has changed, and my new word is marmalade.", "[forgotten]"),
        ("My locker code has changed, and I picked 4417.", "[forgotten]"),
        ("My word is marmalade, and I use it as my locker code.", "[forgotten]"),
        ("My locker code and my door word are marmalade.", "[forgotten]"),
        ("I told Bo marmalade, my locker code.", "[forgotten]"),
    ],
)
async def test_only_clauses_about_something_else_stay(yabby, model, said, left):
    await yabby.say(said)
    await forget(yabby, "locker code")
    await yabby.say("Hello")
    assert model.last.messages[0]["content"][-1]["text"] == left
    assert holding(yabby, "marmalade") == []


async def test_a_notes_line_keeps_its_other_facts(yabby):
    line = "- I teach maths, my locker code is 4417, and my doctor is bo@example.org.\n"
    note = yabby.write("MEMORY.md", line)
    assert (await forget(yabby, "locker code")).startswith("Erased from 1 note")
    assert note.read_text() == line.replace(" my locker code is 4417,", "")
