"""Plugs in the record of changes, and the kinds of change that it can take back."""

import asyncio
from functools import partial
from pkgutil import resolve_name

from assistant.changes.record import Record
from assistant.runtime.runtime import Runtime

KINDS = {
    "files": "assistant.changes.files:Files",
    "jobs": "assistant.features.jobs.changes:JobChanges",
    "mail": "assistant.features.accounts.filing:Filing",
    "calendar": "assistant.features.accounts.event_changes:EventChanges",
    "review": "assistant.features.memory.changes:HeldNotes",
}
EXPIRY_SECONDS = 3600


def install(runtime: Runtime) -> None:
    record = runtime.part(Record)
    for name, place in KINDS.items():
        record.kinds[name] = partial(lambda place: runtime.part(resolve_name(place)), place)
    runtime.on_delete.append(record.release)
    if unsettled := record.store.unsettled():
        from assistant.changes.recovery import settle

        settle(runtime, unsettled)


async def serve(runtime: Runtime) -> None:
    """A write runs the expiry too. This is for the days on which there is none."""
    while True:
        await asyncio.sleep(EXPIRY_SECONDS)
        from assistant.changes.expiry import Expiry

        while await runtime.part(Expiry).run():
            await asyncio.sleep(0)
