"""Sessions and their history. The topics `sessions` and `history` change when they do."""

from typing import Any, Literal, Protocol, TypedDict

from assistant import rpc

SessionState = Literal["idle", "running", "waiting"]


class SessionSummary(TypedDict):
    name: str
    kind: str  # such as "chat", "job" or "subagent"
    title: str
    state: SessionState
    created: float
    updated: float
    cost: float


class ChosenSession(TypedDict):
    name: str
    after: int  # the journal's last event, from which to watch
    fault: str | None  # what is wrong with config.yaml


class SessionStatus(TypedDict):
    name: str
    state: SessionState
    cost: float
    model: str | None
    mode: str
    tokens: int  # in the model's window
    window: int | None
    outside: bool  # whether it has read outside text
    queued: list[str]
    draft: str  # the reply that is streaming


class HistoryEntry(TypedDict):
    seq: int
    time: float
    event: Any  # one of `core/events.py`, which reaches a client as JSON with a `type`


class SearchHit(TypedDict):
    session: str
    seq: int
    time: float
    text: str


@rpc.group("sessions")
class SessionsApi(Protocol):
    async def list_(self, all: bool = False, limit: int = -1) -> list[SessionSummary]:
        """Newest first. Those of jobs, subagents and workflows are listed only with `all`."""

    async def choose(
        self, name: str | None = None, latest: bool = False, fork: bool = False
    ) -> ChosenSession:
        """The session that a command's flags mean, made if need be."""

    async def status(self, name: str) -> SessionStatus:
        """What a status line shows."""

    async def history(
        self, name: str, after: int | None = None, limit: int = 2000
    ) -> list[HistoryEntry]:
        """The events after a number, or else the newest. Oldest first."""

    async def export(self, name: str, after: int, types: list[str]) -> list[HistoryEntry]:
        """A page of the events after a number: of those types, or else of all. Empty at the end."""

    async def search(self, query: str, limit: int = 50) -> list[SearchHit]:
        """Messages and replies that hold every word, newest first."""

    async def rename(self, name: str, to: str) -> None:
        """Refused while the session is at work."""

    async def fork(self, name: str, to: str | None = None, before: int | None = None) -> str:
        """Copy a session, up to the turn that holds the event `before`. Gives the copy's name."""

    async def rewind(self, name: str, turns: int = 1, before: int | None = None) -> int:
        """Take back the last `turns`, or all from the turn that holds the event `before`.

        Gives the number of the first event taken back.
        """

    async def delete(self, name: str) -> None:
        """Stop a session and delete it, with all that work for it."""

    async def prune(self, older_than: str, dry_run: bool = False) -> list[str]:
        """Delete idle sessions not used for that long. `main` and any with an approval stay."""
