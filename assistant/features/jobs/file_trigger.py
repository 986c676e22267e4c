"""The `watch` trigger: files that appear or change, once they have come to rest."""

import asyncio
import glob
import math
import os
import time
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

from wcmatch import glob as wild

from assistant.core.errors import YabbyError
from assistant.core.text import valid_unicode
from assistant.features.jobs.folders import DEBOUNCE_SECONDS, RETRY_SECONDS, Folders
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.reports import Reports
from assistant.features.jobs.runner import JobRunner
from assistant.features.jobs.store import Files, JobStore, RunStore
from assistant.runtime.runtime import Runtime
from assistant.store.restoring import restored_at

SETTLE_SECONDS = 1.0  # for which a file must have stopped changing
MAX_FILES = 100_000
MAX_ECHOES = 3  # runs in a row that may be set off by what changed during the run before
_GLOB = wild.GLOBSTAR | wild.BRACE | wild.IGNORECASE  # a scanner may well write .PDF


class FileTrigger:
    """Watches for one job."""

    def __init__(
        self,
        name: str,
        runtime: Runtime,
        folders: Folders,
        jobs: Jobs,
        states: JobStore,
        runs: RunStore,
        runner: JobRunner,
        reports: Reports,
    ) -> None:
        self.name = name
        self.runtime = runtime
        self.db = runtime.db
        self.folders = folders
        self.jobs = jobs
        self.states = states
        self.runs = runs
        self.runner = runner
        self.reports = reports
        self._last_paths = ""
        self._echo_count = 0  # runs in a row that the run before set off
        self._reported_missing = False

    async def watch(self, wanted: str) -> None:
        path = self.runtime.workspace.resolve(wanted)
        folder, pattern = _split(path)
        while True:
            if folder != path:  # a folder that is away for now is still a folder
                folder, pattern = _split(path)
            try:
                await self._follow(path, folder, pattern)
            except OSError as error:  # such as a drive that is not plugged in
                if not self._reported_missing:
                    cause = f"Cannot watch {folder}: {error.strerror}. It goes on once it can."
                    self.reports.failed(self.name, cause)
                self._reported_missing = True
                await asyncio.sleep(RETRY_SECONDS)

    async def _follow(self, path: Path, folder: Path, pattern: str) -> None:
        """Until the folder is another, or the path turns out to name a folder itself."""
        changed = asyncio.Event()
        deep = "/" in pattern or "**" in pattern
        matcher = wild.compile(pattern, flags=_GLOB)

        def matches(file: str) -> bool:
            return matcher.match(os.path.relpath(file, folder))

        os.scandir(folder).close()  # a scan would take a folder that is gone for empty
        with self.folders.watching(folder, changed, matches, deep, movable=True) as watch:
            while watch.intact and _split(path) == (folder, pattern):
                await self._compare(folder, pattern, changed)
                self._reported_missing = False
                await changed.wait()
                await asyncio.sleep(DEBOUNCE_SECONDS)

    async def _compare(self, folder: Path, pattern: str, changed: asyncio.Event) -> None:
        """Queue a run for files that differ from those last seen, even while Yabby was off."""
        changed.clear()
        name = self.name
        stored = self.states.seen_files(name)
        before = await asyncio.to_thread(_scan, folder, pattern)
        if stored is None:  # what was there before the job, or before a restore, is not news
            restored = int(restored_at(self.db, self.runtime.now()) * 1e9)
            made = max(self.jobs.path(name).stat().st_ctime_ns, restored)
            seen = await asyncio.to_thread(_scan, folder, pattern, made)
        else:
            seen = stored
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
            self.states.set_seen_files(name, before)
            paths = "\n".join(sorted(fresh))
            if fresh and not self._is_echo(paths, [before[path][1] / 1e9 for path in fresh]):
                self.runner.add(name, "watch", paths)

    def _is_echo(self, paths: str, changes: list[float]) -> bool:
        """Whether the job keeps setting itself off, by rewriting the files that it watches."""
        name = self.name
        if paths == self._last_paths and self._during_last_run(changes):
            self._echo_count += 1
        else:
            self._echo_count = 0
        self._last_paths = paths
        if self._echo_count >= MAX_ECHOES:
            text = f"The job {name} keeps changing the files that it watches, so it was not run "
            text += f"again for this change. Have it write elsewhere.\n\n{paths[:500]}"
            self.reports.send(name, text, f"job-echoes:{name}:{paths[:200]}")
        return self._echo_count >= MAX_ECHOES

    def _during_last_run(self, file_times: list[float]) -> bool:
        run = self.runs.latest(self.name)
        if not run or not run.started:
            return False
        start = run.started - 0.02  # file times are coarse
        end = run.ended or self.runtime.now()
        skew = self.runtime.now() - time.time()
        return all(start <= moment + skew <= end for moment in file_times)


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
                files[valid_unicode(path)] = [status.st_size, status.st_mtime_ns]
        if len(files) > MAX_FILES:
            raise YabbyError(f"`watch` matches more than the limit of {MAX_FILES:,} files.")
    return files
