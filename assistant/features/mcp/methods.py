"""MCP servers: listing, adding and removing them, and signing in."""

import asyncio
import re
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from assistant.config.document import plain_key
from assistant.config.edit import set_config, set_secret
from assistant.config.secrecy import is_secret, is_secret_argument
from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json
from assistant.features.mcp.api import McpApi, ServerInfo
from assistant.features.mcp.server import McpServer
from assistant.features.mcp.servers import Servers
from assistant.runtime.runtime import Runtime

if TYPE_CHECKING:  # it loads the MCP SDK
    from assistant.features.mcp.login import OAuthLogin

LOGIN_SECONDS = 600
MAX_NAME = 100


class _PendingLogin(NamedTuple):
    login: "OAuthLogin"
    task: asyncio.Task[str | None]  # gives what went wrong, if anything did


class McpMethods(McpApi):
    def __init__(self, runtime: Runtime, servers: Servers) -> None:
        self.runtime = runtime
        self.servers = servers
        self._logins: dict[str, _PendingLogin] = {}  # by server

    async def list_(self, check: bool = False) -> list[ServerInfo]:
        self.runtime.reload_settings()
        if check:
            await self.servers.refresh(self.servers.enabled)
        return [self._info(server) for server in self.servers.all.values()]

    def _info(self, server: McpServer) -> ServerInfo:
        config = server.config
        return ServerInfo(
            name=server.name,
            target=self.runtime.secrets.mask(config.url or config.command_line),
            trusted=config.trusted,
            tools=list(server.tools),
            state=server.state,
            ok=server.problem is None,
            reason=server.problem,
        )

    async def add(
        self,
        name: str,
        target: list[str] | None = None,
        env: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        trusted: bool = False,
        sse: bool = False,
    ) -> ServerInfo:
        if not name.strip() or len(name) > MAX_NAME or not name.isprintable():
            raise UsageError(f"A server's name is 1 to {MAX_NAME} printable characters.")
        for old in self.servers.configs:
            if plain_key(old) == plain_key(name):  # too alike to tell apart
                raise UsageError(f"There is already a server {old}. `yabby mcp remove` removes it.")

        if target and "://" in target[0]:
            entry = self._address_entry(name, target, sse)
        elif target:
            entry = self._command_entry(name, target)
        else:
            entry = await self._preset_entry(name)
        entry["env"] = self._without_secrets(name, env or {})
        entry["headers"] = self._without_secrets(name, headers or {})
        entry.setdefault("trusted", trusted)
        filled = {key: value for key, value in entry.items() if value}
        set_config(self.runtime.home, ["mcpServers", name], filled)

        server = self.servers.get(name)
        await server.refresh()
        return self._info(server)

    async def _preset_entry(self, name: str) -> Json:
        for kind in self.servers.kinds:
            if entry := await kind.preset(self.runtime, name):
                return entry
        raise UsageError(f"Give its command or address: `yabby mcp add {name} -- COMMAND ...`.")

    def _address_entry(self, name: str, target: list[str], sse: bool) -> Json:
        url, *arguments = target
        if arguments:
            raise UsageError("An address takes no arguments.")
        if not url.lower().startswith(("http://", "https://")):
            raise UsageError("An address must start with http:// or https://.")
        if is_secret("", url):
            url = self._save_secret(name, "url", url)
        return {"type": "sse" if sse else "http", "url": url}

    def _command_entry(self, name: str, target: list[str]) -> Json:
        args = [
            self._save_secret(name, str(place), word) if is_secret_argument(before, word) else word
            for place, (before, word) in enumerate(pairwise(target), 1)
        ]
        return {"command": target[0], "args": args}

    def _without_secrets(self, name: str, values: dict[str, str]) -> dict[str, str]:
        return {
            key: self._save_secret(name, key, value) if is_secret(key, value) else value
            for key, value in values.items()
        }

    def _save_secret(self, server: str, label: str, value: str) -> str:
        """Put a value in .env, and give what to write in its place."""
        if "${" in value:
            return value
        variable = re.sub("[^A-Z0-9]", "_", f"mcp_{server}_{label}".upper())
        while variable in self.runtime.settings.referenced:  # by a server with a similar name
            variable += "_"
        scheme = "Bearer " if value.startswith("Bearer ") else ""
        return scheme + set_secret(self.runtime.home, variable, value.removeprefix(scheme))

    async def remove(self, name: str) -> None:
        server = self.servers.get(name)
        set_config(self.runtime.home, ["mcpServers", name], None)
        server.stop()
        server.forget()
        self.runtime.changed("mcp")

    async def login(self, name: str) -> str:
        server = self.servers.get(name)
        if not server.config.url:
            raise UsageError(f"{name} is a program on this machine: give it its key under `env`.")
        await asyncio.to_thread(import_module, "assistant.features.mcp.connection")
        from assistant.features.mcp.login import OAuthLogin

        earlier = self._logins.get(name)
        if earlier and earlier.task.cancel():
            await asyncio.wait([earlier.task])
        login = OAuthLogin(server.login_file, server.config)
        task = self.runtime.spawn(_sign_in(server, login))
        self._logins[name] = _PendingLogin(login, task)
        either: list[asyncio.Future[str] | asyncio.Task[str | None]] = [login.address, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not login.address.done():
            raise YabbyError(task.result() or f"{name} asks for no sign-in.")
        return login.address.result()

    async def finish_login(
        self, name: str, address: str = "", wait: float = 30
    ) -> ServerInfo | None:
        if name not in self._logins:
            raise UsageError(f"No sign-in to {name} is under way.")
        login, task = self._logins[name]
        if address:
            login.accept(address)
        await asyncio.wait([task], timeout=wait)
        if not task.done():
            return None
        if task.cancelled():
            raise YabbyError("Another sign-in took its place.")
        if problem := task.result():
            raise YabbyError(problem)
        return self._info(self.servers.get(name))


async def _sign_in(server: McpServer, login: "OAuthLogin") -> str | None:
    """Gives what went wrong, if anything did."""
    from assistant.features.mcp.connection import McpConnection, first_cause

    try:
        async with asyncio.timeout(LOGIN_SECONDS), await login.listen() as listener:
            auth = await login.provider(listener.sockets[0].getsockname()[1])
            connection = McpConnection(server, auth)
            async with connection.open():
                await connection.listing()
    except Exception as error:
        cause = first_cause(error)
        return f"Signing in to {server.name} failed: {str(cause) or type(cause).__name__}"
    server.stop()
    await server.refresh()
    return None
