"""Reading OpenClaw's databases, whose tables differ from release to release."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from assistant.core.errors import YabbyError
from assistant.core.messages import Json

# The databases hold logins too, so SQLite is told to refuse every other table.
TABLES = {
    "sqlite_master",
    "cron_jobs",
    "cron_job_scratch",
    "channel_pairing_allow_entries",
    "session_windows",
    "transcript_events",
    "session_transcript_archives",
    "session_transcript_cold_archives",
}


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A database, with no file beside it made or touched. One that is absent is empty."""
    log, index = (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm"))
    if not log.exists():
        options = "immutable=1"
    else:  # the newest rows are in the log; without locks, its index is built in memory
        options = "readonly_shm=1" if index.exists() else "vfs=unix-none"
    address = f"{path.as_uri()}?mode=ro&{options}" if path.exists() else ":memory:"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as db:
            if not index.exists():
                db.execute("pragma locking_mode = exclusive")
            db.row_factory = sqlite3.Row
            db.set_authorizer(
                lambda action, table, *_: (
                    sqlite3.SQLITE_DENY
                    if action == sqlite3.SQLITE_READ and table not in TABLES
                    else sqlite3.SQLITE_OK
                )
            )
            yield db
    except sqlite3.Error as error:
        raise YabbyError(f"Cannot read {path}: {error}.") from None


def select(
    db: sqlite3.Connection, table: str, columns: str = "*", rest: str = "", *values: Any
) -> Iterator[Json]:
    """Nothing, if that release of OpenClaw had no such table."""
    if db.execute("select 1 from sqlite_master where name = ?", [table]).fetchone():
        yield from map(dict, db.execute(f"select {columns} from {table} {rest}", values))


def rows_of_session(db: sqlite3.Connection, table: str, session: str) -> Iterator[Json]:
    order = "order by seq" if table == "transcript_events" else ""
    return select(db, table, "*", f"where session_id = ? {order}", session)


def session_ids(db: sqlite3.Connection, table: str) -> list[str]:
    return [row["session_id"] for row in select(db, table, "distinct session_id")]


def session_keys(db: sqlite3.Connection) -> dict[str, str]:
    """The name that OpenClaw gave each session, by its id."""
    return {
        row["session_id"]: row["session_key"]
        for table in ("session_transcript_archives", "session_windows")
        for row in select(db, table, "session_id, session_key")
    }
