"""MCP servers: listing, adding and removing them, and signing in.

The topic `mcp` changes when a server does.
"""

from typing import Literal, Protocol, TypedDict

from assistant import rpc

ServerState = Literal["idle", "starting", "running", "down", "off"]


class ServerInfo(TypedDict):
    name: str
    target: str  # its command or address
    trusted: bool
    tools: list[str]
    state: ServerState
    ok: bool
    reason: str | None  # why it is down


@rpc.group("mcp")
class McpApi(Protocol):
    async def list_(self, check: bool = False) -> list[ServerInfo]:
        """With `check`, each is started to find out how it is."""

    async def add(
        self,
        name: str,
        target: list[str] | None = None,
        env: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        trusted: bool = False,
        sse: bool = False,
    ) -> ServerInfo:
        """Save a server and start it. Values that look like keys go to .env.

        `target` is a command's words, or one address. The name "browser" needs none.
        """

    async def remove(self, name: str) -> None:
        """Stop a server, and forget its settings and its sign-in."""

    async def login(self, name: str) -> str:
        """Begin an OAuth sign-in. Gives the address for the owner to open."""

    async def finish_login(
        self, name: str, address: str = "", wait: float = 30
    ) -> ServerInfo | None:
        """The server once it is signed in, or None if that takes more than `wait` seconds.

        `address` is where the browser ended up, when it is on another machine.
        """
