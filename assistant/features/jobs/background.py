"""Running the jobs as they fall due, and watching for the events that start them."""

import asyncio
from importlib import import_module

from assistant.runtime.runtime import Runtime


async def serve(runtime: Runtime) -> None:
    await asyncio.sleep(0.02)  # the daemon is ready first
    await asyncio.to_thread(import_module, "assistant.features.jobs.watching")
    from assistant.features.jobs.clock import Clock
    from assistant.features.jobs.watching import Watchers

    async def load() -> tuple[Clock, Watchers]:
        return runtime.service(Clock), runtime.service(Watchers)

    clock, watchers = await runtime.db.retrying(load)
    await asyncio.gather(clock.serve(), watchers.serve())
