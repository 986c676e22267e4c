"""Changing a run's status. What the owner must hear of it is stored in the same write."""

from collections.abc import Sequence
from typing import Unpack

from assistant.features.jobs.api import RunStatus
from assistant.features.jobs.endings import Endings
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.reports import Reports, list_changes
from assistant.features.jobs.store import JobStore, RunStore, RunUpdate, StoredRun
from assistant.runtime.runtime import Runtime

MAX_OUTPUT = 50_000  # characters


class Outcomes:
    def __init__(
        self,
        runtime: Runtime,
        jobs: Jobs,
        states: JobStore,
        runs: RunStore,
        reports: Reports,
        endings: Endings,
    ) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.jobs = jobs
        self.states = states
        self.runs = runs
        self.reports = reports
        self.endings = endings
        self._finished_one_offs: set[str] = set()  # their files are to be removed

    def update(self, run: StoredRun, **values: Unpack[RunUpdate]) -> None:
        """Store a change that clients show."""
        self.runs.update(run.id, **values)
        self.runtime.changed("jobs")

    def hold(self, name: str, reason: str) -> None:
        if self.runs.hold(name, reason):
            self.runtime.changed("jobs")

    def close(
        self,
        run: StoredRun,
        status: RunStatus,
        output: str,
        *,
        retriable: bool = False,
        silent: bool = False,
        unreported: bool = False,
    ) -> None:
        """End a run, and tell nobody."""
        with self.db.atomic():
            if not retriable:
                self.runs.clear_input(run.id)
            self.update(
                run,
                status=status,
                output=self.runtime.mask_secrets(output),
                ended=self.runtime.now(),
                in_command=False,
                silent=silent,
                unreported=unreported,
            )

    def finish(
        self,
        run: StoredRun,
        text: str,
        failures: Sequence[str] = (),
        remark: str = "",
        changes: Sequence[str] = (),
    ) -> None:
        """End a run that was not cut short, and deliver its text.

        `failures` are what went wrong on the way. A `remark` is for the inbox alone.
        """
        text = self.runtime.mask_secrets(text)
        if len(text) > MAX_OUTPUT:
            text = f"{text[:MAX_OUTPUT]}\n[Cut at {MAX_OUTPUT:,} characters.]"
        with self.db.atomic():
            # A model writes its result knowing what failed, so that result still counts.
            if failures and not (text and self._calls_a_model(run.job)):
                output = "\n".join([*failures, text]).strip()
                self.close(run, "failed", output, retriable=not text)
            elif text:
                self.close(run, "ok", text)
                self.endings.delivered(run)
            elif remark or changes:
                self.close(run, "ok", remark or list_changes(run.job, changes), silent=True)
            else:
                self.close(run, "quiet", "")
            if failures:
                self.reports.failed(run.job, *failures)
            else:
                self.reports.worked(run.job)
                self._remove_if_one_off(run)
            if remark:
                self.reports.remark(run.job, remark)
            if text:
                self.reports.deliver(run, text)

    def finish_at_precheck(self, run: StoredRun) -> None:
        """The precheck found nothing. That shows that it works, but not that the rest does."""
        reported = self.states.get(run.job).reported_failures
        with self.db.atomic():
            self.close(run, "quiet", "")
            if all(gist.startswith("Its gate") for gist in reported):
                self.reports.worked(run.job)
            self._remove_if_one_off(run)

    def fail(self, run: StoredRun, cause: str, retriable: bool = True) -> None:
        with self.db.atomic():
            self.close(run, "failed", cause, retriable=retriable)
            self.reports.failed(run.job, cause)

    def skip(self, run: StoredRun, reason: str, topic: str, news: str) -> None:
        """A miss with a cause that lasts: the owner hears of each `topic` once a day."""
        today = self.runtime.local_now().date()
        with self.db.atomic():
            self.close(run, "missed", reason)
            self.runtime.notify_owner(news, "scheduler", key=f"{topic}:{today}")

    def _calls_a_model(self, name: str) -> bool:
        job = self.jobs.all.get(name)
        return bool(job and job.keys.kind in ("prompt", "workflow"))

    def _remove_if_one_off(self, run: StoredRun) -> None:
        job = self.jobs.all.get(run.job)
        if job and job.is_one_off and not job.keys.keep and run.cause == "schedule":
            self.db.after_commit(lambda: self._finished_one_offs.add(job.name))
            self.runtime.spawn(self._remove_one_offs())

    async def _remove_one_offs(self) -> None:
        """As a task, so that many one-offs with the same time need one look at the folder."""
        finished = self._finished_one_offs
        self._finished_one_offs = set()
        if finished:
            self.jobs.refresh()
            present = finished & self.jobs.all.keys()
            # One with a next time has been moved meanwhile.
            self.jobs.remove(*(name for name in present if not self.states.get(name).next))
