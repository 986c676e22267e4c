"""What was about to happen when a backup was made may have happened since, so none of it starts."""

import sqlite3
from contextlib import closing
from pathlib import Path

from assistant.store.catalog import declared
from assistant.store.database import Database
from assistant.store.declarations import StateKeys, Table

_KEY = "restored"


def call_off(db: Database, now: float) -> list[str]:
    """Run every store's `on_restore`. Gives the texts that were waiting to be sent."""
    stores: list[Table | StateKeys] = [*declared(Table), *declared(StateKeys)]
    texts: list[str] = []
    with db.atomic():
        for statement in (statement for store in stores for statement in store.on_restore):
            rows = db.connection.execute(statement, {"now": now}).fetchall()
            texts += [text for (text,) in rows if text]
        mark(db, now)
    return texts


def carry_usage(db: Database, replaced: Path) -> bool:
    """Copy the model calls since the backup from the database that it replaces, so that money
    which was spent still counts against the caps. False if that database cannot be read."""
    if not replaced.exists():
        return True
    since = db.value("select coalesce(max(time), 0) from usage")
    try:
        with closing(sqlite3.connect(replaced)) as old:
            old.row_factory = sqlite3.Row
            rows = old.execute("select * from usage where time > ?", [since]).fetchall()
    except sqlite3.Error:
        return False
    ours = [name for (name,) in db.run("select name from pragma_table_info('usage') where not pk")]
    with db.atomic():
        for row in map(dict, rows):
            columns = [name for name in ours if name in row]
            marks = ", ".join("?" * len(columns))
            insert = f"insert into usage ({', '.join(columns)}) values ({marks})"
            db.run(insert, *(row[name] for name in columns))
    return True


def mark(db: Database, now: float) -> None:
    db.put(_KEY, now)


def restored_at(db: Database, now: float) -> float:
    """When this home was last restored, or 0. A time ahead of `now` came from a wrong clock."""
    time: float = db.get(_KEY, 0)
    return time if time <= now else 0
