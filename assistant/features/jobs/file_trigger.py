"""The `watch` trigger: files that appear or change, once they have come to rest."""

from __future__ import annotations

import asyncio
import glob
import math
import os
import time
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING

import msgspec
from wcmatch import glob as wild

from assistant.core.errors import YabbyError
from assistant.core.messages import encode
from assistant.features.jobs.folders import DEBOUNCE_SECONDS, RETRY_SECONDS, Folders
from assistant.features.jobs.history import History
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.runner import Runner
from assistant.store.restoring import restored_at

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime


SETTLE_SECONDS = 1.0  # for which a file must have stopped changing
MAX_FILES = 100_000
MAX_ECHOES = 3  # runs in a row that may be set off by what changed during the run before
_GLOB = wild.GLOBSTAR | wild.BRACE | wild.IGNORECASE  # a scanner may well write .PDF

Files = dict[str, list[int]]  # size and time of change, by path


class FileTrigger:
    def __init__(self, runtime: Runtime, folders: Folders, name: str) -> None:
        self.runtime, self.db, self.folders, self.name = runtime, runtime.db, folders, name
        self.jobs, self.runner = runtime.service(Jobs), runtime.service(Runner)
        self._echo = "", 0  # the last paths, and how often in a row
        self._lost = False  # whether the owner has been told that the folder is missing

    async def watch(self, wanted: str) -> None:
        path = self.runtime.workspace.resolve(wanted)
        folder, pattern = _split(path)
        while True:
            if folder != path:  # a folder that is away for now is still a folder
                folder, pattern = _split(path)
            try:
                await self._follow(path, folder, pattern)
            except OSError as error:  # such as a drive that is not plugged in
                if not self._lost:
                    cause = f"Cannot watch {folder}: {error.strerror}. It goes on once it can."
                    self.runtime.service(History).trouble(self.name, cause)
                self._lost = True
                await asyncio.sleep(RETRY_SECONDS)

    async def _follow(self, path: Path, folder: Path, pattern: str) -> None:
        """Until the folder is another, or the path turns out to name a folder itself."""
        changed, deep = asyncio.Event(), "/" in pattern or "**" in pattern
        matcher = wild.compile(pattern, flags=_GLOB)

        def matches(file: str) -> bool:
            return matcher.match(os.path.relpath(file, folder))

        os.scandir(folder).close()  # a scan would take a folder that is gone for empty
        with self.folders.watching(folder, changed, matches, deep, movable=True) as watch:
            while watch.intact and _split(path) == (folder, pattern):
                await self._compare(folder, pattern, changed)
                self._lost = False
                await changed.wait()
                await asyncio.sleep(DEBOUNCE_SECONDS)

    async def _compare(self, folder: Path, pattern: str, changed: asyncio.Event) -> None:
        """Queue a run for files that differ from those last seen, even while Yabby was off."""
        changed.clear()
        name = self.name
        stored = self.jobs.state(name)["files"]
        before = await asyncio.to_thread(_scan, folder, pattern)
        if stored is None:  # what was there before the job, or before a restore, is not news
            restored = int(restored_at(self.db, self.runtime.now()) * 1e9)
            made = max(self.jobs.path(name).stat().st_ctime_ns, restored)
            seen = await asyncio.to_thread(_scan, folder, pattern, made)
        else:
            seen = msgspec.json.decode(stored)
        fresh = [path for path, mark in before.items() if seen.get(path) != mark]
        if stored is not None and before == seen:
            return
        if fresh:
            await asyncio.sleep(SETTLE_SECONDS)
            after = await asyncio.to_thread(_scan, folder, pattern)
            for path in [path for path in fresh if after.get(path) != before[path]]:
                fresh.remove(path)  # it is still growing, and its events bring us back
                before[path] = seen.get(path, [])
        with self.db.atomic():
            self.db.run("update jobs set files = ? where name = ?", encode(before).decode(), name)
            paths = "\n".join(sorted(fresh))
            if fresh and not self._echoes(paths, [before[path][1] / 1e9 for path in fresh]):
                self.runner.add(name, "watch", paths)

    def _echoes(self, paths: str, changes: list[float]) -> bool:
        """Whether the job keeps setting itself off, by rewriting the files that it watches."""
        name = self.name
        query = "select * from job_runs where job = ? order by id desc limit 1"
        run, skew = self.db.row(query, name), self.runtime.now() - time.time()
        start = run and run["started"]
        end = (run and run["ended"]) or self.runtime.now()
        during = start and all(start - 0.02 <= at + skew <= end for at in changes)
        last, count = self._echo
        count = count + 1 if during and paths == last else 0
        self._echo = paths, count
        if count >= MAX_ECHOES:
            text = f"The job {name} keeps changing the files that it watches, so it was not run "
            text += f"again for this change. Have it write elsewhere.\n\n{paths[:500]}"
            self.runtime.service(History).tell(name, text, f"job-echoes:{name}:{paths[:200]}")
        return count >= MAX_ECHOES


def _split(wanted: Path) -> tuple[Path, str]:
    """The folder to watch, and the pattern within it."""
    if wanted.is_dir():
        return wanted, "*"
    folder = next(p for p in wanted.parents if p.is_dir() or not glob.has_magic(str(p)))
    return folder, str(wanted.relative_to(folder))


def _scan(folder: Path, pattern: str, until: float = math.inf) -> Files:
    files: Files = {}
    for name in wild.iglob(pattern, root_dir=folder, flags=_GLOB):
        with suppress(OSError):
            status = os.stat(path := f"{folder}/{name}")
            if S_ISREG(status.st_mode) and status.st_ctime_ns <= until:
                files[path.encode(errors="replace").decode()] = [status.st_size, status.st_mtime_ns]
        if len(files) > MAX_FILES:
            raise YabbyError(f"`watch` matches more than the limit of {MAX_FILES:,} files.")
    return files
