"""The MCP servers as ToolSearch sees them."""

from collections.abc import Collection

from assistant.core.ranking import words
from assistant.core.text import shorten
from assistant.core.tools import Tool
from assistant.features.mcp.server import McpServer
from assistant.features.mcp.servers import Servers
from assistant.runtime.searchable import ToolSource


class ServerSearch(ToolSource):
    """Lasts for one search, over the servers that one session is offered."""

    def __init__(self, servers: Servers, offered: list[McpServer]) -> None:
        self.servers = servers
        self.offered = offered
        self._refreshed: set[McpServer] = set()

    def headings(self) -> list[str]:
        return [_heading(server) for server in self.offered]

    def tools(self) -> list[Tool]:
        return [tool for server in self.offered for tool in server.tools.values()]

    async def refresh_for(self, query: str) -> None:
        """An idle server whose tools are remembered is started only if the query names it."""
        named = [server for server in self.offered if _is_named(server, query)]
        running_or_new = [server for server in self.offered if server.running or not server.known]
        self._refreshed = {*named, *running_or_new}
        await self.servers.refresh(required=named, optional=running_or_new)

    async def refresh_rest(self) -> None:
        await self.servers.refresh(optional=set(self.offered) - self._refreshed)

    def notes(self, shown: Collection[str]) -> list[str]:
        notes = []
        for server in self.offered:
            if server.listing.instructions and any(name in server.tools for name in shown):
                notes.append(f"The MCP server {server.name} says: {server.listing.instructions}")
            if server.state in ("down", "starting"):
                reason = server.problem or "It has not answered yet."
                notes.append(f"The MCP server {server.name} is {server.state}. {reason}")
        return notes


def _heading(server: McpServer) -> str:
    remarks = []
    if description := shorten(server.config.description or "", 60):
        remarks.append(description)
    if server.problem:
        remarks.append("down")
    heading = f"MCP server {server.name}"
    return f"{heading} ({', '.join(remarks)})" if remarks else heading


def _is_named(server: McpServer, query: str) -> bool:
    name = words(server.name)
    return bool(name) and name <= words(query)
