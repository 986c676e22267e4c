"""The configured servers."""

import asyncio
from collections.abc import Collection

from assistant.core.errors import UsageError
from assistant.features.mcp import names
from assistant.features.mcp.config import McpConfig, ServerConfig
from assistant.features.mcp.server import McpServer
from assistant.runtime.plugin import Plugin
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime

SEARCH_TIMEOUT = 8  # seconds that a search waits for a server that it did not name
RETRY_SECONDS = 60  # before such a search starts a failed server again


class Servers(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.all: dict[str, McpServer] = {}
        self._follow_settings()
        runtime.plugins.add(self)

    def on_settings_changed(self) -> None:
        self._follow_settings()

    @property
    def kinds(self) -> list[type[McpServer]]:
        """The classes that other features have for particular servers, and then the usual one."""
        features = self.runtime.features
        return [
            *(k for one in features for k in one.subclasses("mcp_server", McpServer)),
            McpServer,
        ]

    @property
    def configs(self) -> dict[str, ServerConfig]:
        return self.runtime.settings.of(McpConfig).mcp_servers

    def _follow_settings(self) -> None:
        """Keep each server whose settings are unchanged, and stop the others."""
        configs = self.configs
        old = self.all
        self.all = {}
        for name, config in configs.items():
            prefix = names.prefix(name, configs)
            if name in old and (old[name].config, old[name].prefix) == (config, prefix):
                self.all[name] = old.pop(name)
            else:
                kind = next(kind for kind in self.kinds if kind.handles(config))
                self.all[name] = kind(self.runtime, name, config, prefix)
        for server in old.values():
            server.stop()
        self.enabled = [server for server in self.all.values() if server.config.enabled]

    def get(self, name: str) -> McpServer:
        if name not in self.configs:
            raise UsageError(f"There is no MCP server {name}. `yabby mcp list` shows them.")
        return self.all[name]

    def offered(self, profile: Profile) -> list[McpServer]:
        """Those of which a session may call at least some tools."""
        return [
            server
            for server in self.enabled
            if profile.offers(f"{server.prefix}*")
            or any(name.startswith(server.prefix) for name in profile.tools or ())
        ]

    async def refresh(
        self, required: Collection[McpServer] = (), optional: Collection[McpServer] = ()
    ) -> None:
        """Wait for the required servers, but only briefly for the optional ones."""
        now = self.runtime.now()
        required_tasks = [self.runtime.spawn(server.refresh()) for server in required]
        optional_tasks = []
        for server in set(optional) - set(required):
            since_start = now - server.last_start
            if server.problem:
                if since_start > RETRY_SECONDS:  # try again, but do not wait for it
                    self.runtime.spawn(server.refresh())
            elif server.state != "starting" or since_start < SEARCH_TIMEOUT:
                optional_tasks.append(self.runtime.spawn(server.refresh()))
        if optional_tasks:
            await asyncio.wait(optional_tasks, timeout=SEARCH_TIMEOUT)
        if required_tasks:
            await asyncio.wait(required_tasks)
