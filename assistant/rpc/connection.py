"""The calls that concern a connection itself. They belong to no group, and the server answers."""

from typing import Protocol

from assistant import rpc


@rpc.group("")
class ConnectionApi(Protocol):
    async def watch(self, session: str | None = None, after: int | None = None) -> None:
        """Send the events of a session and all that work for it, or else of every session.

        With `after`, that session's stored events after this number come first.
        """

    async def in_use(self) -> None:
        """The owner is at this client now, and would see a card there."""

    async def leave(self, patience: float | None = None) -> None:
        """Stop the runtime. Running steps get `patience` seconds, or with None as long as needed.

        The parameter keeps its name, since this call is how an older daemon is replaced.
        """
