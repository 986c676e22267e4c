"""The runtime's own state."""

from typing import Protocol, TypedDict

from assistant import rpc
from assistant.rpc.health import Health


class DaemonStatus(TypedDict):
    version: str
    pid: int
    daemon: bool  # false if a command or a program hosts the runtime
    home: str
    workspace: str
    timezone: str
    model: str | None
    approvals: int  # how many wait
    health: list[Health]


@rpc.group("daemon")
class DaemonApi(Protocol):
    async def status(self) -> DaemonStatus:
        """Quick, and without using the network."""
