"""Turning due times into runs. APScheduler wakes it on time; the database says what is due."""

from __future__ import annotations

import asyncio
from collections import deque
from datetime import datetime
from typing import TYPE_CHECKING

from assistant.features.jobs import heartbeat, times
from assistant.features.jobs.config import JobsConfig
from assistant.features.jobs.endings import Endings
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.outcomes import Outcomes
from assistant.features.jobs.reports import SUPERSEDED, Reports
from assistant.features.jobs.runner import JobRunner
from assistant.features.jobs.store import JobStore, RunStore, StoredRun
from assistant.features.jobs.tables import NOT_REPEATED
from assistant.runtime.runtime import Runtime
from assistant.runtime.storage import Storage
from assistant.store.restoring import restored_at

if TYPE_CHECKING:
    from assistant.features.jobs.alarms import Alarms  # loads APScheduler

CHECK_SECONDS = 15  # timers stop while a machine sleeps, so look at the wall clock this often
MAX_MISSES = 50  # rows for one absence; one more stands for all before them
MAX_COUNTED = 20_000  # due times of one job that are counted one by one after an absence
MAX_SETBACK = 86400  # seconds; a clock that goes back further was wrong before
OVERRUN = "The run before it was still going, and a later one took its place."


class Scheduler:
    def __init__(
        self,
        runtime: Runtime,
        jobs: Jobs,
        states: JobStore,
        runs: RunStore,
        runner: JobRunner,
        outcomes: Outcomes,
        reports: Reports,
        storage: Storage,
        endings: Endings,
    ) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.jobs = jobs
        self.states = states
        self.runs = runs
        self.runner = runner
        self.outcomes = outcomes
        self.reports = reports
        self.storage = storage
        self.endings = endings
        self._alarms: Alarms | None = None
        self._changed: set[str] = set(self.jobs.all)
        self._wakeup = asyncio.Event()
        self._last_tick = 0.0
        for name in runs.jobs_with_open_runs():
            self.runner.wake(name)
        self.jobs.on_change.append(self._on_job_changed)

    async def serve(self) -> None:
        try:
            while True:
                self._wakeup.clear()
                await self.db.retrying(self._tick_and_set_alarms)
                timed = any(map(_needs_the_clock, self.jobs.all.values()))
                timer = timed and asyncio.get_running_loop().call_later(CHECK_SECONDS, self.ring)
                await self._wakeup.wait()
                if timer:
                    timer.cancel()
        finally:
            if self._alarms:
                self._alarms.close()

    def ring(self) -> None:
        self._wakeup.set()

    def _on_job_changed(self, name: str) -> None:
        self._changed.add(name)
        self.runner.wake(name)
        self.ring()

    async def _tick_and_set_alarms(self) -> None:
        self.tick()
        while self._changed:
            name = self._changed.pop()
            job = self.jobs.all.get(name)
            due = self.states.get(name).next
            if job and due and not self._alarms:
                from assistant.features.jobs.alarms import Alarms

                self._alarms = Alarms(self.ring)
            if self._alarms:
                self._alarms.set(name, job, due)
        if self._alarms:
            self._alarms.check()

    def tick(self) -> None:
        """Record every due time that has come, in the same write that sets the next one."""
        self.runtime.reload_settings()  # an edit of config.yaml may move the zone
        now = self.runtime.now()
        if not self._last_tick or now < self._last_tick:
            self._replan_after_setback(now)
            self._shorten_backoff(now)
        self._last_tick = now
        self._skip_times_before_restore(now)
        if due := self.states.due_by(now):
            with self.db.atomic():
                for state in due:
                    job = self.jobs.all.get(state.name)
                    if job and job.name == heartbeat.NAME:
                        self._queue_heartbeat(job, now)
                    elif job and state.next is not None:
                        self._queue_run(job, state.next, now)
        self.endings.settle()
        self.runtime.spawn(self.reports.report_misses())

    def _replan_after_setback(self, now: float) -> None:
        """Jobs that last ran far in the future ran by a wrong clock, so they start from now."""
        ahead = self.states.last_due_after(now + MAX_SETBACK)
        jobs = [self.jobs.all[state.name] for state in ahead if state.name in self.jobs.all]
        if not jobs:
            return
        with self.db.atomic():
            for job in jobs:
                due = None if job.keys.paused else job.after(now)
                self.states.advance(job.name, due, last=None)
                self._changed.add(job.name)
            text = "The clock went back by more than a day. Jobs go on from the new time."
            self.runtime.notify_owner(text, "scheduler")

    def _shorten_backoff(self, now: float) -> None:
        """The heartbeat's next time is only a pause, which a clock that goes back would stretch."""
        job = self.jobs.all.get(heartbeat.NAME)
        state = self.states.get(heartbeat.NAME)
        if job and job.keys.every and state.next:
            latest = now + heartbeat.pause(job.keys.every, state.failures)
            if state.next > latest:
                self.states.set_next(job.name, latest)
                self._changed.add(job.name)

    def _skip_times_before_restore(self, now: float) -> None:
        """Due times between a backup and its restore may have had their runs already."""
        restored = restored_at(self.db, now)
        if not restored:
            return
        skipped = [
            (self.jobs.all[state.name], state.next)
            for state in self.states.due_by(restored)
            if state.next is not None
            and state.name in self.jobs.all
            and state.name != heartbeat.NAME
        ]
        if not skipped:
            return
        lines = ["These jobs fell due between the backup and its restore, and were not run again:"]
        with self.db.atomic():
            for job, first in skipped:
                self.states.advance(job.name, job.after(restored), last=first)
                self.runs.add_miss(job.name, first, NOT_REPEATED, unreported=False)
                self._changed.add(job.name)
                lines.append(f"- {job.name}, first due {times.local(first, job.zone)}")
            lines.append("If one did not run then, `yabby jobs run NAME` runs it now.")
            self.runtime.notify_owner("\n".join(lines), "scheduler")

    def _queue_run(self, job: Job, first: float, now: float) -> None:
        """For the newest due time. Those before it, from `first` on, are recorded as missed."""
        newest, count, following = _passed(job, first, now)
        *missed, due = newest
        self.states.advance(job.name, following, last=due)
        for run in self.runs.queued_by_schedule(job.name):
            self._supersede(run)
        if count > len(newest):
            self._add_miss(job, first, count - len(newest))
        for moment in missed:
            self._add_miss(job, moment, 1)
        self.runner.add(job.name, "schedule", due=due)

    def _add_miss(self, job: Job, due: float, count: int) -> None:
        reason = self.reports.explain_miss(due, SUPERSEDED)
        self.runs.add_miss(job.name, due, reason, count=count, unreported=True)

    def _supersede(self, run: StoredRun) -> None:
        """End a queued run, because a later one is due."""
        if run.is_held:  # by a cap, of which the owner knows
            self.outcomes.close(run, "missed", f"{run.output} A later run took its place.")
        elif run.due < self.runner.up_since or self.storage.cause_at(run.due):
            reason = self.reports.explain_miss(run.due, SUPERSEDED)
            self.outcomes.close(run, "missed", reason, unreported=True)
        else:
            news = f"The job {run.job} takes longer than its schedule allows, so it skips runs."
            self.outcomes.skip(run, OVERRUN, f"job-overruns:{run.job}", news)

    def _queue_heartbeat(self, job: Job, now: float) -> None:
        """One that did not happen is no loss: the next one looks at the same list."""
        self.states.advance(job.name, job.after(now), last=now)
        self._changed.add(job.name)
        hours = self.runtime.settings.of(JobsConfig).heartbeat.active_hours
        active = not hours or hours.until(datetime.fromtimestamp(now, job.zone))
        if active and job.name not in self.runner.workers:
            self.runner.add(job.name, "schedule")


def _needs_the_clock(job: Job) -> bool:
    return bool(job.timed or job.keys.until) and not job.keys.paused


def _passed(job: Job, first: float, now: float) -> tuple[deque[float], int, float | None]:
    """The newest due times up to now, how many there were in all, and the next."""
    newest: deque[float] = deque(maxlen=MAX_MISSES + 1)
    count = 0
    due = first
    while due <= now:
        newest.append(due)
        count += 1
        if count % MAX_COUNTED == 0:  # go on near the end, and estimate the rest at the same rate
            pace = (due - first) / (count - 1)
            leap = max(int((now - due) / pace) - MAX_COUNTED // 2, 0)
            count += leap
            due += leap * pace
        if (following := job.after(due)) is None:
            return newest, count, None
        due = following
    return newest, count, due
