"""Long work shows its progress, and holds up neither a reminder nor a reply.

Nothing is timed. The work is stopped in its middle, and the rest must happen while it stands.
"""

import asyncio
import sqlite3
import threading
from argparse import Namespace
from contextlib import closing

import pytest

from assistant.core.events import Notice
from assistant.features.jobs import jobfile
from assistant.features.memory import cli, progress
from assistant.features.memory.store import index
from assistant.store import erasing, events, rewriting
from tests.features.memory.test_forget import SECRET, forget, holding
from tests.harness import until


class Stall:
    """Makes a function stand still until it is released."""

    def __init__(self, monkeypatch, owner, name):
        self.reached, self.released = threading.Event(), threading.Event()
        real = getattr(owner, name)

        def stalled(*arguments, **options):
            assert threading.current_thread() is not threading.main_thread()
            self.reached.set()
            assert self.released.wait(30)
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, stalled)


async def remind_and_reply(yabby):
    reminder = jobfile.render({"kind": "reminder", "every": "1d"}, "Feed the cat.")
    (yabby.home.jobs / "cat.md").write_text(reminder)
    await yabby.call("jobs.run", name="cat")
    assert "Feed the cat." in (await yabby.call("inbox.list"))[-1]["text"]
    assert (await yabby.say("Hello", "other")).status == "done"


@pytest.mark.parametrize(
    ("owner", "name", "step"),
    [(erasing, "messages_holding", "1 of 5"), (erasing, "survey", "3 of 5")],
)
async def test_while_forgetting_searches(yabby, monkeypatch, owner, name, step):
    await yabby.start(daemon=True)
    await yabby.say(SECRET)
    stall = Stall(monkeypatch, owner, name)
    forgetting = asyncio.create_task(forget(yabby, "zyx4711"))
    await until(stall.reached.is_set)
    await remind_and_reply(yabby)
    assert step in await yabby.call("memory.progress")
    stall.released.set()
    assert (await forgetting).startswith("Erased from")
    assert holding(yabby, "zyx4711") == []
    assert await yabby.call("memory.progress") == ""


async def test_what_is_said_after_the_search_is_forgotten_too(yabby, monkeypatch):
    runtime = await yabby.start()
    await yabby.say(SECRET)
    scan = runtime.db.scan

    async def scan_then_say(read):
        found = await scan(read)
        await yabby.say(SECRET, "other")
        runtime.notify_owner(SECRET, "job:a")
        return found

    monkeypatch.setattr(runtime.db, "scan", scan_then_say)
    await forget(yabby, "zyx4711")
    assert holding(yabby, "zyx4711") == []


async def test_what_is_repeated_after_the_erasing_is_forgotten_too(yabby, monkeypatch):
    await yabby.start(daemon=True)
    await yabby.say(SECRET)
    stall = Stall(monkeypatch, rewriting._Attempt, "vacuum")
    forgetting = asyncio.create_task(forget(yabby, "zyx4711"))
    await until(stall.reached.is_set)
    await yabby.say(SECRET, "other")
    await yabby.call("memory.search", query="zyx4711")
    stall.released.set()
    assert (await forgetting).startswith("Erased from")
    assert holding(yabby, "zyx4711") == []


async def test_the_rewrite_gives_way_and_begins_again(yabby, monkeypatch):
    await yabby.start(daemon=True)
    await yabby.say(SECRET)
    checks, may_finish = [], threading.Event()

    def endless(attempt):
        """Asked from within VACUUM, which is thus as long as that of a huge file."""
        checks.append(attempt)
        if not may_finish.is_set() and is_locked():
            stalled.set()
            while not (may_finish.is_set() or attempt._give_way.wait(0.01)):
                pass
        return attempt._give_way.is_set()

    def is_locked():
        with closing(yabby.runtime.db.connect("rw", timeout=0)) as other:
            try:
                other.execute("begin immediate")
            except sqlite3.OperationalError:
                return True
        return False

    stalled = threading.Event()
    monkeypatch.setattr(rewriting, "CHECK_EVERY", 100)
    monkeypatch.setattr(rewriting._Attempt, "must_give_way", endless)
    forgetting = asyncio.create_task(forget(yabby, "zyx4711"))
    try:
        await until(stalled.is_set)
        await remind_and_reply(yabby)
        assert "5 of 5" in await yabby.call("memory.progress")
    finally:
        may_finish.set()
    assert (await forgetting).startswith("Erased from")
    assert len(set(checks)) > 1
    assert holding(yabby, "zyx4711") == []


async def test_a_conversation_is_told_each_step_of_slow_forgetting(yabby, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    await yabby.say(SECRET)
    await yabby.run("Remember", text="zyx4711", forget=True)
    await yabby.answer()
    assert sum(notice.text.startswith("Forgetting, ") for notice in yabby.events(Notice)) == 5
    assert holding(yabby, "zyx4711") == []


async def long_history(yabby, monkeypatch):
    """So long that one search has time for two batches of it."""
    await yabby.start(daemon=True)
    for number in range(12):
        await yabby.say(f"Tree {number} is a quince.", f"chat{number}")
    monkeypatch.setattr(index, "BATCH", 8)
    monkeypatch.setattr(index, "HISTORY_SECONDS", 0)


async def test_a_first_search_answers_from_the_newest_history_and_says_so(yabby, monkeypatch):
    await long_history(yabby, monkeypatch)
    found = await yabby.call("memory.search", query="quince")
    assert "Tree 11 " in found["text"] and "Tree 0 " not in found["text"]
    assert "% of past conversations are indexed" in found["remark"]
    await yabby.restart()  # it goes on where it was
    found = await yabby.call("memory.search", query="quince", wait=True)
    sources = [passage["source"] for passage in found["passages"]]
    assert sorted(sources) == sorted(f"conversation chat{number}" for number in range(12))
    assert not found["remark"]
    await forget(yabby, "Tree 0")
    assert "Tree 0 " not in (await yabby.call("memory.search", query="quince"))["text"]


async def test_while_the_index_is_built(yabby, monkeypatch):
    await long_history(yabby, monkeypatch)
    await yabby.call("memory.search", query="quince")
    stall = Stall(monkeypatch, index.Index, "_read_older_events")
    await until(stall.reached.is_set)  # with no further search
    await remind_and_reply(yabby)
    stall.released.set()


async def test_while_conversations_are_searched(yabby, monkeypatch):
    await yabby.start(daemon=True)
    await yabby.say("Айва поспела.")
    stall = Stall(monkeypatch, events, "decode")
    searching = asyncio.create_task(yabby.call("sessions.search", query="айва"))
    await until(stall.reached.is_set)
    await remind_and_reply(yabby)
    stall.released.set()
    assert [hit["text"] for hit in await searching] == ["Айва поспела."]


def test_the_command_shows_each_step(yabby, monkeypatch, capsys):
    monkeypatch.setenv("YABBY_HOME", str(yabby.home.root))
    monkeypatch.setattr(cli, "ASK_EVERY", 0.01)
    stall = Stall(monkeypatch, erasing, "survey")
    monkeypatch.setattr(cli, "remark", lambda step: "3 of 5" in step and stall.released.set())
    assert cli.forget(Namespace(text=["quince"], keep_values=False, yes=True)) == 0
    assert "Nothing was erased" in capsys.readouterr().out
