"""What clients may ask about background tasks."""

from typing import Literal, Protocol, TypedDict

from assistant import rpc

# "waiting" is for the owner's answer, and "paused" for a daemon to go on with it.
TaskStatus = Literal["running", "waiting", "paused", "done", "stopped", "failed"]
UNFINISHED: tuple[TaskStatus, ...] = ("running", "waiting", "paused")


class TaskInfo(TypedDict):
    id: str
    status: TaskStatus
    title: str
    session: str
    created: float
    cost: float


class TaskDetails(TaskInfo):
    calls: list[str]  # the latest, oldest first
    approvals: list[str]  # the ids of those that it waits for
    result: str  # once it has ended; until then, its latest words
    text: str  # all of this, for a reader


@rpc.group("tasks")
class TasksApi(Protocol):
    async def list_(self, limit: int = 50) -> list[TaskInfo]:
        """Those that are unfinished, then the others, newest first."""

    async def show(self, id: str) -> TaskDetails:
        """How far it has got, or its result."""

    async def send(self, id: str, text: str) -> str:
        """Give it the owner's message. One that has ended goes on. Returns a confirmation."""

    async def stop(self, id: str) -> str:
        """Returns a confirmation, with what it had changed."""
