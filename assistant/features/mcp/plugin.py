"""MCP servers. With none configured, nothing of theirs is even imported."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import TYPE_CHECKING

from assistant.core.messages import Json, ToolCall
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.core.turn import Turn
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.slash import Command, Extra

if TYPE_CHECKING:
    from assistant.features.mcp.server import Server


def install(runtime: Runtime) -> None:
    runtime.tools.sources.append(_named_tools)
    runtime.tools.resolvers.append(_resolve)
    runtime.middleware.append(_introduce)
    runtime.part(Extra).sources.append(partial(_commands, runtime))
    runtime.health.append(partial(_health, runtime))


def _servers(runtime: Runtime) -> list[Server]:
    if not runtime.config.mcp_servers:
        return []
    from assistant.features.mcp.servers import Servers

    return runtime.part(Servers).enabled


def _named(session: Session) -> list[Server]:
    """The servers that a session's own list of tools names."""
    profile = session.profile
    if not any(name.startswith("mcp__") for name in profile.tools or ()):
        return []
    from assistant.features.mcp.servers import Servers

    return session.runtime.part(Servers).offered(profile)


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


class Introduce(Middleware):
    """A server must have been reached once before its tools can go in a prompt."""

    def __init__(self, servers: list[Server]) -> None:
        self.servers = servers

    async def before_agent(self, turn: Turn) -> None:
        await asyncio.gather(*(server.refresh() for server in self.servers))


def _introduce(session: Session) -> Middleware | None:
    unknown = [server for server in _named(session) if not server.known]
    return Introduce(unknown) if unknown else None


async def _resolve(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    for server in _servers(session.runtime) if not session.profile.guest else ():
        if call.name.startswith(server.prefix):
            return await server.find(call.name), call
    return None


def _commands(runtime: Runtime) -> Iterator[Command]:
    for server in _servers(runtime):
        from assistant.features.mcp.slash import for_prompts

        yield from for_prompts(server)


def _health(runtime: Runtime) -> list[Json]:
    return [
        {"kind": "mcp", "name": s.name, "ok": not s.problem, "detail": s.problem or s.state}
        for s in _servers(runtime)
    ]
