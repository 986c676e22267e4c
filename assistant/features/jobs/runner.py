"""Which run is next: one at a time for each job, from rows that survive a kill."""

from __future__ import annotations

import asyncio
import logging
from functools import partial
from typing import TYPE_CHECKING

from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json
from assistant.features.jobs import caps, heartbeat
from assistant.features.jobs.executor import Executor, joined
from assistant.features.jobs.history import NOTHING_GIVEN, TOO_LATE, History
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.store.faults import fault_of

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

log = logging.getLogger(__name__)

MAX_QUEUED = 100  # events that wait for one job
MAX_INPUT = 1_000_000  # characters
ON_TIME = 10  # seconds after its due time in which a run is not late
HOLD_SECONDS = 15.0  # between looks at a spending cap that holds a run
CUT_OFF = "Yabby stopped while its command ran. The outcome is unknown, so it was not repeated."
REPLACED = "It waited for your answer until the next run took its place."


class Busy(UsageError):
    """Too many events wait for a job."""


class Runner:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.db = runtime, runtime.db
        self.jobs, self.history = runtime.service(Jobs), runtime.service(History)
        self.workers: dict[str, asyncio.Task[None]] = {}
        self.up_since = runtime.now()
        self.executor = Executor(runtime, self.wake)
        self._progress = asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def add(
        self, name: str, cause: str, input: str = "", key: str | None = None, due: float = 0
    ) -> int:
        """Queue a run, once for each `key`."""
        key = key and self.runtime.mask_secrets(f"{name}:{key}")
        if known := self.db.value("select id from job_runs where key = ?", key):
            return int(known)
        if cause in ("webhook", "manual") and len(self._open(name)) >= MAX_QUEUED:
            raise Busy(f"{MAX_QUEUED} runs of {name} already wait.")
        row = self.db.run(
            """insert into job_runs (job, cause, key, due, status, input)
            values (?, ?, ?, ?, 'queued', ?)""",
            *(
                name,
                cause,
                key,
                due or self.runtime.now(),
                self.runtime.mask_secrets(input[:MAX_INPUT]),
            ),
        )
        self.db.after_commit(partial(self.wake, name))
        return row.lastrowid or 0

    async def run_now(self, name: str, input: str = "") -> Json:
        """Gives the run when it has ended or waits for the owner."""
        self.jobs.get(name)
        return await self._outcome(name, self.add(name, "manual", input))

    async def retry(self, name: str) -> list[Json]:
        """Run it again for each event, or output of its gate, that a failed run was given.

        One at a time and only until one waits: queued together, each would replace the last.
        """
        runs = []
        for failed in self.history.unhandled(self.jobs.get(name).name):
            if self.jobs.get(name).keys.paused:
                raise UsageError(f"{name} is paused. Resume it first.")
            if failed in self.history.unhandled(name):  # another run may have taken it meanwhile
                runs.append(await self._outcome(name, self._add_again(self.history.get(failed))))
                if runs[-1]["ended"] is None:
                    break
        return runs

    def _add_again(self, failed: Json) -> int:
        cause = "retry" if failed["cause"] in ("schedule", "manual") else failed["cause"]
        with self.db.atomic():
            id = self.add(failed["job"], cause)
            self.history.set(id, **{column: failed[column] for column in NOTHING_GIVEN})
            self.history.set(failed["id"], **NOTHING_GIVEN)
        return id

    async def _outcome(self, name: str, id: int) -> Json:
        while self.history.get(id)["status"] in ("queued", "running") and name in self.workers:
            self._progress.clear()
            await self._progress.wait()
        return self.history.of(name, 1, id)[0]

    def wake(self, name: str) -> None:
        if name not in self.workers and not self.runtime.closing and self._open(name):
            self.workers[name] = self.runtime.spawn(self._work(name))

    def _open(self, name: str) -> list[Json]:
        """The one that has begun comes first."""
        query = "select id, status, cause from job_runs indexed by job_runs_open"
        order = "order by status = 'queued', id"
        return self.db.rows(f"{query} where ended is null and job = ? {order}", name)

    async def _work(self, name: str) -> None:
        try:
            step = partial(self._step, name)
            while not self.runtime.closing and await self.db.retrying(step):
                self._progress.set()
        finally:
            del self.workers[name]
            self._progress.set()

    async def _step(self, name: str) -> bool:
        """Move the job's oldest open run on. Returns whether there may be more to do."""
        runs, job = self._open(name), self.jobs.all.get(name)
        if job and any(map(_may_be_held, runs)) and self._hold(job):
            runs = [run for run in runs if not _may_be_held(run)]
        if not runs or name in self.jobs.faults:
            return False
        run = self.history.get(runs[0]["id"])
        if run["in_command"]:
            self.history.fail(run, CUT_OFF, retriable=False)
        elif not job:
            await self._abandon(run, "The job was removed.")
        elif run["status"] == "waiting":
            if len(runs) == 1:
                return False
            await self._replace(run, self.history.get(runs[1]["id"]))
        elif run["status"] == "running" or self._begin(job, run):
            try:
                await self.executor.perform(job, run)
            except (YabbyError, OSError) as error:
                self.history.fail(run, str(error))
            except Exception as error:
                if fault_of(error):
                    raise
                log.exception("The job %s crashed", name)
                self.history.fail(run, self.runtime.explain_crash(error))
            self.history.trim(name)
            await self.history.drop_old_sessions(name)
        return True

    def _hold(self, job: Job) -> bool:
        """Whether its queued runs must wait: events while it is paused, and all at a cap."""
        if job.keys.paused and not job.timed:
            why = "It waits until the job is resumed."
        elif why := caps.in_the_way(self.runtime, job):
            if timer := self._timers.get(job.name):
                timer.cancel()
            later = asyncio.get_running_loop().call_later
            self._timers[job.name] = later(HOLD_SECONDS, self.wake, job.name)
        else:
            return False
        self.history.hold(job.name, why)
        return True

    def _begin(self, job: Job, run: Json) -> bool:
        now, scheduled = self.runtime.now(), run["cause"] == "schedule"
        delay = now - run["due"]
        late = delay > (1 if run["due"] < self.up_since else ON_TIME)
        if job.keys.paused and run["cause"] != "manual":
            self.history.close(run, "missed", "The job was paused.")
        elif scheduled and late and delay > job.grace and run["output"]:
            news = f"A spending cap held the job {job.name} for longer than its `missed` allows."
            self.history.skip(run, news, f"job-capped:{job.name}", news)
        elif scheduled and late and delay > job.grace:
            self.history.close(run, "missed", self.history.miss(run["due"], TOO_LATE), untold=1)
            self.runtime.spawn(self.history.report_misses())
        else:
            run |= {"started": now, "late": scheduled and late and job.name != heartbeat.NAME}
            self.history.set(run["id"], status="running", started=now, late=run["late"], output="")
            return True
        return False

    async def _replace(self, parked: Json, following: Json) -> None:
        """An unanswered question must not stop a monitor. The event that it was about goes on."""
        session = parked["session"] and self.runtime.sessions.find(parked["session"])
        if session and session.busy:  # such as for a question that has timed out
            await session.settled()
        else:
            await self._abandon(parked, REPLACED, following)

    async def _abandon(self, run: Json, why: str, heir: Json | None = None) -> None:
        with self.db.atomic():
            self.history.close(run, "missed", why, disposable=bool(run["session"]))
            if heir:
                events = joined(run["input"], heir["input"])[-MAX_INPUT:]
                found = joined(run["gated"], heir["gated"] or heir["inherited"])
                column = "gated" if heir["gated"] else "inherited"  # a retry runs no gate
                self.history.set(heir["id"], input=events, **{column: found})
        if session := run["session"] and self.runtime.sessions.find(run["session"]):
            await session.stop(why)


def _may_be_held(run: Json) -> bool:
    return bool(run["status"] == "queued" and run["cause"] != "manual")
