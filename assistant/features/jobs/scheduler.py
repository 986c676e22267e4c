"""Turning due times into runs. APScheduler rings on the dot; the database says what is due."""

from __future__ import annotations

import asyncio
from collections import deque
from datetime import datetime
from typing import TYPE_CHECKING

from assistant.features.jobs import heartbeat, restored
from assistant.features.jobs.config import JobsConfig
from assistant.features.jobs.history import SUPERSEDED, History
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.runner import Runner

if TYPE_CHECKING:
    from assistant.features.jobs.alarms import Alarms
    from assistant.runtime.runtime import Runtime

CHECK_SECONDS = 15  # timers stop while a machine sleeps, so look at the wall clock this often
MAX_MISSES = 50  # rows for one absence; one more stands for all before them
MAX_COUNTED = 20_000  # due times of one job that are counted one by one after an absence
MAX_SETBACK = 86400  # seconds; a clock that goes back further was wrong before
OVERRUN = "The run before it was still going, and a later one took its place."


class Scheduler:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.db = runtime, runtime.db
        self.jobs, self.runner = runtime.service(Jobs), runtime.service(Runner)
        self.history = runtime.service(History)
        self._alarms: Alarms | None = None
        self._changed: set[str] = set(self.jobs.all)
        self._news = asyncio.Event()
        self._latest = 0.0  # the time at the last tick
        for (name,) in self.db.run("select job from job_runs where ended is null").fetchall():
            self.runner.wake(name)
        self.jobs.on_change.append(self._note)

    async def serve(self) -> None:
        try:
            while True:
                self._news.clear()
                await self.db.retrying(self._glance)  # a tick that fails leaves all still due
                timed = any(job.timed and not job.keys.paused for job in self.jobs.all.values())
                timer = timed and asyncio.get_running_loop().call_later(CHECK_SECONDS, self.ring)
                await self._news.wait()
                if timer:
                    timer.cancel()
        finally:
            if self._alarms:
                self._alarms.close()

    def ring(self) -> None:
        self._news.set()

    def _note(self, name: str) -> None:
        self._changed.add(name)
        self.runner.wake(name)
        self.ring()

    async def _glance(self) -> None:
        self.tick()
        while self._changed:
            name = self._changed.pop()
            job, due = self.jobs.all.get(name), self.jobs.state(name).get("next")
            if job and due and not self._alarms:
                from assistant.features.jobs.alarms import Alarms

                self._alarms = Alarms(self.ring)
            if self._alarms:
                self._alarms.set(name, job, due)
        if self._alarms:
            self._alarms.check()

    def tick(self) -> None:
        """Account for every time that has come, each in the write that moves its job on."""
        self.runtime.reload_settings()  # an edit of config.yaml may move the zone
        now = self.runtime.now()
        if not self._latest or now < self._latest:
            self._forget_the_future(now)
            self._shorten_backoff(now)
        self._latest = now
        self._changed.update(restored.pass_over(self.runtime, now))
        if due := self.db.rows("select name, next from jobs where next <= ? order by next", now):
            with self.db.atomic():
                for row in due:
                    if job := self.jobs.all.get(row["name"]):
                        self._fall_due(job, row["next"], now)
        self.runtime.spawn(self.history.report_misses())

    def _forget_the_future(self, now: float) -> None:
        rows = self.db.rows("select name from jobs where last > ?", now + MAX_SETBACK)
        if jobs := [self.jobs.all[row["name"]] for row in rows if row["name"] in self.jobs.all]:
            with self.db.atomic():
                for job in jobs:
                    due = None if job.keys.paused else job.after(now)
                    self.db.run(
                        "update jobs set next = ?, last = null where name = ?", due, job.name
                    )
                    self._changed.add(job.name)
                text = "The clock went back by more than a day. Jobs go on from the new time."
                self.runtime.notify_owner(text, "scheduler")

    def _shorten_backoff(self, now: float) -> None:
        """The heartbeat's next time is only a pause, which a clock that goes back would stretch."""
        job, state = self.jobs.all.get(heartbeat.NAME), self.jobs.state(heartbeat.NAME)
        if job and job.keys.every and state.get("next"):
            latest = now + heartbeat.pause(job.keys.every, state["failures"])
            if state["next"] > latest:
                self.db.run("update jobs set next = ? where name = ?", latest, job.name)
                self._changed.add(job.name)

    def _fall_due(self, job: Job, first: float, now: float) -> None:
        if job.name == heartbeat.NAME:
            self._beat(job, now)
            return
        newest, count, following = _passed(job, first, now)
        *missed, due = newest
        update = "update jobs set next = ?, last = ? where name = ?"
        self.db.run(update, following, due, job.name)
        waiting = """select * from job_runs indexed by job_runs_open
            where job = ? and ended is null and status = 'queued' and cause = 'schedule'"""
        for run in self.db.rows(waiting, job.name):
            if run["output"]:  # a cap holds it, and the owner knows
                self.history.close(run, "missed", f"{run['output']} A later run took its place.")
            elif run["due"] < self.runner.up_since or self.history.storage.cause_at(run["due"]):
                why = self.history.miss(run["due"], SUPERSEDED)
                self.history.close(run, "missed", why, untold=1)
            else:
                news = (
                    f"The job {job.name} takes longer than its schedule allows, so it skips runs."
                )
                self.history.skip(run, OVERRUN, f"job-overruns:{job.name}", news)
        earlier = [(first, count - len(newest))] if count > len(newest) else []
        for moment, stands_for in [*earlier, *((moment, 1) for moment in missed)]:
            self.db.run(
                """insert into job_runs (job, cause, due, count, status, untold, ended, output)
                values (?, 'schedule', ?, ?, 'missed', 1, ?, ?)""",
                *(job.name, moment, stands_for, now, self.history.miss(moment, SUPERSEDED)),
            )
        self.runner.add(job.name, "schedule", due=due)

    def _beat(self, job: Job, now: float) -> None:
        """A beat that did not happen is no loss: the next one looks at the same list."""
        self.db.run(
            "update jobs set next = ?, last = ? where name = ?", job.after(now), now, job.name
        )
        self._changed.add(job.name)
        hours = self.runtime.settings.of(JobsConfig).heartbeat.active_hours
        active = not hours or hours.until(datetime.fromtimestamp(now, job.zone))
        if active and job.name not in self.runner.workers:
            self.runner.add(job.name, "schedule")


def _passed(job: Job, first: float, now: float) -> tuple[deque[float], int, float | None]:
    """The newest due times up to now, how many there were in all, and the next."""
    newest: deque[float] = deque(maxlen=MAX_MISSES + 1)
    count, due = 0, first
    while due <= now:
        newest.append(due)
        count += 1
        if count % MAX_COUNTED == 0:  # go on near the end, and reckon the rest at the same rate
            pace = (due - first) / (count - 1)
            leap = max(int((now - due) / pace) - MAX_COUNTED // 2, 0)
            count, due = count + leap, due + leap * pace
        if (following := job.after(due)) is None:
            return newest, count, None
        due = following
    return newest, count, due
