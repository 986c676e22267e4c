"""Finding and calling the tools that are not in the prompt, whose list then never changes."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from assistant.core.errors import ToolError
from assistant.core.messages import ToolCall, ToolResult
from assistant.core.ranking import rank, words
from assistant.core.text import shorten
from assistant.core.tools import Tool, tool
from assistant.permissions.needs import Free
from assistant.runtime.session import Session
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.features.mcp.server import Server

MAX_WHOLE = 5  # results with their schema
MAX_NAMED = 40  # more, by name alone
MAX_QUERY = 1000


class Found(Struct):
    name: str
    description: str
    tool: Tool | None = None  # set if its schema is worth showing
    kind: str = ""

    def show(self) -> str:
        if not self.tool:
            return f"{self.kind} {self.name}: {shorten(self.description, 1536)}"
        schema = json.dumps(self.tool.spec.schema, ensure_ascii=False, separators=(",", ":"))
        return f"{self.name}: {self.description}\ninput: {schema}"


@tool("ToolSearch", effect="read", needs=lambda ctx, input: [Free("It only lists tools.")])
async def search(ctx: Context, query: str) -> ToolResult:
    """Find more tools and skills by keywords."""
    session, query = ctx.session, query[:MAX_QUERY].removeprefix("select:")
    servers = _servers(session)
    named = [s for s in servers if words(s.name) and words(s.name) <= words(query)]
    if servers:
        from assistant.features.mcp.servers import Servers

        survey = ctx.runtime.service(Servers).survey
        await survey(fresh := [s for s in servers if s.running or not s.known], named)
    found = _rank(query, _candidates(session, servers))
    if not found and servers:  # what we remember of the others may be out of date
        await survey(set(servers) - {*fresh, *named})
        found = _rank(query, _candidates(session, servers))
    lines = [entry.show() for entry in found[:MAX_WHOLE]]
    if others := found[MAX_WHOLE:] if found else _candidates(session, servers):
        names = ", ".join(entry.name for entry in others[:MAX_NAMED])
        more = f" and {len(others) - MAX_NAMED} more" if len(others) > MAX_NAMED else ""
        lines.append(f"{'Also' if found else 'Nothing matches. There are'}: {names}{more}.")
    if any(entry.tool for entry in found[:MAX_WHOLE]):
        lines.append("Run a tool with CallTool(name, input).")
    for server in servers:
        shown = any(entry.name in server.tools for entry in found[:MAX_WHOLE])
        if shown and server.listing.instructions:
            lines.append(f"The MCP server {server.name} says: {server.listing.instructions}")
        if server.state in ("down", "starting"):
            why = server.problem or "It has not answered yet."
            lines.append(f"The MCP server {server.name} is {server.state}. {why}")
    return ToolResult("\n\n".join(lines) or "Nothing matches.", outside=bool(servers))


@tool("CallTool", effect="read", needs=lambda ctx, input: [Free("The tool itself is judged.")])
async def call_tool(name: str, input: dict[str, Any] | None = None) -> ToolResult:
    """Run a tool that ToolSearch found."""
    raise ToolError("CallTool cannot call itself.")  # any other call is unwrapped first


async def unwrap(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    """Hooks, rules, approvals and the journal all see the real tool."""
    given = dict(call.input)
    name = given.pop("name", None)
    if not isinstance(name, str) or name == call.name:
        return None
    # Models also write the input as a string of JSON, or beside the name.
    keys = ["input", "arguments", *(["args", "parameters"] if len(given) == 1 else [])]
    input = next((given[key] for key in keys if key in given), given) or {}
    try:
        input = json.loads(input) if isinstance(input, str) else input
    except (ValueError, RecursionError):
        input = None
    if not isinstance(input, dict):
        raise ToolError("The input must be a JSON object.")
    return await session.resolve(replace(call, name=name, input=input))


def overview(session: Session) -> str:
    """One line for the prompt, so that the model knows what is worth searching for."""
    named = session.profile.tools or ()
    hidden = (t.name for t in _tools(session) if not t.listed and t.name not in named)
    accounts = {"Mail": session.runtime.config.mail, "Calendar": session.runtime.config.calendars}
    useless = tuple(family for family, own in accounts.items() if not own)
    names = sorted(name for name in hidden if not name.startswith(useless))
    for server in _servers(session):
        about = shorten(server.config.description or "", 60)
        notes = ", ".join(filter(None, [about, "down" if server.problem else ""]))
        names.append(f"MCP server {server.name}" + (f" ({notes})" if notes else ""))
    return f"ToolSearch finds more tools: {', '.join(names)}" if names else ""


def _tools(session: Session) -> list[Tool]:
    offers, denied = session.profile.offers, session.runtime.config.permissions.deny
    tools = session.runtime.tools.all(session).values()
    return [own for own in tools if offers(own.name) and own.name not in denied]


def _servers(session: Session) -> list[Server]:
    if not session.runtime.config.mcp_servers:
        return []
    from assistant.features.mcp.servers import Servers

    return session.runtime.service(Servers).offered(session.profile)


def _candidates(session: Session, servers: list[Server]) -> list[Found]:
    from assistant.features.agents.catalog import AgentCatalog
    from assistant.features.skills.library import Library

    runtime, offers = session.runtime, session.profile.offers
    theirs = (own for server in servers for own in server.tools.values() if offers(own.name))
    # By what this conversation was given: a tool that became common since then is not in its list.
    given = (
        {spec.name for spec in session.conversation.epoch.tools}
        if session.conversation.epoch
        else set()
    )
    found = [
        Found(name, own.spec.description, kind="In your list already:")
        if name in given
        else Found(name, own.spec.description, own)
        for name, own in {own.name: own for own in (*_tools(session), *theirs)}.items()
    ]
    if offers("Skill"):
        skills = (s for s in runtime.service(Library).entries if s.for_model and not s.reason)
        found += (Found(s.name, s.description, kind="Skill") for s in skills)
    if offers("Agent"):
        agents = (agent for agent in runtime.service(AgentCatalog).entries if not agent.reason)
        found += (Found(agent.name, agent.description, kind="Agent") for agent in agents)
    return found


def _rank(query: str, entries: list[Found]) -> list[Found]:
    given = set(re.split(r"[\s,]+", query))
    if given <= {entry.name for entry in entries}:
        return [entry for entry in entries if entry.name in given]
    return [entries[index] for index in rank(query, [(e.name, e.description) for e in entries])]
