"""Finding the credentials and `.env` files in shared folders, before a command runs there.

A folder is listed again only when it has changed. A tree so large that even checking that takes
long is checked whole only now and then, and in between near its top and where the command works.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.permissions import credentials, envfiles

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

LARGE = 2000  # folders
NEAR = 2  # levels
LARGE_SECONDS = 300  # between whole checks of a large tree
# Other people's code and caches.
SKIPPED = {"node_modules", ".venv", "venv", "site-packages", "__pycache__", ".cache", "Caches"}


class Listing(Struct):
    changed: int  # the folder's time
    notable: list[str]
    folders: list[str]


class Tree:
    def __init__(self, root: str) -> None:
        self.root = root
        self.listings: dict[str, Listing] = {}
        self.notable: set[str] = set()
        self.checked = 0.0

    def refresh(self, near: list[str], closed: set[str]) -> None:
        if len(self.listings) < LARGE or time.monotonic() - self.checked > LARGE_SECONDS:
            self.listings = self._walk(self.root, closed)
            self.notable = set()
            self.checked = time.monotonic()
            seen = self.listings
        else:
            seen = {}
            for folder in [self.root, *(f for f in near if f.startswith(f"{self.root}/"))]:
                seen |= self._walk(folder, closed, NEAR)
            self.listings |= seen
        self.notable.update(path for listing in seen.values() for path in listing.notable)

    def _walk(self, top: str, closed: set[str], levels: int = -1) -> dict[str, Listing]:
        seen = {}
        pending = [(top, levels)]
        while pending:
            folder, left = pending.pop()
            if folder in closed:
                continue
            try:
                seen[folder] = listing = self._list(folder)
            except OSError:
                continue
            if left:
                pending += ((inner, left - 1) for inner in listing.folders)
        return seen

    def _list(self, folder: str) -> Listing:
        changed = os.stat(folder).st_ctime_ns
        if (known := self.listings.get(folder)) and known.changed == changed:
            return known
        settled = changed < time.time_ns() - 2 * 10**9  # file times are coarse
        listing = Listing(changed if settled else 0, [], [])
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name == ".git":  # a remote's address may hold a token
                    listing.notable.append(f"{entry.path}/config")
                elif entry.is_dir(follow_symlinks=False) and name not in credentials.FOLDER_NAMES:
                    if name not in SKIPPED:
                        listing.folders.append(entry.path)
                elif envfiles.is_env_file(name) or credentials.may_be_one(name):
                    listing.notable.append(entry.path)
        return listing


class Survey:
    def __init__(self, runtime: Runtime) -> None:
        self._trees: dict[Path, Tree] = {}
        self._lock = threading.Lock()

    def notable(
        self, roots: list[Path], near: Iterable[Path], closed: Iterable[Path]
    ) -> list[Path]:
        """What may hold a secret, by its name. `closed` folders are not entered. It may block."""
        nearby = list(map(str, near))
        skipped = set(map(str, closed))
        with self._lock:
            self._trees = {root: self._trees.get(root) or Tree(str(root)) for root in roots}
            for tree in self._trees.values():
                tree.refresh(nearby, skipped)
            return [Path(path) for tree in self._trees.values() for path in tree.notable]
