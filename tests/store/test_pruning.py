"""Nothing grows without a bound, and the owner's own conversations stay."""

import os
from dataclasses import replace

from assistant.runtime.pruning import prune
from assistant.store import pruning
from assistant.store.catalog import declared
from assistant.store.declarations import BackgroundSessions
from tests.harness import calls, says, until

DAY = 86400


async def live_for(yabby, days):
    for _ in range(0, days, 5):
        await prune(yabby.runtime)
        yabby.skew += 5 * DAY
    await prune(yabby.runtime)


def count(yabby, table):
    return yabby.runtime.db.value(f"select count(*) from {table}")


def sessions(yabby):
    return {name for (name,) in yabby.runtime.db.run("select name from sessions")}


async def run_job(yabby, number):
    (yabby.home.jobs / "log.md").write_text("---\ncron: 0 0 1 1 *\n---\nWrite the log.")
    yabby.model.will(calls("Write", file_path=f"{number}.md", content="x" * 20_000), says("Done."))
    return (await yabby.call("jobs.run", name="log"))["session"]


async def test_all_but_the_owners_conversations_expires_and_the_file_shrinks(yabby, user_home):
    runtime = await yabby.start()
    await yabby.say("My boat is called Quince.", "boat")
    runs = [await run_job(yabby, number) for number in range(6)]
    await yabby.say("Why did you write that?", runs[0])
    yabby.model.will(calls("Write", file_path=str(user_home / "out"), content="x"))
    assert await yabby.say("Save it", "asking") is None
    runtime.outbox.add("telegram", {"text": "Waits"})
    runtime.db.put("http:key", "A reply")
    snapshot = yabby.write(".yabby/browser/page.yml", "x")
    (copy := yabby.home.root / "state.db.before-090").write_text("x")
    draft = yabby.write("scratch/draft.md", "x")
    runtime.db.run("pragma wal_checkpoint(truncate)")
    size = yabby.home.database.stat().st_size

    await live_for(yabby, 25)
    assert sessions(yabby) >= set(runs)
    assert (snapshot.exists(), runtime.db.get("http:key")) == (True, "A reply")

    await live_for(yabby, 400)
    assert sessions(yabby) == {"main", "boat", "asking", runs[0]}
    assert [count(yabby, table) for table in ("inbox", "usage", "spending")] == [0, 0, 0]
    assert (count(yabby, "job_runs"), count(yabby, "outbox")) == (1, 1)
    assert count(yabby, "queue where session = (select id from sessions where name = 'boat')") == 0
    assert (runtime.db.get("http:key"), snapshot.exists(), copy.exists()) == (None, False, False)
    assert draft.exists()
    assert yabby.home.database.stat().st_size < size * 0.8
    await yabby.answer()
    assert (user_home / "out").exists()
    await yabby.say("And its name?", "boat")
    assert b"Quince" in yabby.model.last.raw


async def test_a_frequent_job_keeps_only_its_newest_conversations(yabby, monkeypatch):
    def fewer(kind):
        stores = declared(kind)
        return [replace(s, newest=2) for s in stores] if kind is BackgroundSessions else stores

    monkeypatch.setattr(pruning, "declared", fewer)
    await yabby.start()
    runs = [await run_job(yabby, number) for number in range(4)]
    await prune(yabby.runtime)
    assert sessions(yabby) == {"main", *runs[2:]}


async def test_a_clock_that_is_years_ahead_for_a_while_prunes_nothing(yabby):
    (await yabby.start()).notify_owner("The rent is due.", "test")
    await prune(yabby.runtime)
    for hour in range(24):
        yabby.skew = 1000 * DAY + hour * 3600
        await prune(yabby.runtime)
    assert count(yabby, "inbox") == 1
    await live_for(yabby, 5)  # so it was right after all
    assert count(yabby, "inbox") == 0


async def test_pruning_sessions_by_hand_gives_the_space_back_each_time(yabby):
    for _ in range(2):
        await yabby.say(os.urandom(90_000).hex(), "old")
        yabby.runtime.db.run("pragma wal_checkpoint(truncate)")
        size = yabby.home.database.stat().st_size
        yabby.skew += 100 * DAY
        await yabby.call("sessions.prune", older_than="30d")
        assert yabby.home.database.stat().st_size < size - 150_000


async def test_the_daemon_keeps_pruning_by_itself(yabby, monkeypatch):
    monkeypatch.setattr("assistant.builtin.background.pruning.FIRST_WAIT", 0)
    monkeypatch.setattr("assistant.builtin.background.pruning.WAIT", 0.01)
    runtime = await yabby.start(daemon=True)
    for _ in range(2):
        runtime.notify_owner("The rent is due.", "test")
        runtime.db.run("update inbox set time = time - ?", 100 * DAY)
        await until(lambda: count(yabby, "inbox") == 0)
