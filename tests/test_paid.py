"""A reply that was paid for is never requested again because it could not be stored."""

import pytest

from assistant.core.events import Notice
from assistant.store import database
from tests.harness import says, until


@pytest.mark.parametrize("table", ["usage", "events"])
async def test_a_full_disk_during_a_call_repeats_nothing(yabby, model, monkeypatch, table):
    monkeypatch.setattr(database, "RETRY_SECONDS", 0.01)
    runtime = await yabby.start()
    db, holds = runtime.db, []
    runtime.on_event.append(lambda _, event, seq: isinstance(event, Notice) and holds.append(event))
    model.will(says("Paid for.", delay=0.2))
    sent = await yabby.send("Hello")
    await until(lambda: model.requests)
    # No page can be added, and a write to these tables needs many.
    db.run("create table ballast (data)")
    for name in {table, "events"}:
        db.run(f"""create temp trigger full_{name} before insert on {name}
            begin insert into ballast values (zeroblob(1000000)); end""")
    db.run(f"pragma max_page_count = {db.value('pragma page_count')}")
    await until(lambda: len(holds) >= 3)
    db.run("pragma max_page_count = 1000000")
    ended = await runtime.sessions.get("main").outcome(sent["item"])
    assert (ended.text, len(model.requests)) == ("Paid for.", 1)
    assert (await yabby.call("cost.today"))["spent"] == ended.usage.cost > 0
