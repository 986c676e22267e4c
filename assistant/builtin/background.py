"""Pruning what has expired, and what a deleted session leaves behind."""

import asyncio
import sqlite3

from assistant.core.errors import YabbyError
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

FIRST_WAIT = 60  # seconds, so that starting stays quick
WAIT = 3600


def install(runtime: Runtime) -> None:
    def on_delete(session: Session) -> None:
        from assistant.store.pruning import drop_keys_of_deleted_sessions

        drop_keys_of_deleted_sessions(runtime.db, deleting=session.id)

    runtime.on_delete.append(on_delete)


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
            runtime.tell(text, "yabby", key=f"pruning:{error}")
        await asyncio.sleep(WAIT)
