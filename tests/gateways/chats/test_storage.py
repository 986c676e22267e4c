"""A full disk and a damaged database reach the owner, although nothing can be stored."""

import asyncio
import resource
import sqlite3
from contextlib import closing

import psutil
import pytest

from assistant.core.errors import YabbyError
from assistant.features.jobs import jobfile
from assistant.features.jobs.scheduler import Scheduler
from tests.gateways.chats.helpers import configure, connect, inbox, until_connected
from tests.harness import require, until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def soon(monkeypatch):
    monkeypatch.setattr("assistant.builtin.background.storage.PROBE_SECONDS", 0.02)
    monkeypatch.setattr("assistant.store.database.RETRY_SECONDS", 0.02)


async def faults(yabby, method="daemon.status"):
    found = await yabby.call(method)
    rows = found["health"] if isinstance(found, dict) else found
    return " ".join(row["detail"] for row in rows if row["kind"] == "database" and not row["ok"])


def remind(yabby, **keys):
    yabby.home.create()
    (yabby.home.jobs / "pills.md").write_text(jobfile.render({"kind": "reminder"} | keys, "Pills!"))


def damage(path, table):
    with closing(sqlite3.connect(path)) as db:
        [page] = db.execute("select rootpage from sqlite_master where name = ?", [table]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_full_disk_is_told_and_blamed_in_place_of_sleep(yabby, telegram, restart):
    remind(yabby, every="1h")
    yabby.skew = 0  # the time of a file carries the cause across a restart
    await connect(yabby, telegram)
    await yabby.call("jobs.list")
    yabby.runtime.db.run("pragma query_only = on")
    assert "disk is full" in await faults(yabby)
    yabby.skew += 3 * 3600 + 60
    yabby.runtime.service(Scheduler).ring()
    await telegram.wait("the disk is full")
    assert "disk is full" in await faults(yabby, "doctor.check")
    if restart:
        await connect(yabby)
    else:
        yabby.runtime.db.run("pragma query_only = off")
    await until(lambda: "missed 2 runs" in inbox(yabby) and "Pills!" in inbox(yabby))
    assert "asleep" not in inbox(yabby)
    assert "While Yabby could not save (the disk is full" in inbox(yabby)
    assert await faults(yabby) == ""
    assert sum("Yabby cannot save" in text for text in telegram.texts()) == 1


async def test_a_daemon_that_cannot_write_a_byte_still_says_so(yabby, telegram):
    require(hasattr(psutil.Process, "rlimit"), "limits on another process")
    configure(yabby, telegram)
    daemon = psutil.Process((await asyncio.to_thread(yabby.start_daemon)).pid)
    await until_connected(yabby)
    daemon.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    await telegram.say("Hello")
    await telegram.wait("the disk is full")
    assert "FAULT: Yabby cannot save" in (await asyncio.to_thread(yabby.cli, "status")).stdout
    daemon.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await telegram.wait("can save again")
    await telegram.wait("Done.")


@pytest.mark.parametrize("table", ["outbox", "job_runs", "sessions", "arrivals", "state", "usage"])
async def test_a_damaged_page_shows_everywhere(yabby, telegram, table):
    remind(yabby, every="1h")
    await yabby.say("Hello")
    await yabby.close()
    damage(yabby.home.database, table)
    configure(yabby, telegram)
    await yabby.start(daemon=True)
    assert "damaged" in await faults(yabby)
    await telegram.wait("the database is damaged")


async def test_a_truncated_database_is_not_taken_for_a_new_home(yabby, telegram):
    configure(yabby, telegram)
    await yabby.say("Hello")
    await yabby.close()
    yabby.home.database.write_bytes(b"")
    for command in ("status", "doctor", "daemon", "daemon"):
        done = await asyncio.to_thread(yabby.cli, command, code=1)
        assert "truncated" in done.stdout + done.stderr
    [told] = telegram.texts()
    assert "truncated" in told
    assert yabby.home.database.read_bytes() == b""


async def test_a_damaged_conversation_stops_no_delivery_and_can_be_deleted(yabby):
    await yabby.say("Hello")
    yabby.runtime.db.run("update events set body = '{' where type = 'model_replied'")
    yabby.runtime.db.run("update sessions set state = 'running'")
    remind(yabby, every="1h")
    await yabby.restart()
    await yabby.call("jobs.run", name="pills")
    assert "Pills!" in inbox(yabby)
    assert "yabby sessions delete main" in await faults(yabby)
    with pytest.raises(YabbyError, match="damaged"):
        await yabby.call("sessions.history", name="main")
    await yabby.call("sessions.delete", name="main")
    assert await faults(yabby) == ""
    assert (await yabby.say("Hello")).status == "done"


async def test_a_clock_that_goes_back_during_a_retry_delays_nothing(yabby, telegram):
    await connect(yabby, telegram)
    telegram.once((429, 1))
    await telegram.say("Hello")
    await until(lambda: yabby.runtime.db.value("select 1 from outbox where attempts"))
    yabby.skew -= 7200
    await telegram.wait("Done.")
