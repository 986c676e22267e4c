"""Jobs and their runs. The topic `jobs` changes when either does."""

from typing import Any, Literal, Protocol, TypedDict

from assistant import rpc

JobKind = Literal["prompt", "reminder", "command", "workflow"]
# A run is queued, running or waiting until it ends in one of the other four.
RunStatus = Literal["queued", "running", "waiting", "ok", "quiet", "failed", "missed"]
RunCause = Literal["schedule", "manual", "retry", "watch", "webhook", "mail", "event"]
Delivery = Literal["delivered", "undelivered"]
IN_QUEUE = "it is waiting to be sent"  # the `delivery_reason` of a result that nothing holds up


class JobInfo(TypedDict):
    """For a file that cannot be read, what the file would have said is None."""

    name: str
    kind: JobKind | None
    schedule: str | None  # in words
    timezone: str | None
    paused: bool
    ended: bool  # by `once` or `until`; it then counts as paused too
    next: str | None  # an ISO time in the job's zone
    last: RunStatus | None  # of the newest run
    destination: str | None  # where its results go, in words
    deliver: str | None
    text: str | None
    fault: str | None  # why the file cannot be read


class JobRun(TypedDict):
    id: int
    job: str
    status: RunStatus
    output: str
    cause: RunCause
    due: float
    started: float | None
    ended: float | None
    late: bool
    count: int  # how many due times a missed run stands for
    session: str | None
    delivery: Delivery | None
    delivery_error: str | None
    delivery_reason: str | None  # why it is undelivered, in words
    time: float  # the same as `due`


class SavedJob(TypedDict):
    name: str
    confirmation: str


class JobGrant(TypedDict):
    job: str
    rule: str


@rpc.group("jobs")
class JobsApi(Protocol):
    async def list_(self) -> list[JobInfo]:
        """Sorted by name."""

    async def warning(self) -> str | None:
        """Why jobs would not run when they are due."""

    async def add(self, name: str | None, text: str, keys: dict[str, Any]) -> SavedJob:
        """A new job, from keys as in its file."""

    async def source(self, name: str) -> str:
        """The job's file, even if it is faulty."""

    async def save(self, name: str, source: str) -> SavedJob:
        """Write a job's file, if it is valid."""

    async def pause(self, name: str) -> SavedJob:
        """Stop it from running until it is resumed."""

    async def resume(self, name: str) -> SavedJob:
        """It goes on from now: times that passed while it was paused are not made up for.

        It also takes back a skip, and starts a `once` job anew.
        """

    async def skip(self, name: str) -> SavedJob:
        """Leave out its next run."""

    async def snooze(self, item: int, when: str = "") -> str:
        """Deliver the reminder in this inbox item again later. Gives the confirmation."""

    async def remove(self, name: str) -> None:
        """Delete its file, and withdraw its approvals. Its history stays."""

    async def run(self, name: str, input: str = "") -> JobRun:
        """Run it now, paused or not. Returns once the run ends or waits for the owner."""

    async def retry(self, name: str) -> list[JobRun]:
        """Run it again for each event that a failed run was given. Returns the new runs."""

    async def history(self, name: str, limit: int = 100) -> list[JobRun]:
        """Newest first."""

    async def next_(self, name: str, start: str | None = None, count: int = 5) -> list[str]:
        """The ISO times at which it is due after `start`, or after now."""

    async def grants(self) -> list[JobGrant]:
        """Each rule that a job may use without asking."""

    async def revoke_grant(self, job: str, rule: str) -> None:
        """Take a rule out of a job's `allow`."""
