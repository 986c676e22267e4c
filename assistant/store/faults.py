"""What can be wrong with the database's file or its disk, and how to find out."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from assistant.core.errors import YabbyError

SMALLEST_DATABASE = 512  # bytes; SQLite would take a shorter file for a new one
LEAST_FREE = 2**20  # bytes; a disk with less counts as full
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_UNWRITABLE = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_FIXES = {
    "full": "Free some space. Messages and jobs wait until then.",
    "locked": "Close that program. Messages and jobs wait until then.",
    "damaged": "Messages and jobs may be held up. "
    "Run `yabby stop`, then `yabby restore` with a backup.",
}


class Fault(Struct, frozen=True):
    kind: Literal["full", "locked", "damaged"]
    cause: str  # a clause, such as "the disk is full"

    def __str__(self) -> str:
        return f"Yabby cannot save: {self.cause}. {_FIXES[self.kind]}"


DISK_FULL = Fault("full", "the disk is full")


class CannotOpen(YabbyError):
    """The database cannot be used at all."""


def damaged(sign: str) -> Fault:
    return Fault("damaged", f"the database is damaged ({sign})")


def fault_of(error: BaseException) -> Fault | None:
    """What an error says about the file or its disk. None if only the statement was wrong."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
    if code == sqlite3.SQLITE_FULL:
        return DISK_FULL
    if code in _UNWRITABLE:
        return Fault("full", f"the disk is full or cannot be written to ({error})")
    if code == sqlite3.SQLITE_BUSY:
        return Fault("locked", "another program has locked the database")
    if code in _DAMAGED:
        return damaged(str(error))
    return None


def is_truncated(path: Path) -> bool:
    return path.exists() and path.stat().st_size < SMALLEST_DATABASE


def is_disk_full(path: Path) -> bool:
    return shutil.disk_usage(path).free < LEAST_FREE


def find_damage(path: Path, give_up: Callable[[], bool] = lambda: False) -> str | None:
    """Read a whole database file, and give the first sign of damage. It changes nothing.

    This takes seconds for a large file, so call it in a thread. It also gives None if the file
    cannot be read just now, or once `give_up` returns true.
    """
    if is_truncated(path):
        return "the file was truncated"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.set_progress_handler(give_up, 100_000)
            db.execute("pragma cache_size = 50")
            [verdict] = db.execute("pragma integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        fault = fault_of(error)
        return str(error) if fault and fault.kind == "damaged" else None
    return None if verdict == "ok" else str(verdict).splitlines()[-1]
