"""MCP servers in the app's Connections view."""

import shlex

from assistant.core.errors import UsageError
from assistant.features.mcp.api import McpApi
from assistant.rpc.health import Health
from assistant.tui.dialogs import Action, Field, FormDialog, Option
from assistant.tui.views.base import View
from assistant.tui.views.sections import Checkable, ConnectionRow, ConnectionsSection, Removable


class ServerRow(ConnectionRow, Checkable, Removable):
    async def check(self, view: View) -> None:
        await view.call(McpApi.list_, check=True)

    async def remove(self, view: View) -> None:
        if await view.confirm(f"Remove {self.data}?", "Its settings and sign-in go too."):
            await view.call(McpApi.remove, name=self.data)


class ServersSection(ConnectionsSection):
    place = 30
    topics = {"mcp"}
    heading = "MCP servers"
    empty = "None. Press n to add one."
    tile = "MCP servers"

    async def load(self, health: list[Health]) -> list[ServerRow]:
        return [
            ServerRow(
                server["name"],
                server["ok"],
                server["reason"] or server["state"],
                ("Runs", server["target"]),
                ("Trusted", "yes" if server["trusted"] else "no"),
                ("Tools", ", ".join(server["tools"])),
            )
            for server in await self.view.call(McpApi.list_)
        ]

    async def ways_to_add(self) -> list[Option[Action]]:
        return [Option(self._add_server, "MCP server")]

    async def _add_server(self) -> None:
        async def save(name: str, target: str) -> None:
            try:
                words = shlex.split(target)
            except ValueError as error:
                raise UsageError(f"The command cannot be read: {error}.") from None
            await self.view.call(McpApi.add, name=name, target=words)

        fields = [Field("name", "Name"), Field("target", "Its command or address")]
        await self.view.yabby.ask(FormDialog("Add an MCP server", fields, save))
