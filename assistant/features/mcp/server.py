"""One server. It starts when it is needed, and again after it has failed."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult, encode
from assistant.core.text import shorten
from assistant.core.tools import Tool
from assistant.features.mcp import names
from assistant.features.mcp.api import ServerState
from assistant.features.mcp.arguments import fit
from assistant.features.mcp.config import ServerConfig
from assistant.features.mcp.questions import Questions
from assistant.permissions.needs import Asks, Free, Need
from assistant.runtime.runtime import Runtime
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.features.mcp.connection import McpConnection

T = TypeVar("T")


class RemoteTool(msgspec.Struct):
    """A tool as its server describes it."""

    name: str
    description: str
    schema: Json
    read_only: bool
    # Resources are offered as two more tools, so that rules, hooks and searches apply to them.
    request: Literal["tools/call", "resources/list", "resources/read"] = "tools/call"


class RemotePrompt(msgspec.Struct):
    name: str
    description: str
    arguments: dict[str, bool]  # whether each is required


class ServerListing(msgspec.Struct):
    """All that a server says of itself."""

    offers: dict[str, RemoteTool] = {}
    prompts: list[RemotePrompt] = []
    instructions: str = ""


class SessionExpired(Exception):
    """The connection was already gone, so the server did not get the request."""


class McpServer:
    """Another feature's `mcp_server.py` may hold a subclass, for a server that it knows well."""

    def __init__(self, runtime: Runtime, name: str, config: ServerConfig, prefix: str) -> None:
        self.runtime = runtime
        self.name = name
        self.config = config
        self.prefix = prefix
        self.login_file = runtime.home.root / "logins" / f"{prefix.strip('_')}.json"
        self.problem: str | None = None
        self.last_start = 0.0
        self._connection: McpConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()  # set unless it is starting
        self._settled.set()
        self._tools: dict[str, Tool] | None = None
        # Its tools are remembered, so that finding one does not start it.
        launch = [config.command, config.args, config.url, config.env, config.cwd]
        self._version = hashlib.sha256(encode(launch)).hexdigest()

    @classmethod
    def handles(cls, config: ServerConfig) -> bool:
        return True

    @classmethod
    async def preset(cls, runtime: Runtime, name: str) -> Json | None:
        """The entry for `yabby mcp add NAME` with nothing after it, if this class has one."""
        return None

    def launch_config(self) -> ServerConfig:
        """The settings with which to start it now."""
        return self.config

    @property
    def running(self) -> bool:
        return bool(self._settled.is_set() and self._connection and self._connection.alive)

    @property
    def state(self) -> ServerState:
        if not self.config.enabled:
            return "off"
        if self.problem:
            return "down"
        if not self._settled.is_set():
            return "starting"
        return "running" if self.running else "idle"

    @property
    def known(self) -> bool:
        """Whether it has ever been reached."""
        return self._listing is not None

    @property
    def listing(self) -> ServerListing:
        return self._listing or ServerListing()

    @property
    def tools(self) -> dict[str, Tool]:
        if self._tools is None:
            made = map(self._tool, filter(self._passes_filter, self.listing.offers.values()))
            self._tools = {tool.name: tool for tool in made}
        return self._tools

    def _passes_filter(self, remote: RemoteTool) -> bool:
        only = self.config.tool_filter
        included = any(fnmatchcase(remote.name, pattern) for pattern in only.include or ["*"])
        return included and not any(fnmatchcase(remote.name, pattern) for pattern in only.exclude)

    def _tool(self, remote: RemoteTool) -> Tool:
        async def call(ctx: Context, /, **input: Any) -> ToolResult:
            return await self.runtime.service(Questions).run(self.name, ctx.session, whole(input))

        async def whole(input: Json) -> ToolResult:
            try:
                result = await self._call(remote, fit(input, remote.schema))
            except ToolError as error:  # it may quote the server
                return ToolResult(str(error), is_error=True, outside=True)
            if not remote.read_only and not result.is_error:
                result.change = f"ran {self.name}'s {shorten(remote.name, 40)}"
            return result

        name = names.tool_name(self.prefix, remote.name)
        original = "" if name == self.prefix + remote.name else f"({remote.name}) "
        return Tool(
            call,
            name,
            effect="read" if self._harmless(remote) else "outside",
            undo="needless" if remote.read_only else "impossible",
            needs=lambda ctx, input: self._needs(remote, input),
            listed=False,
            description=original + (remote.description or remote.name),
            schema=remote.schema,
        )

    def _harmless(self, remote: RemoteTool) -> bool:
        """That a tool only reads is its server's word, which counts if the owner trusts it."""
        return self.config.trusted and remote.read_only

    def _needs(self, remote: RemoteTool, input: Json) -> list[Need]:
        if self._harmless(remote):
            return [Free(f"It only reads, and you trust {self.name}.")]
        return [Asks(f"It calls the MCP server {self.name}.")]

    async def find(self, name: str) -> Tool:
        if name not in self.tools:  # it may never have started, or have gained the tool since
            await self.refresh()
        if tool := self.tools.get(name):
            return tool
        if self.problem:
            raise ToolError(f"The MCP server {self.name} is down. {self.problem}")
        raise ToolError(f"{self.name} has no tool called {name}. Use ToolSearch.")

    async def _call(self, remote: RemoteTool, input: Json) -> ToolResult:
        async def call(connection: McpConnection) -> ToolResult:
            current = self.listing.offers.get(remote.name)
            if not current or (remote.read_only and not current.read_only):
                raise ToolError(f"{self.name} has changed or dropped this tool. Use ToolSearch.")
            return await connection.call(current, input)

        return await self.ask(call)

    async def ask(self, request: Callable[[McpConnection], Awaitable[T]]) -> T:
        """Once more over a new connection, if the old one had gone before the request was sent."""
        for _ in range(2):
            try:
                return await request(await self.connect())
            except SessionExpired:
                continue
        raise ToolError(f"The MCP server {self.name} keeps ending its session.")

    async def connect(self) -> McpConnection:
        if not self.running and self._settled.is_set():
            self._settled.clear()
            self.last_start = self.runtime.now()
            self._task = self.runtime.spawn(self._hold_open(self._task))
        await self._settled.wait()
        if self.problem or not self._connection:
            raise ToolError(f"The MCP server {self.name} is down. {self.problem or ''}".strip())
        return self._connection

    async def refresh(self) -> None:
        """Learn its tools as they are now. A failure is left in `problem`."""
        if self.running and self._connection:
            try:
                async with asyncio.timeout(self.config.start_timeout / 1000):
                    self._remember(await self._connection.listing())
                return
            except (SessionExpired, ToolError, TimeoutError):
                self._connection = None
        with suppress(ToolError):
            await self.connect()

    async def _hold_open(self, before: asyncio.Task[None] | None) -> None:
        """Holds the connection open, once the last one's process has gone."""
        started = False
        try:
            if before and before.cancel():
                await asyncio.wait([before])
            module = await asyncio.to_thread(import_module, "assistant.features.mcp.connection")
            connection: McpConnection = module.McpConnection(self)
            try:
                async with asyncio.timeout(self.config.start_timeout / 1000) as limit:
                    async with connection.open():
                        self._remember(await connection.listing())
                        limit.reschedule(None)
                        self._connection = connection
                        self.problem = None
                        started = True
                        self._settled.set()
                        self.runtime.changed("mcp")
                        await asyncio.Event().wait()
            except Exception as error:
                if not started:  # a later loss is met by starting it again
                    self._fail(connection.explain(error))
        finally:
            if not started and self._task is asyncio.current_task():
                self._connection = None
                self._settled.set()

    def _fail(self, problem: str) -> None:
        self.problem = problem
        runtime = self.runtime
        key = f"mcp:{self.name}:{self._version}:{int(runtime.now() // 86400)}"
        runtime.notify_owner(f"The MCP server {self.name} is down. {problem}", "mcp", key=key)
        runtime.changed("mcp")

    @cached_property
    def _listing(self) -> ServerListing | None:
        version, stored = self.runtime.db.get(f"mcp:{self.name}", [None, None])
        return msgspec.convert(stored, ServerListing) if version == self._version else None

    def _remember(self, listing: ServerListing) -> None:
        if listing != self._listing:
            self._listing = listing
            self._tools = None
            stored = msgspec.json.decode(self.runtime.storable(listing))
            self.runtime.db.put(f"mcp:{self.name}", [self._version, stored])

    def forget(self) -> None:
        """Delete its sign-in and its remembered tools."""
        self.login_file.unlink(missing_ok=True)
        self.runtime.db.drop(f"mcp:{self.name}")

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = self._connection = None
        self._settled.set()
