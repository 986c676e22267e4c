"""Hearing of changes in folders, and polling only where the system will not tell of them."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from watchdog import events
from watchdog.observers import Observer

log = logging.getLogger(__name__)

DEBOUNCE_SECONDS = 0.1
RETRY_SECONDS = 10.0  # between looks at a folder that cannot be watched
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
]


class FolderWatch(events.FileSystemEventHandler):
    def __init__(self, folder: Path, changed: asyncio.Event, wanted: Callable[[str], bool]) -> None:
        self.folder = folder
        self.changed = changed
        self.wanted = wanted
        self.loop = asyncio.get_running_loop()
        self.inode = _inode(folder)
        self.deleted = False

    @property
    def intact(self) -> bool:
        """Whether it is still the same folder. A new one may well get the old one's inode."""
        return not self.deleted and _inode(self.folder) == self.inode

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.event_type == "deleted" and event.src_path == str(self.folder):
            self.deleted = True
        # An editor's atomic save is a move, with the name in `dest_path`.
        paths = map(str, filter(None, [event.src_path, event.dest_path]))
        if not self.changed.is_set() and (event.is_directory or any(map(self.wanted, paths))):
            self.loop.call_soon_threadsafe(self.changed.set)

    async def poll(self, unwatched: bool) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            if unwatched or not self.intact:
                self.changed.set()


def _inode(folder: Path) -> int | None:
    try:
        return folder.stat().st_ino
    except OSError:
        return None


class Folders:
    def __init__(self) -> None:
        self._observer = Observer(timeout=3600)  # how often its threads wake for nothing
        self._observer.start()
        self._users: dict[Any, set[FolderWatch]] = {}

    @contextmanager
    def watching(
        self,
        folder: Path,
        changed: asyncio.Event,
        wanted: Callable[[str], bool] = bool,
        recursive: bool = False,
        movable: bool = False,
    ) -> Iterator[FolderWatch]:
        """Sets `changed` for the paths that are wanted. Enter again once it is not `intact`.

        No event tells that a folder was moved or unplugged, so a `movable` one is looked at.
        """
        watch = FolderWatch(folder, changed, wanted)
        observer = self._observer
        shared = None
        try:
            shared = observer.schedule(
                watch, str(folder), recursive=recursive, event_filter=_CHANGES
            )
            self._users.setdefault(shared, set()).add(watch)
        except OSError as error:  # such as the system's limit on watches
            log.warning("Cannot watch %s, so it is polled: %s", folder, error)
        polling = asyncio.create_task(watch.poll(not shared)) if movable or not shared else None
        try:
            yield watch
        finally:
            if polling:
                polling.cancel()
            if shared and watch in (users := self._users.get(shared, set())):
                users.remove(watch)
                if users and watch.intact:
                    observer.remove_handler_for_watch(watch, shared)
                else:  # for all of its users, so that none joins a dead one
                    del self._users[shared]
                    observer.unschedule(shared)

    def close(self) -> None:
        self._observer.stop()
