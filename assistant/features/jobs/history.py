"""A job's past runs: as clients see them, and how many are kept."""

from assistant.features.jobs import times
from assistant.features.jobs.api import IN_QUEUE, Delivery, JobRun
from assistant.features.jobs.reports import Reports, result_key
from assistant.features.jobs.store import RunStore, StoredRun
from assistant.runtime.runtime import Runtime
from assistant.runtime.sessions import Sessions
from assistant.store.inbox import Inbox
from assistant.store.outbox import Outbox, Progress

# For each job:
KEPT_RUNS = 1000
KEPT_SESSIONS = 20  # of the runs that changed nothing
KEPT_FOR_RETRY = 500  # failed runs that hold on to their input


class History:
    def __init__(
        self,
        runtime: Runtime,
        runs: RunStore,
        reports: Reports,
        sessions: Sessions,
        inbox: Inbox,
        outbox: Outbox,
    ) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.runs = runs
        self.reports = reports
        self.sessions = sessions
        self.inbox = inbox
        self.outbox = outbox

    def of(self, name: str, limit: int) -> list[JobRun]:
        """Newest first."""
        return [self.describe(run) for run in self.runs.newest(name, limit)]

    def describe(self, run: StoredRun) -> JobRun:
        progress = self._progress(run)
        return JobRun(
            id=run.id,
            job=run.job,
            status=run.shown_status,
            output=run.output,
            cause=run.cause,
            due=run.due,
            started=run.started,
            ended=run.ended,
            late=run.late,
            count=run.count,
            session=run.session,
            delivery=_delivery(run, progress),
            delivery_error=progress["error"] if progress else None,
            delivery_reason=self._why_undelivered(progress),
            time=run.due,
        )

    def whereabouts(self, id: int) -> str:
        """What has become of a run's result, in a sentence. Empty if it has none."""
        run = self.runs.get(id)
        if not self.inbox.id_of(result_key(run)):
            return "Nothing was sent to a chat." if run.status == "ok" else ""
        progress = self._progress(run)
        # What is for the owner counts as sent, at that address, if they have no chat.
        if not progress or (progress["address"], progress["state"]) == ("owner", "sent"):
            return "It is in the inbox only. Nothing was sent to a chat."
        chat = "the owner's chat" if progress["address"] == "owner" else progress["address"]
        reason = self._why_undelivered(progress)
        if reason is None:
            return f"It is in the inbox, and was sent to {chat}."
        if reason == IN_QUEUE:
            return f"It is in the inbox, and on its way to {chat}."
        return f"It is in the inbox, but has not reached {chat}: {reason}"

    def _progress(self, run: StoredRun) -> Progress | None:
        item = self.inbox.id_of(result_key(run))
        return self.outbox.progress(f"inbox:{item}") if item else None

    def _why_undelivered(self, progress: Progress | None) -> str | None:
        if not progress or progress["state"] == "sent":
            return None
        if progress["error"]:
            return progress["error"]
        if progress["due"] > self.runtime.now():
            end = times.local(progress["due"], self.runtime.settings.zone)
            return f"quiet hours hold it until {end}"
        return IN_QUEUE

    async def trim(self, name: str) -> None:
        self._limit_retriable(name)
        self.runs.trim(name, KEPT_RUNS)
        # Sessions that changed something stay, so that the change can be undone.
        for run in self.runs.disposable(name, KEPT_SESSIONS):
            if run.session and (session := self.sessions.find(run.session)):
                await self.sessions.delete(session)
            self.runs.update(run.id, disposable=False, session=None)

    def _limit_retriable(self, name: str) -> None:
        oldest = self.runs.retriable(name)[:-KEPT_FOR_RETRY]
        if not oldest:
            return
        text = (
            f"More than {KEPT_FOR_RETRY} failed runs of the job {name} wait for a retry, "
            f"so what the oldest were given is being dropped. {self.reports.retry_hint(name)}"
        )
        key = f"job-unhandled:{name}:{self.reports.last_delivered_id(name)}"
        with self.db.atomic():
            for id in oldest:
                self.runs.clear_input(id)
            self.reports.report(name, text, key)


def _delivery(run: StoredRun, progress: Progress | None) -> Delivery | None:
    """Whether its result has reached its chat."""
    if not progress:
        return "delivered" if run.status == "ok" else None
    return "delivered" if progress["state"] == "sent" else "undelivered"
