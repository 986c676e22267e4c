"""Whether a daemon runs the code that is installed. Standard library only.

A daemon writes three lines into its lock file: its version, the folder that its code came from,
and a stamp of the files there.
"""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from assistant.version import __version__

ROOT = str(Path(__file__).parents[2])
_PACKAGES = ("assistant", "gateways")
_CODE = (".py", ".sql")


def describe() -> str:
    return f"{__version__}\n{ROOT}\n{_stamp(ROOT)}"


def is_outdated(description: str) -> bool:
    """Whether the daemon that described itself so should make way for this program's code."""
    if description.count("\n") != 2:
        return True
    version, root, stamp = description.split("\n")
    if stamp != _stamp(root):
        return True
    if root == ROOT:
        return False
    # Of two installations, the older could not open the database that the newer has migrated.
    return _numbers(version) <= _numbers(__version__) and _checksum(root) != _checksum(ROOT)


def loads() -> bool:
    """Whether a new process can import the daemon and what runs a turn."""
    import subprocess

    program = "import assistant.daemon.hosting, assistant.runtime.session"
    command = [sys.executable, "-P", "-c", program]
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def _stamp(root: str) -> str:
    """Changes when any file does. It reads none of them, since every command asks for it."""
    statuses = ((file.name, file.stat()) for file in _files(root))
    try:
        marks = sorted(f"{name} {status.st_size} {status.st_mtime_ns}" for name, status in statuses)
    except OSError:  # it is being installed or removed
        return ""
    return str(zlib.crc32(os.fsencode("".join(marks))))


def _checksum(root: str) -> int:
    return sum(zlib.crc32(Path(file).read_bytes()) for file in _files(root))


def _files(root: str) -> Iterator[os.DirEntry[str]]:
    folders = [os.path.join(root, package) for package in _PACKAGES]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.name.endswith(_CODE) and not entry.name.startswith("."):
                    yield entry
                elif entry.is_dir() and entry.name != "__pycache__":
                    folders.append(entry.path)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]
