"""Running the jobs as they fall due, and watching for the events that start them."""

import asyncio
from importlib import import_module

from assistant.runtime.runtime import Runtime


async def serve(runtime: Runtime) -> None:
    await asyncio.sleep(0.02)  # the daemon is ready first
    await asyncio.to_thread(import_module, "assistant.features.jobs.triggers")
    from assistant.features.jobs.scheduler import Scheduler
    from assistant.features.jobs.triggers import Triggers

    async def load() -> tuple[Scheduler, Triggers]:
        return runtime.service(Scheduler), runtime.service(Triggers)

    scheduler, triggers = await runtime.db.retrying(load)
    await asyncio.gather(scheduler.serve(), triggers.serve())
