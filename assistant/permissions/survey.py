"""Finding the credentials and `.env` files in shared folders, before a command runs there.

A folder is listed again only when it has changed, and in a tree of some size the system says which
have. Where it cannot, a large tree is checked whole only now and then, and in between near its top
and where the command works.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.permissions import credentials, envfiles

if TYPE_CHECKING:
    from assistant.permissions.watch import Watch

WATCHED = 100  # folders; fewer are as quickly looked at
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
        self._watch: Watch | None = None
        self._basis: object = None  # what the last whole check depended on

    def refresh(self, near: list[str], closed: set[str]) -> None:
        basis = (_identity(self.root), closed)
        if basis != self._basis or time.monotonic() - self.checked > LARGE_SECONDS:
            self._basis = basis
            self._check_whole(closed)
        elif self._watch and self._watch.is_whole:
            if (changed := self._watch.changed()) is None:
                self._check_whole(closed)
            else:
                self._check(changed, closed, 0)
        elif len(self.listings) < LARGE:
            self._check_whole(closed)
        else:
            inside = (folder for folder in near if folder.startswith(f"{self.root}/"))
            self._check([self.root, *inside], closed, NEAR)

    def _check_whole(self, closed: set[str]) -> None:
        if self._watch:
            self._watch.changed()  # the walk will see all that
            self._watch.start_over()
        self.listings = self._walk(self.root, closed)
        self.notable = {path for listing in self.listings.values() for path in listing.notable}
        self.checked = time.monotonic()
        if not self._watch and len(self.listings) >= WATCHED:
            from assistant.permissions.watch import Watch

            with suppress(OSError):
                self._watch = Watch()
                self._check_whole(closed)

    def _check(self, folders: Iterable[str], closed: set[str], levels: int) -> None:
        for folder in folders:
            seen = self._walk(folder, closed, levels)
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
        if self._watch:  # first, so that no change falls between the two
            self._watch.add(folder, os.stat(folder).st_dev)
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
                    elif name.endswith("venv"):  # some keep their project's settings there
                        listing.notable.append(f"{entry.path}/.env")
                elif envfiles.is_env_file(name) or credentials.may_be_one(name):
                    listing.notable.append(entry.path)
        return listing


def _identity(folder: str) -> tuple[int, int] | None:
    """It differs once the folder is replaced, or a drive is mounted there."""
    with suppress(OSError):
        status = os.stat(folder)
        return status.st_dev, status.st_ino
    return None


class Survey:
    def __init__(self) -> None:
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
