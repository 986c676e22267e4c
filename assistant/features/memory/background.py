"""Memory's upkeep, which a daemon does once a night."""

import asyncio

from assistant.runtime.runtime import Runtime

FIRST_WAIT = 120  # seconds; starting stays quick, and a daemon that keeps failing spends nothing
WAIT = 1800  # timers stand still while a laptop sleeps, so the wall clock is looked at this often


async def serve(runtime: Runtime) -> None:
    from assistant.features.memory import upkeep

    if runtime.db.get(upkeep.LAST_NIGHT) is None:  # a new home's first tidy is after its first day
        runtime.db.put(upkeep.LAST_NIGHT, upkeep.night(runtime))
    await asyncio.sleep(FIRST_WAIT)
    while True:
        await upkeep.attempt(runtime)
        await asyncio.sleep(WAIT)
