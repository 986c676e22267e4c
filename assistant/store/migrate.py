"""Bringing the schema up to date. The core and each feature have a folder of `NNN_name.sql`."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from assistant.core.errors import YabbyError
from assistant.manifest import Feature

CORE_FOLDER = Path(__file__).with_name("migrations")
CORE = "yabby"
# Up to this number, the features' migrations were recorded as the core's.
LAST_SHARED = "080"


def migrate(connection: sqlite3.Connection, path: Path, features: Iterable[Feature]) -> None:
    """Apply what is new, after copying the database. A removed feature's tables are left alone."""
    folders = {CORE: CORE_FOLDER} | {f.package: f.folder / "migrations" for f in features}
    known = {
        (owner, script.stem): script
        for owner, folder in folders.items()
        for script in folder.glob("*.sql")
    }
    applied = _applied(connection)
    shared = {name for owner, name in applied if owner == CORE and name[:3] <= LAST_SHARED}
    if any(owner in folders and name not in shared for owner, name in applied - known.keys()):
        raise YabbyError(f"{path} was written by a newer Yabby. Upgrade to open it.")
    due = [(owner, name) for owner, name in known.keys() - applied if name not in shared]
    if not due:
        return
    due.sort(key=lambda migration: migration[1])
    if applied:
        with closing(sqlite3.connect(f"{path}.before-{due[0][1]}")) as copy:
            connection.backup(copy)
    _apply(path, {migration: known[migration] for migration in due})


def _applied(connection: sqlite3.Connection) -> set[tuple[str, str]]:
    exists = "select 1 from sqlite_master where name = '_sqlite_migrations'"
    if not connection.execute(exists).fetchall():
        return set()
    return set(connection.execute("select migration_set, name from _sqlite_migrations"))


def _apply(path: Path, scripts: dict[tuple[str, str], Path]) -> None:
    import sqlite_utils  # slow to load, and needed only when the schema moves

    with closing(sqlite_utils.Database(path)) as db:
        db.execute("pragma synchronous = normal")
        for (owner, name), script in scripts.items():
            sql = script.read_text()
            migrations = sqlite_utils.Migrations(owner)
            migrations(name=name)(lambda db, sql=sql: db.executescript(sql))
            migrations.apply(db)
