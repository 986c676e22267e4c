"""What the owner hears of jobs: results, changes, misses, and each failure once."""

import re
from collections.abc import Sequence
from itertools import groupby

from assistant.core.text import counted, without_media_lines
from assistant.features.jobs import heartbeat, times
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.store import JobStore, RunStore, StoredRun
from assistant.runtime.audience import audience_of
from assistant.runtime.runtime import Runtime
from assistant.runtime.storage import Storage

KEPT_CAUSES = 20  # of each job's failures that the owner has been told of
SNOOZES = {"Snooze 10 min": "10m", "1 hour": "1h", "Tomorrow": "tomorrow"}  # by their buttons
ASLEEP = "Yabby was asleep or not running"
SUPERSEDED = "a later run took its place."
TOO_LATE = "`missed` does not let it run this late."
# A word with a digit in it, unless it is an exit code or an HTTP error's status.
_VARYING_WORD = re.compile(r"(?<!code )\b(?![45]\d\d\b(?! ?m?s\b))\w*\d\w*")


class Reports:
    def __init__(
        self, runtime: Runtime, jobs: Jobs, states: JobStore, runs: RunStore, storage: Storage
    ) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.jobs = jobs
        self.states = states
        self.runs = runs
        self.storage = storage

    # Where messages go

    def report(self, name: str, text: str, key: str | None = None, to: str = "owner") -> None:
        """Tell the owner about a job. Other people may read its own destination, so not there."""
        job = self.jobs.all.get(name)
        if job and job.keys.deliver == "inbox":
            to = "inbox"
        self.runtime.notify_owner(text, _source(name), key=key, to=to)

    def send(self, name: str, text: str, key: str, for_model: str = "", **options: object) -> None:
        """To the job's own destination, and into the session that its results join."""
        job = self.jobs.all.get(name)
        to = job.keys.deliver if job else "owner"
        session = job.keys.session if job else "main"
        self.runtime.notify_owner(
            text,
            _source(name),
            key=key,
            session=session,
            outside=True,
            for_model=for_model,
            to=to,
            **options,
        )

    def remark(self, name: str, text: str) -> None:
        """For the inbox alone. It joins no conversation, which a frequent job would fill."""
        self.runtime.notify_owner(text, _source(name), session=None, silent=True)

    # Results

    def deliver(self, run: StoredRun, text: str) -> None:
        job = self.jobs.all.get(run.job)
        if run.late:
            text = f"(Late: this was due {self._due_time(run)}.)\n\n{text}"
        # Whoever sends a mail must not be able to ring in the quiet hours.
        urgent = bool(job and job.keys.kind == "reminder" and not job.keys.is_mail_alert)
        buttons = []
        if job and urgent and audience_of(self.runtime, job.keys.deliver) == "owner":
            self.runs.update(run.id, reminded=job.keys.deliver, joined=job.keys.session)
            buttons = [(label, f"/snooze {when} #{run.id}") for label, when in SNOOZES.items()]
        self.send(
            run.job,
            text,
            result_key(run),
            for_model=f"This is about the mail with the id {run.mail_id}." if run.mail_id else "",
            urgent=urgent,
            buttons=buttons,
            for_others=self.is_for_others(run),
            caption=self.runtime.mask_secrets(without_media_lines(text)),
            voice=bool(job and job.keys.voice),
        )

    def is_for_others(self, run: StoredRun) -> bool:
        """Whether a run's result may go to a group.

        It may not if a model wrote it for the owner, as when `deliver` changed during the run.
        """
        session = self.runtime.sessions.find(run.session) if run.session else None
        return session is None or session.stored_profile.audience == "others"

    def last_delivered_id(self, name: str) -> int | None:
        """In a message's key, this lets the message be sent again after the next result."""
        run = self.runs.last_delivered(name)
        return run.id if run else None

    def _due_time(self, run: StoredRun) -> str:
        job = self.jobs.all.get(run.job)
        return times.local(run.due, job.zone if job else self.runtime.settings.zone)

    # Failures

    def failed(self, name: str, *causes: str) -> None:
        """Count a failed run, and tell the owner each cause that is new since it last worked."""
        state = self.states.get(name)
        failures = state.failures + 1
        reported = state.reported_failures
        by_gist = {self._gist(cause): cause for cause in causes}
        new = {gist: cause for gist, cause in by_gist.items() if gist not in reported}
        with self.db.atomic():
            self.states.set_failures(name, failures, [*reported, *new][-KEPT_CAUSES:])
            if new:
                what = "\n".join(new.values())
                retry = self.retry_hint(name) or f"`yabby jobs run {name}` tries it again."
                text = f"The job {name} failed. {what}\n\n{retry} Repeats will not be reported."
                self.report(name, text)
            job = self.jobs.all.get(name)
            if name == heartbeat.NAME and job and job.keys.every and not job.keys.paused:
                pause = heartbeat.pause(job.keys.every, failures)
                self.states.set_next(name, self.runtime.now() + pause)

    def worked(self, name: str) -> None:
        """Forget its failures, and tell the owner if there were any."""
        if failures := self.states.get(name).failures:
            news = f"The job {name} works again, after {counted(failures, 'run')} failed."
            self.report(name, f"{news} {self.retry_hint(name)}".rstrip())
        self.states.set_failures(name, 0, [])

    def suspect(self, name: str, sign: str, lasting: bool = False) -> None:
        """Tell once of a sign that a job is broken. Unless `lasting`, a delivery clears it."""
        text = f"The job {name} may not be working. {sign}"
        delivered = None if lasting else self.last_delivered_id(name)
        self.report(name, text, f"job-suspect:{name}:{delivered}:{self._gist(sign)}")

    def retry_hint(self, name: str) -> str:
        if not self.runs.retriable(name):
            return ""
        return f"`yabby jobs retry {name}` hands it again what its failed runs were given."

    def _gist(self, cause: str) -> str:
        """On one line, and without the times and ids, which differ each time. Error codes stay."""
        line = " ".join(self.runtime.mask_secrets(cause).split())
        return _VARYING_WORD.sub("#", line)[:200]

    # Misses

    def explain_miss(self, due: float, consequence: str) -> str:
        """The output of a run that Yabby was in no state to start."""
        cause = self.storage.cause_at(due)
        absence = f"Yabby could not save ({cause})" if cause else ASLEEP
        return f"{absence}, and {consequence}"

    async def report_misses(self) -> None:
        """One message for all the jobs. As a task, it comes after the runs that have just begun."""
        misses = self.runs.unreported_misses()
        if not misses:
            return
        by_absence: dict[str, list[StoredRun]] = {}
        for run in misses:
            by_absence.setdefault(run.output.rpartition(", and ")[0], []).append(run)
        lines = []
        for absence, runs in by_absence.items():
            lines.append(f"While {absence}:")
            for _, of_one_job in groupby(runs, lambda run: run.job):
                lines.append(self._describe_misses(list(of_one_job)))
        # A laptop sleeps every night. If a late run makes up for it, the phone need not ring.
        to = "inbox" if all(run.output.endswith(SUPERSEDED) for run in misses) else "owner"
        with self.db.atomic():
            self.runs.mark_misses_reported()
            self.runtime.notify_owner("\n".join(lines), "scheduler", to=to)

    def _describe_misses(self, misses: list[StoredRun]) -> str:
        since = self._due_time(misses[0])
        count = sum(miss.count for miss in misses)
        when = f"from {since}" if count > 1 else f"due {since}"
        then = " It runs now, late." if misses[-1].output.endswith(SUPERSEDED) else ""
        return f"- {misses[0].job} missed {counted(count, 'run')}, {when}.{then}"


def result_key(run: StoredRun) -> str:
    """The key of the inbox item that holds a run's result."""
    return f"run:{run.id}"


def list_changes(name: str, changes: Sequence[str]) -> str:
    return "\n".join([f"The job {name} made changes:", *(f"- {change}" for change in changes)])


def _source(name: str) -> str:
    return name if name == heartbeat.NAME else f"job:{name}"
