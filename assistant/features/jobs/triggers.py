"""Everything that a daemon listens to for jobs: their files, watched files, mail and events."""

import asyncio
import logging
from functools import partial

from assistant.features.jobs import heartbeat
from assistant.features.jobs.folders import DEBOUNCE_SECONDS, Folders
from assistant.features.jobs.jobfile import Keys
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.reports import Reports
from assistant.features.jobs.runner import JobRunner
from assistant.features.jobs.store import JobStore, RunStore
from assistant.runtime.plugins import Wakeup
from assistant.runtime.runtime import Runtime

log = logging.getLogger(__name__)


class Triggers:
    def __init__(
        self,
        runtime: Runtime,
        jobs: Jobs,
        states: JobStore,
        runs: RunStore,
        runner: JobRunner,
        reports: Reports,
    ) -> None:
        self.runtime = runtime
        self.jobs = jobs
        self.states = states
        self.runs = runs
        self.runner = runner
        self.reports = reports
        self.folders = Folders()
        self._tasks: dict[str, tuple[tuple[object, ...], asyncio.Task[None]]] = {}

    async def serve(self) -> None:
        changed = asyncio.Event()
        self.runtime.plugins.add(Wakeup(changed))
        self.jobs.on_change.append(self._follow)
        for name in self.jobs.all:
            self._follow(name)
        try:
            while True:
                await self.runtime.db.retrying(partial(self._reload_files, changed))
        finally:
            if tasks := [task for _, task in self._tasks.values()]:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            self.folders.close()

    async def _reload_files(self, changed: asyncio.Event) -> None:
        """Until the workspace or the jobs folder is another."""
        jobs = self.jobs
        watching = self.folders.watching
        jobs.refresh()
        checklist = heartbeat.checklist(self.runtime.settings)
        with (
            watching(jobs.folder, changed) as files,
            watching(checklist.parent, changed, lambda path: path == str(checklist)) as workspace,
        ):
            while files.intact and workspace.intact:
                changed.clear()
                jobs.refresh()
                if checklist != heartbeat.checklist(self.runtime.settings):
                    return
                await changed.wait()
                await asyncio.sleep(DEBOUNCE_SECONDS)

    def _follow(self, name: str) -> None:
        job = self.jobs.all.get(name)
        keys = job.keys if job and not job.keys.paused else None
        wanted = (
            (keys.watch, keys.mail, keys.is_mail_alert, keys.match, keys.calendar) if keys else ()
        )
        if name in self._tasks:
            if self._tasks[name][0] == wanted:
                return
            self._tasks.pop(name)[1].cancel()
        if keys and any(wanted):
            self._tasks[name] = wanted, self.runtime.spawn(self._guard(name, keys))

    async def _guard(self, name: str, keys: Keys) -> None:
        try:
            await self.runtime.db.retrying(partial(self._watch, name, keys))
        except Exception as error:
            log.exception("The trigger of %s stopped", name)
            self._tasks.pop(name, None)
            fix = "Save the job's file to start it again."
            self.reports.failed(name, f"Its trigger stopped: {error} {fix}")

    async def _watch(self, name: str, keys: Keys) -> None:
        """Each source is loaded only for a job that has it."""

        def take(key: str, text: str) -> None:
            self.runner.add(name, "mail" if keys.mail else "event", text, key)

        if keys.watch:
            from assistant.features.jobs.file_trigger import FileTrigger

            trigger = FileTrigger(
                name,
                self.runtime,
                self.folders,
                self.jobs,
                self.states,
                self.runs,
                self.runner,
                self.reports,
            )
            await trigger.watch(keys.watch)
        elif keys.mail:
            from assistant.features.accounts.watch import watch_mail

            await watch_mail(
                self.runtime, keys.mail, f"job:{name}", take, keys.match or "", keys.is_mail_alert
            )
        elif keys.calendar:
            from assistant.features.accounts.alerts import Alerts

            await Alerts(self.runtime, keys.calendar, take).watch()
