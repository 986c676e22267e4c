"""MCP servers: their health, adding and removing them, and signing in."""

import asyncio
import re
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING

from assistant.config.document import plain_key
from assistant.config.edit import set_config, set_secret
from assistant.config.secrecy import is_secret, is_secret_argument
from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json
from assistant.features.mcp import browser
from assistant.features.mcp.config import McpConfig
from assistant.features.mcp.server import McpServer
from assistant.features.mcp.servers import Servers
from assistant.runtime.runtime import Runtime

if TYPE_CHECKING:
    from assistant.features.mcp.login import OAuthLogin

LOGIN_SECONDS = 600
MAX_NAME = 100


class Logins:
    """The sign-ins that are under way, by server."""

    def __init__(self, runtime: Runtime) -> None:
        self.open: dict[str, tuple[OAuthLogin, asyncio.Task[str | None]]] = {}


async def list_(runtime: Runtime, check: bool = False) -> list[Json]:
    """Each has `name`, `target` (its command or address), `trusted`, `tools` (their names), `ok`,
    `reason` and `state`: idle, starting, running, down or off. `check` starts them to find out.
    The topic "mcp" is announced when one changes."""
    names, servers = runtime.settings.of(McpConfig).mcp_servers, runtime.service(Servers)
    if check:
        await servers.refresh(servers.enabled)
    return [_row(servers.all[name]) for name in names if name in servers.all]


def _row(server: McpServer) -> Json:
    config = server.config
    target = config.url or " ".join([config.command or "", *config.args])
    return {
        "name": server.name,
        "target": server.runtime.secrets.mask(target),
        "trusted": config.trusted,
        "tools": list(server.tools),
        "state": server.state,
        "ok": server.problem is None,
        "reason": server.problem,
    }


async def add(
    runtime: Runtime,
    name: str,
    target: list[str] | None = None,
    env: dict[str, str] | None = None,
    headers: dict[str, str] | None = None,
    trusted: bool = False,
    sse: bool = False,
) -> Json:
    """Save a server, start it, and give its row. `target` is a command's words, or one address;
    the name "browser" needs none. Values that look like keys go to .env."""
    if not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise UsageError(f"A server's name is 1 to {MAX_NAME} printable characters.")
    for old in runtime.settings.of(McpConfig).mcp_servers:
        if plain_key(old) == plain_key(name):  # too alike to tell apart
            raise UsageError(f"There is already a server {old}. `yabby mcp remove` removes it.")
    if not target and name != "browser":
        raise UsageError(f"Give its command or address: `yabby mcp add {name} -- COMMAND ...`.")

    def keep(label: str, value: str, secret: bool) -> str:
        return _in_dotenv(runtime, f"mcp_{name}_{label}", value) if secret else value

    if not target:
        # Not scratch/, where a sandboxed command could plant a link for it to write through.
        entry = browser.preset(runtime.workspace.kept / "browser")
    elif "://" in target[0]:
        if target[1:]:
            raise UsageError("An address takes no arguments.")
        if not target[0].lower().startswith(("http://", "https://")):
            raise UsageError("An address must start with http:// or https://.")
        url = keep("url", target[0], is_secret("", target[0]))
        entry = {"type": "sse" if sse else "http", "url": url}
    else:
        args = [
            keep(str(place), word, is_secret_argument(before, word))
            for place, (before, word) in enumerate(pairwise(target), 1)
        ]
        entry = {"command": target[0], "args": args}
    for key, values in (("env", env or {}), ("headers", headers or {})):
        entry[key] = {k: keep(k, value, is_secret(k, value)) for k, value in values.items()}
    entry.setdefault("trusted", trusted)
    set_config(runtime.home, ["mcpServers", name], {k: v for k, v in entry.items() if v})
    server = runtime.service(Servers).get(name)
    await server.refresh()
    return _row(server)


def _in_dotenv(runtime: Runtime, label: str, value: str) -> str:
    """Gives what to write in its place."""
    if "${" in value:
        return value
    variable = re.sub("[^A-Z0-9]", "_", label.upper())
    while variable in runtime.settings.referenced:  # another server's, with a name much like it
        variable += "_"
    scheme = "Bearer " if value.startswith("Bearer ") else ""
    return scheme + set_secret(runtime.home, variable, value.removeprefix(scheme))


async def remove(runtime: Runtime, name: str) -> None:
    """Stop a server, and forget its settings and its sign-in."""
    server = runtime.service(Servers).get(name)
    set_config(runtime.home, ["mcpServers", name], None)
    server.stop()
    server.login_file.unlink(missing_ok=True)
    runtime.db.drop(f"mcp:{name}")
    runtime.changed("mcp")


async def login(runtime: Runtime, name: str) -> str:
    """Begin an OAuth sign-in. Gives the address for the owner to open; then call `finish_login`."""
    server, logins = runtime.service(Servers).get(name), runtime.service(Logins).open
    if not server.config.url:
        raise UsageError(f"{name} is a program on this machine: give it its key under `env`.")
    await asyncio.to_thread(import_module, "assistant.features.mcp.connection")
    from assistant.features.mcp.login import OAuthLogin

    if name in logins and logins[name][1].cancel():
        await asyncio.wait([logins[name][1]])
    attempt = OAuthLogin(server.login_file, server.config)
    task = runtime.spawn(_sign_in(server, attempt))
    logins[name] = attempt, task
    either: list[asyncio.Future[str] | asyncio.Task[str | None]] = [attempt.address, task]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not attempt.address.done():
        raise YabbyError(task.result() or f"{name} asks for no sign-in.")
    return attempt.address.result()


async def _sign_in(server: McpServer, attempt: "OAuthLogin") -> str | None:
    """Gives what went wrong, if anything did."""
    from assistant.features.mcp.connection import McpConnection, first_cause

    try:
        async with asyncio.timeout(LOGIN_SECONDS), await attempt.listen() as listener:
            auth = await attempt.provider(listener.sockets[0].getsockname()[1])
            connection = McpConnection(server, auth)
            async with connection.open():
                await connection.listing()
    except Exception as error:
        cause = first_cause(error)
        return f"Signing in to {server.name} failed: {str(cause) or type(cause).__name__}"
    server.stop()
    await server.refresh()
    return None


async def finish_login(
    runtime: Runtime, name: str, address: str = "", wait: float = 30
) -> Json | None:
    """The server's row once signed in, or null if that takes more than `wait` seconds. `address` is
    where the browser ended up, when it is on another machine."""
    if not (found := runtime.service(Logins).open.get(name)):
        raise UsageError(f"No sign-in to {name} is under way.")
    attempt, task = found
    if address:
        attempt.accept(address)
    await asyncio.wait([task], timeout=wait)
    if not task.done():
        return None
    if problem := "Another sign-in took its place." if task.cancelled() else task.result():
        raise YabbyError(problem)
    return _row(runtime.service(Servers).get(name))
