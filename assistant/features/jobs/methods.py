"""Every action on a job. The socket, `/jobs` and the Schedule tool all come here."""

import re
from typing import Any

from assistant.core.errors import UsageError
from assistant.features.jobs import times
from assistant.features.jobs.api import JobGrant, JobInfo, JobRun, JobsApi, SavedJob
from assistant.features.jobs.history import History
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.overview import Overview
from assistant.features.jobs.runner import JobRunner
from assistant.features.jobs.snooze import Snoozer
from assistant.features.jobs.store import JobStore

MAX_TIMES = 10_000


class JobsMethods(JobsApi):
    def __init__(
        self,
        jobs: Jobs,
        states: JobStore,
        runner: JobRunner,
        past_runs: History,
        overview: Overview,
        snoozer: Snoozer,
    ) -> None:
        self.jobs = jobs
        self.states = states
        self.runner = runner
        self.past_runs = past_runs
        self.overview = overview
        self.snoozer = snoozer

    async def list_(self) -> list[JobInfo]:
        return self.overview.listing()

    async def warning(self) -> str | None:
        return self.overview.warning()

    async def add(self, name: str | None, text: str, keys: dict[str, Any]) -> SavedJob:
        job, source = self.jobs.draft(name, text, keys)
        return await self.save(job.name, source)

    async def source(self, name: str) -> str:
        return self.jobs.source(name)

    async def save(self, name: str, source: str) -> SavedJob:
        return self._confirm(self.jobs.save(name, source))

    async def pause(self, name: str) -> SavedJob:
        return self._confirm(self.jobs.pause(name, True))

    async def resume(self, name: str) -> SavedJob:
        return self._confirm(self.jobs.pause(name, False))

    async def skip(self, name: str) -> SavedJob:
        skipped = self.jobs.skip(name)
        job = self.jobs.get(name)
        following = times.local(self.states.get(name).next or 0, job.zone)
        text = f"{name} skips {times.local(skipped, job.zone)}. Next: {following} ({job.zone})."
        return SavedJob(name=name, confirmation=text)

    async def snooze(self, item: int, when: str = "") -> str:
        return self.snoozer.snooze(self.snoozer.in_inbox(item), when)

    async def remove(self, name: str) -> None:
        self.jobs.remove(name)
        self.runner.wake(name)  # which ends its open runs

    async def run(self, name: str, input: str = "") -> JobRun:
        return await self.runner.run_now(name, input)

    async def retry(self, name: str) -> list[JobRun]:
        return await self.runner.retry(name)

    async def history(self, name: str, limit: int = 100) -> list[JobRun]:
        runs = self.past_runs.of(name, limit)
        if not runs:
            self.jobs.get(name)  # raises if there is no such job
        return runs

    async def next_(self, name: str, start: str | None = None, count: int = 5) -> list[str]:
        job = self.jobs.get(name)
        if not job.timed:
            raise UsageError(f"{name} has no times: it runs {job.when()}.")
        if not 0 < count <= MAX_TIMES:
            raise UsageError(f"The count is from 1 to {MAX_TIMES:,}.")
        if start:
            due = job.after(_read_start(start, job))
        else:
            due = self.states.get(name).next if self.jobs.skipped(job) else self.jobs.upcoming(job)
        found: list[str] = []
        while due and len(found) < count and due < times.END:
            found.append(times.iso(due, job.zone))
            due = job.after(due)
        return found

    async def grants(self) -> list[JobGrant]:
        self.jobs.refresh()
        jobs = self.jobs.all.values()
        return [JobGrant(job=job.name, rule=rule) for job in jobs for rule in job.keys.allow]

    async def revoke_grant(self, job: str, rule: str) -> None:
        self.jobs.revoke(job, rule)

    def _confirm(self, job: Job) -> SavedJob:
        return SavedJob(name=job.name, confirmation=self.overview.confirmation(job))


def _read_start(text: str, job: Job) -> float:
    if not re.search("(?i):|[ap]m", text):
        text += " 00:00"
    try:
        return times.Moment.parse(text).timestamp(job.zone)
    except ValueError as error:
        raise UsageError(f"Bad start: {error}.") from None
