import json
from argparse import Namespace

from assistant.cli import inbox, sessions
from assistant.store import events


async def test_a_long_inbox_comes_in_pages_and_reads_as_one(yabby, monkeypatch, capsys):
    runtime = await yabby.start()
    texts = [f"Item {number}" for number in range(5)]
    for text in texts:
        runtime.notify_owner(text, "job:news")
    await yabby.close()
    monkeypatch.setenv("YABBY_HOME", str(yabby.home.root))
    monkeypatch.setattr(inbox, "PAGE", 2)

    def shown(**options):
        inbox.main(Namespace(**{"json": False, "new": False, "limit": None} | options))
        return capsys.readouterr().out

    assert [item["text"] for item in json.loads(shown(json=True))] == texts
    assert [part.split("\n")[1] for part in shown(limit=3).split("\n\n")] == texts[2:]
    assert [item["text"] for item in json.loads(shown(json=True, new=True))] == texts[:2]
    shown()
    assert (shown(new=True), shown(new=True, json=True)) == ("Nothing here.\n", "[]\n")


async def test_an_export_is_the_same_whatever_the_size_of_a_page(yabby, monkeypatch, capsys):
    await yabby.say("First")
    await yabby.run("Glob", pattern="*.md")
    history = await yabby.call("sessions.history", name="main")
    await yabby.close()
    monkeypatch.setenv("YABBY_HOME", str(yabby.home.root))

    def exported(format):
        sessions.export(Namespace(name="main", format=format))
        return capsys.readouterr().out

    whole = exported("markdown")
    assert "First" in whole and "* Glob(*.md)" in whole
    monkeypatch.setattr(events, "EXPORT_PAGE_CHARS", 1)
    assert exported("markdown") == whole
    assert list(map(json.loads, exported("jsonl").splitlines())) == history
