"""Pruning what has expired."""

import asyncio
import sqlite3

from assistant.core.errors import YabbyError
from assistant.runtime.runtime import Runtime

FIRST_WAIT = 60  # seconds, so that starting stays quick
WAIT = 3600


async def serve(runtime: Runtime) -> None:
    await asyncio.sleep(FIRST_WAIT)
    from assistant.runtime.pruning import prune

    while True:
        try:
            await prune(runtime)
        except sqlite3.DatabaseError as error:
            if not runtime.db.report(error):  # the owner hears of the file's faults from there
                raise
        except (OSError, YabbyError) as error:
            text = f"Old records could not be cleared away. Yabby keeps trying. {error}"
            runtime.notify_owner(text, "yabby", key=f"pruning:{error}")
        await asyncio.sleep(WAIT)
