"""Sending messages and stopping turns."""

from collections.abc import Sequence
from typing import Any, Protocol, TypedDict

from assistant import rpc


class Sent(TypedDict):
    item: int | None  # the message's place in the queue, unless it was a slash command
    reply: str | None  # a slash command's reply, in Markdown


class SlashCommandInfo(TypedDict):
    name: str
    usage: str
    help: str


@rpc.group("turn")
class TurnApi(Protocol):
    async def send(
        self,
        session: str,
        text: str,
        key: str | None = None,
        files: Sequence[str] = (),
        piped: str = "",
        steers: bool = True,
        source: str = "cli",
        options: dict[str, Any] | None = None,
        cwd: str = "",
    ) -> Sent:
        """The owner's message, taken once for each `key`.

        With `steers` it joins a running turn. `options` are fields of a profile, for this turn.
        `cwd` is the folder that the owner's terminal is in.
        """

    async def stop(self, session: str) -> list[str]:
        """Gives back the texts that were still queued."""

    async def wake(self, session: str) -> None:
        """Go on with whatever the session has left to do."""

    async def warm_up(self, session: str) -> None:
        """Say that a message is likely soon."""

    async def slash_commands(self) -> list[SlashCommandInfo]:
        """Those that can be used now."""
