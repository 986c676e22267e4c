"""Jobs that end by themselves: after their first delivery (`once`), or at a time (`until`)."""

from assistant.features.jobs import times
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.reports import Reports
from assistant.features.jobs.store import JobStore, RunStore, StoredRun
from assistant.runtime.runtime import Runtime

NOTICED_WITHIN = 60  # seconds after `until`, if Yabby is awake


class Endings:
    def __init__(
        self, runtime: Runtime, jobs: Jobs, states: JobStore, runs: RunStore, reports: Reports
    ) -> None:
        self.runtime = runtime
        self.jobs = jobs
        self.states = states
        self.runs = runs
        self.reports = reports

    def delivered(self, run: StoredRun) -> None:
        """Call it in the write that delivers a run's result. A try ends nothing."""
        job = self.jobs.all.get(run.job)
        if job and job.keys.once and run.cause != "manual":
            self.states.set_ended(job.name, job.terms)

    def rules_out(self, job: Job, run: StoredRun) -> bool:
        """Whether a queued run comes after its job's end."""
        too_late = run.due > job.deadline and run.cause != "retry"
        return run.cause != "manual" and (too_late or self.jobs.has_ended(job))

    def settle_soon(self, name: str) -> None:
        """After a job's runs."""
        job = self.jobs.all.get(name)
        if job and self.jobs.has_ended(job) and not self.runtime.closing:
            self.runtime.spawn(self.runtime.db.save(self.settle))

    def settle(self) -> None:
        """Stop each job that has reached its end, and remove it unless it is to be kept."""
        now = self.runtime.now()
        for job in [job for job in self.jobs.all.values() if job.keys.once or job.keys.until]:
            if self.runs.open(job.name):  # what came before the end still gets its run
                continue
            owed = self.states.get(job.name).next
            if now > job.deadline and not owed and not self.jobs.has_ended(job):
                self._expire(job, now)
            if not self.jobs.has_ended(job):
                continue
            if not job.ended:
                self.jobs.reload(job.name)
            if not job.keys.keep and not self.runs.retriable(job.name):
                self._remove(job.name)

    def _remove(self, name: str) -> None:
        self.jobs.refresh()  # its file may have been given new terms
        if (job := self.jobs.all.get(name)) and job.ended and not job.keys.keep:
            self.jobs.remove(name)

    def _expire(self, job: Job, now: float) -> None:
        """The owner may be waiting for what a `once` job never found, so that rings."""
        text = f"The job {job.name} ended on {times.local(job.deadline, job.zone)}"
        text += ", and had nothing to tell you." if job.keys.once else "."
        unseen = (job.keys.mail or job.keys.watch) and now - job.deadline > NOTICED_WITHIN
        if unseen:
            text += " Yabby may have been off then, and has not looked at what came meanwhile."
        with self.runtime.db.atomic():
            self.states.set_ended(job.name, job.terms)
            if job.keys.once or unseen:
                self.reports.report(job.name, text)
            else:
                self.reports.remark(job.name, text)
