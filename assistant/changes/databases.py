"""An SQLite database and its side files are one unit, which only one program may change."""

import os
import re
from contextlib import suppress
from glob import iglob

_SIDE = re.compile(r"-(wal|shm|journal)\Z")


def main_file(path: str) -> str:
    """The database, if this is one of its side files."""
    return _SIDE.sub("", path)


def is_database(path: str) -> bool:
    if not os.path.isfile(path) or os.path.islink(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"
    return False


def open_files() -> set[str]:
    """Those that any process has open, as far as Linux shows them to this user."""
    found = set()
    for descriptor in iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            found.add(os.readlink(descriptor))
    return found
