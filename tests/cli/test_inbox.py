import json
from argparse import Namespace

from assistant.cli import inbox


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
