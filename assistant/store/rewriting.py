"""Writing the open database anew, with no free pages and no old bytes, while Yabby goes on.

Old rows linger in the log, and within pages even under secure_delete. Only VACUUM removes them
all, and it keeps every other writer out for as long as it runs. So it runs in a thread, gives way
whenever the runtime has something to store, and then begins again.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from assistant.store.database import Database

PATIENCE = 60  # seconds of giving way, after which the runtime's writes wait instead
PAUSE = 0.25  # seconds between two tries
CHECK_EVERY = 20_000  # of SQLite's instructions
LOG_TRIES = 10


async def rewrite(db: Database, *, incremental: bool = False) -> bool:
    """Returns whether that worked. A full disk or another program's reading can prevent it.

    With `incremental`, the new file can give pages back a few at a time.
    """
    async with db.rewriting:
        deadline = time.monotonic() + PATIENCE
        while True:
            attempt = _Attempt(db, incremental)
            try:
                with attempt.beside_the_runtime(gives_way=time.monotonic() < deadline):
                    await asyncio.to_thread(attempt.vacuum)
                return await _empty_the_log(db)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                    return False
            await asyncio.sleep(PAUSE)


class _Attempt:
    def __init__(self, db: Database, incremental: bool) -> None:
        self.db = db
        self.incremental = incremental
        self._give_way = threading.Event()
        self._running = threading.Lock()

    def vacuum(self) -> None:
        with self._running, closing(self.db.connect("rw")) as connection:
            if self.incremental:
                connection.execute("pragma auto_vacuum = incremental")
            connection.set_progress_handler(self.must_give_way, CHECK_EVERY)
            connection.execute("vacuum")

    def must_give_way(self) -> bool:
        return self._give_way.is_set()

    @contextmanager
    def beside_the_runtime(self, gives_way: bool) -> Iterator[None]:
        """VACUUM cannot be stopped while it copies the result back, so a write waits that out."""
        own = self.db.connection
        (timeout,) = own.execute("pragma busy_timeout").fetchone()
        own.execute(f"pragma busy_timeout = {PATIENCE * 1000}")
        own.set_trace_callback(self._before_statement if gives_way else None)
        try:
            yield
        finally:
            self._give_way.set()
            with self._running:  # still held only if the task was cancelled
                own.set_trace_callback(None)
                own.execute(f"pragma busy_timeout = {timeout}")

    def _before_statement(self, sql: str) -> None:
        if not sql.lstrip().lower().startswith(("select", "--")):  # "--" is a part of another
            self._give_way.set()


async def _empty_the_log(db: Database) -> bool:
    """It never waits for a reader, since that too would keep writers out."""

    def attempt() -> bool:
        with closing(db.connect("rw", timeout=0)) as connection:
            connection.execute("pragma wal_checkpoint(passive)")
            return not connection.execute("pragma wal_checkpoint(truncate)").fetchone()[0]

    for _ in range(LOG_TRIES):
        if await asyncio.to_thread(attempt):
            return True
        await asyncio.sleep(PAUSE)
    return False
