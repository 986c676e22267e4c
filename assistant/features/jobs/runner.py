"""Which run is next: one at a time for each job, from rows that survive a kill."""

from __future__ import annotations

import asyncio
import logging
from functools import partial
from typing import TYPE_CHECKING

from assistant.core.errors import UsageError, YabbyError
from assistant.features.jobs import heartbeat
from assistant.features.jobs.api import JobRun, RunCause
from assistant.features.jobs.caps import Caps
from assistant.features.jobs.endings import Endings
from assistant.features.jobs.executor import Executor, joined
from assistant.features.jobs.history import History
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.outcomes import Outcomes
from assistant.features.jobs.reports import TOO_LATE, Reports
from assistant.features.jobs.store import RunStore, StoredRun
from assistant.runtime.runtime import Runtime
from assistant.store.faults import fault_of

if TYPE_CHECKING:  # an idle daemon loads this module, and needs no session
    from assistant.runtime.session import Session

log = logging.getLogger(__name__)

MAX_QUEUED = 100  # events that wait for one job
MAX_INPUT = 1_000_000  # characters
ON_TIME = 10  # seconds after its due time in which a run is not late
HOLD_SECONDS = 15.0  # between looks at a spending cap that holds a run
CUT_OFF = "Yabby stopped while its command ran. The outcome is unknown, so it was not repeated."
REPLACED = "It waited for your answer until the next run took its place."


class QueueFull(UsageError):
    """Too many events wait for a job."""


class JobRunner:
    def __init__(
        self,
        runtime: Runtime,
        jobs: Jobs,
        runs: RunStore,
        executor: Executor,
        outcomes: Outcomes,
        reports: Reports,
        history: History,
        caps: Caps,
        endings: Endings,
    ) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.jobs = jobs
        self.runs = runs
        self.executor = executor
        self.outcomes = outcomes
        self.reports = reports
        self.history = history
        self.caps = caps
        self.endings = endings
        self.workers: dict[str, asyncio.Task[None]] = {}
        self.up_since = runtime.now()
        executor.on_progress.append(self.wake)
        self._progress = asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def add(
        self, name: str, cause: RunCause, input: str = "", key: str | None = None, due: float = 0
    ) -> int:
        """Queue a run, once for each `key`."""
        key = key and self.runtime.mask_secrets(f"{name}:{key}")
        if known := self.runs.id_of(key):
            return known
        if cause in ("webhook", "manual") and len(self.runs.open(name)) >= MAX_QUEUED:
            raise QueueFull(f"{MAX_QUEUED} runs of {name} already wait.")
        input = self.runtime.mask_secrets(input[:MAX_INPUT])
        id = self.runs.add(name, cause, key, due or self.runtime.now(), input)
        self.db.after_commit(partial(self.wake, name))
        return id

    def start(self, name: str, input: str = "") -> int:
        """Queue a run by hand."""
        return self.add(self.jobs.get(name).name, "manual", input)

    async def run_now(self, name: str, input: str = "") -> JobRun:
        """Gives the run when it has ended or waits for the owner."""
        return await self._outcome(name, self.start(name, input))

    def start_retry(self, name: str) -> int:
        """Begin `retry` in the background, unless the job is paused. Returns for how many runs."""
        if self.jobs.get(name).keys.paused:
            return 0
        count = len(self.runs.retriable(name))
        if count:
            self.runtime.spawn(self.retry(name))
        return count

    async def retry(self, name: str) -> list[JobRun]:
        """Run it again for each event, or output of its precheck, that a failed run was given.

        One at a time and only until one waits: queued together, each would replace the last.
        """
        runs = []
        for failed in self.runs.retriable(self.jobs.get(name).name):
            if self.jobs.get(name).keys.paused:
                raise UsageError(f"{name} is paused. Resume it first.")
            if failed in self.runs.retriable(name):  # another run may have taken it meanwhile
                runs.append(await self._outcome(name, self._add_again(self.runs.get(failed))))
                if runs[-1]["ended"] is None:
                    break
        return runs

    def _add_again(self, failed: StoredRun) -> int:
        cause: RunCause = "retry" if failed.cause in ("schedule", "manual") else failed.cause
        with self.db.atomic():
            id = self.add(failed.job, cause)
            self.runs.update(
                id,
                input=failed.input,
                precheck_output=failed.precheck_output,
                inherited_output=failed.inherited_output,
            )
            self.runs.clear_input(failed.id)
        return id

    async def _outcome(self, name: str, id: int) -> JobRun:
        while self.runs.get(id).status in ("queued", "running") and name in self.workers:
            self._progress.clear()
            await self._progress.wait()
        return self.history.describe(self.runs.get(id))

    def wake(self, name: str) -> None:
        if name in self.workers or self.runtime.closing:
            return
        if self.runs.open(name):
            self.workers[name] = self.runtime.spawn(self._work(name))
        else:  # its last run may have ended on the owner's answer
            self.endings.settle_soon(name)

    async def _work(self, name: str) -> None:
        try:
            step = partial(self._step, name)
            while not self.runtime.closing and await self.db.retrying(step):
                self._progress.set()
            self.endings.settle_soon(name)
        finally:
            del self.workers[name]
            self._progress.set()

    async def _step(self, name: str) -> bool:
        """Move the job's oldest open run on. Returns whether there may be more to do."""
        runs = self.runs.open(name)
        job = self.jobs.all.get(name)
        if job and any(run.may_be_held for run in runs) and self._hold(job):
            runs = [run for run in runs if not run.may_be_held]
        if not runs or name in self.jobs.faults:
            return False
        run = self.runs.get(runs[0].id)
        if run.in_command:
            self.outcomes.fail(run, CUT_OFF, retriable=False)
        elif not job:
            await self._abandon(run, "The job was removed.")
        elif run.status == "waiting":
            if len(runs) == 1:
                return False
            await self._replace(run, self.runs.get(runs[1].id))
        elif run.status == "running" or self._begin(job, run):
            try:
                await self.executor.execute(job, run)
            except (YabbyError, OSError) as error:
                self.outcomes.fail(run, str(error))
            except Exception as error:
                if fault_of(error):
                    raise
                log.exception("The job %s crashed", name)
                self.outcomes.fail(run, self.runtime.explain_crash(error))
            await self.history.trim(name)
        return True

    def _hold(self, job: Job) -> bool:
        """Whether its queued runs must wait: events while it is paused, and all at a cap."""
        if self.jobs.has_ended(job):
            return False
        if job.keys.paused and not job.timed:
            reason = "It waits until the job is resumed."
        elif reason := self.caps.reason_to_hold(job):
            if timer := self._timers.get(job.name):
                timer.cancel()
            loop = asyncio.get_running_loop()
            self._timers[job.name] = loop.call_later(HOLD_SECONDS, self.wake, job.name)
        else:
            return False
        self.outcomes.hold(job.name, reason)
        return True

    def _begin(self, job: Job, run: StoredRun) -> bool:
        """Mark a queued run as running, or end it if it may no longer run. Returns which."""
        now = self.runtime.now()
        delay = now - run.due
        allowance = 1 if run.due < self.up_since else ON_TIME
        late = run.cause == "schedule" and delay > allowance
        too_late = late and delay > job.grace
        if self.endings.rules_out(job, run):
            self.outcomes.close(run, "quiet", "The job had ended.")
        elif job.keys.paused and run.cause != "manual":
            self.outcomes.close(run, "missed", "The job was paused.")
        elif too_late and run.is_held:
            news = f"A spending cap held the job {job.name} for longer than its `missed` allows."
            self.outcomes.skip(run, news, f"job-capped:{job.name}", news)
        elif too_late:
            reason = self.reports.explain_miss(run.due, TOO_LATE)
            self.outcomes.close(run, "missed", reason, unreported=True)
            self.runtime.spawn(self.reports.report_misses())
        else:
            run.started = now
            run.late = late and job.name != heartbeat.NAME
            self.outcomes.update(run, status="running", started=now, late=run.late, output="")
            return True
        return False

    async def _replace(self, waiting: StoredRun, successor: StoredRun) -> None:
        """An unanswered approval must not stop a monitor, so the next run takes over its input."""
        session = self._session_of(waiting)
        if session and session.busy:  # such as with an approval that has timed out
            await session.settled()
        else:
            await self._abandon(waiting, REPLACED, successor)

    async def _abandon(
        self, run: StoredRun, reason: str, successor: StoredRun | None = None
    ) -> None:
        with self.db.atomic():
            self.outcomes.close(run, "missed", reason)
            self.runs.update(run.id, disposable=bool(run.session))
            if successor:
                self._pass_on_input(run, successor)
        if session := self._session_of(run):
            await session.stop(reason)

    def _pass_on_input(self, run: StoredRun, successor: StoredRun) -> None:
        self.runs.update(successor.id, input=joined(run.input, successor.input)[-MAX_INPUT:])
        if successor.precheck_output:  # it is a retry, which does not run the precheck again
            output = joined(run.precheck_output, successor.precheck_output)
            self.runs.update(successor.id, precheck_output=output)
        else:
            output = joined(run.precheck_output, successor.inherited_output)
            self.runs.update(successor.id, inherited_output=output)

    def _session_of(self, run: StoredRun) -> Session | None:
        return self.runtime.sessions.find(run.session) if run.session else None
