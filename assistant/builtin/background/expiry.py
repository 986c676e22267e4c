"""Keeping the record of changes within its bounds."""

import asyncio

from assistant.runtime.runtime import Runtime

EXPIRY_SECONDS = 3600


async def serve(runtime: Runtime) -> None:
    """A write runs the expiry too. This is for the days on which there is none."""
    while True:
        await asyncio.sleep(EXPIRY_SECONDS)
        from assistant.changes.expiry import Expiry

        while await runtime.service(Expiry).run():
            await asyncio.sleep(0)
