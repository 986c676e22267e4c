"""Telling the owner of a full disk and of a locked or damaged database."""

import asyncio
import sqlite3
from contextlib import suppress
from datetime import datetime

from assistant.runtime.runtime import Runtime
from assistant.runtime.storage import Storage, StorageOutage

PROBE_SECONDS = 2.0
CHECK_SECONDS = 86400  # between looks for damage
PROBES_BEFORE_TELLING = {"full": 0, "damaged": 0, "locked": 15}  # most locks soon pass


async def serve(runtime: Runtime) -> None:
    storage = runtime.service(Storage)
    runtime.spawn(_check_daily(storage))
    told: StorageOutage | None = None
    while True:
        await storage.troubled.wait()
        told = await _wait_for_recovery(runtime, told)
        storage.troubled.clear()


async def _check_daily(storage: Storage) -> None:
    await asyncio.sleep(1)  # the daemon is ready first, and has taken up its work
    while True:
        await storage.look_for_damage()
        await asyncio.sleep(CHECK_SECONDS)


async def _wait_for_recovery(runtime: Runtime, told: StorageOutage | None) -> StorageOutage | None:
    """Wait until the fault has passed. Gives the outage that the chat has last been told of."""
    storage = runtime.service(Storage)
    probes = 0
    lasted = False
    await asyncio.sleep(PROBE_SECONDS)
    while fault := storage.probe():
        outage = storage.outage
        assert outage  # a fault is always part of one
        lasted = probes >= PROBES_BEFORE_TELLING[fault.kind]
        if lasted and outage is not told:
            _put_in_inbox(runtime, outage)
            if await _tell_chat(runtime, f"⚠️ {fault}"):
                told = outage
        probes += 1
        await asyncio.sleep(PROBE_SECONDS)
    if lasted and (outage := storage.outage):
        since = datetime.fromtimestamp(outage.since, runtime.settings.zone)
        text = f"Yabby can save again. It could not from {since:%a %H:%M}: {outage.fault.cause}."
        with suppress(sqlite3.DatabaseError):
            runtime.notify_owner(text, "storage", key=f"storage-back:{outage.since}", outside=False)
    return told


def _put_in_inbox(runtime: Runtime, outage: StorageOutage) -> None:
    """Damage seldom stops every write, and has no end at which to report it."""
    if outage.fault.kind == "damaged":
        with suppress(sqlite3.DatabaseError):
            key = f"storage:{outage.since}"
            runtime.notify_owner(str(outage.fault), "storage", key=key, session=None, to="inbox")


async def _tell_chat(runtime: Runtime, text: str) -> bool:
    """Returns false if it is worth trying again."""
    return all([await plugin.alert_owner(text) for plugin in runtime.plugins])
