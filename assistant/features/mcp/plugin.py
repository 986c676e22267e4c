"""MCP servers. With none configured, nothing of theirs is even imported."""

import asyncio
from collections.abc import Iterator
from copy import copy

from assistant.core.messages import ToolCall
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.core.turn import Turn
from assistant.features.mcp.server import Server
from assistant.features.mcp.servers import Servers
from assistant.features.mcp.slash import for_prompts
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, ResolvedCall, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.slash import Command


class McpPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        if unknown := [server for server in _named(session) if not server.known]:
            yield Stage.EXTEND, McpWarmup(unknown)

    def tools(self, session: Session) -> Iterator[Tool]:
        return _named_tools(session)

    async def resolve_unknown_tool(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        for server in self.runtime.service(Servers).enabled if not session.profile.guest else ():
            if call.name.startswith(server.prefix):
                return await server.find(call.name), call
        return None

    def slash_commands(self) -> Iterator[Command]:
        for server in self.runtime.service(Servers).enabled:
            yield from for_prompts(server)

    async def check(self) -> list[Health]:
        """Start every server. `health` reports what is found."""
        servers = self.runtime.service(Servers)
        await servers.survey([], servers.enabled)
        return []

    def health(self) -> Iterator[Health]:
        for server in self.runtime.service(Servers).enabled:
            detail = server.problem or server.state
            yield Health(kind="mcp", name=server.name, ok=not server.problem, detail=detail)


def _named(session: Session) -> list[Server]:
    """The servers that a session's own list of tools names."""
    profile = session.profile
    if not any(name.startswith("mcp__") for name in profile.tools or ()):
        return []

    return session.runtime.service(Servers).offered(profile)


def _named_tools(session: Session) -> Iterator[Tool]:
    """For the prompt: those named exactly, or all that it may call if it has no way to search."""
    for server in _named(session):
        profile = session.profile
        searches = profile.offers("ToolSearch")
        for name, tool in server.tools.items():
            if name in (profile.tools or ()) or (not searches and profile.offers(name)):
                listed = copy(tool)
                listed.listed = True
                yield listed


class McpWarmup(Middleware):
    """A server must have been reached once before its tools can go in a prompt."""

    def __init__(self, servers: list[Server]) -> None:
        self.servers = servers

    async def before_agent(self, turn: Turn) -> None:
        await asyncio.gather(*(server.refresh() for server in self.servers))
