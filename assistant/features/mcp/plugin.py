"""How MCP servers join a turn. This is not loaded until a server is configured."""

import asyncio
from collections.abc import Iterator
from copy import copy

from assistant.core.messages import ToolCall
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.core.turn import Turn
from assistant.features.mcp.questions import answer
from assistant.features.mcp.search import ServerSearch
from assistant.features.mcp.server import McpServer
from assistant.features.mcp.servers import Servers
from assistant.features.mcp.slash import for_prompts
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, ResolvedCall, Stage
from assistant.runtime.searchable import ToolSource
from assistant.runtime.session import Session
from assistant.runtime.slash import Command


class McpPlugin(Plugin):
    def __init__(self, servers: Servers) -> None:
        self.servers = servers

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        if unknown := [server for server in self._named_by(session) if not server.known]:
            yield Stage.EXTEND, McpWarmup(unknown)

    def tools(self, session: Session) -> Iterator[Tool]:
        """For the prompt: those named exactly, or all that it may call if it cannot search."""
        profile = session.profile
        for server in self._named_by(session):
            can_search = profile.offers("ToolSearch")
            for name, tool in server.tools.items():
                if name in (profile.tools or ()) or (not can_search and profile.offers(name)):
                    listed = copy(tool)
                    listed.listed = True
                    yield listed

    def tool_sources(self, session: Session) -> Iterator[ToolSource]:
        if offered := self.servers.offered(session.profile):
            yield ServerSearch(self.servers, offered)

    async def resolve_unknown_tool(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        if session.profile.guest:
            return None
        if call.name == answer.name:
            return answer, call
        for server in self.servers.enabled:
            if call.name.startswith(server.prefix):
                return await server.find(call.name), call
        return None

    def slash_commands(self) -> Iterator[Command]:
        for server in self.servers.enabled:
            yield from for_prompts(server)

    def unconfined_commands(self) -> Iterator[str]:
        for server in self.servers.all.values():
            yield server.config.command_line

    def health(self) -> Iterator[Health]:
        for server in self.servers.enabled:
            detail = server.problem or server.state
            yield Health(kind="mcp", name=server.name, ok=not server.problem, detail=detail)

    async def check(self) -> list[Health]:
        """Starting the servers leaves its findings in the rows of `health`."""
        await self.servers.refresh(self.servers.enabled)
        return []

    def _named_by(self, session: Session) -> list[McpServer]:
        """The servers that a session's own list of tools names."""
        if not any(name.startswith("mcp__") for name in session.profile.tools or ()):
            return []
        return self.servers.offered(session.profile)


class McpWarmup(Middleware):
    """A server must have been reached once before its tools can go in a prompt."""

    def __init__(self, servers: list[McpServer]) -> None:
        self.servers = servers

    async def before_agent(self, turn: Turn) -> None:
        await asyncio.gather(*(server.refresh() for server in self.servers))
