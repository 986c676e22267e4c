"""One life of a server: starting it or dialling it, and saying why a request failed."""

import asyncio
import os
import re
import socket
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import httpx2
import psutil
from mcp import Client, StdioServerParameters, types
from mcp.client import ClientSession, MCPMessage, SendNext
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)
from mcp.types.methods import validate_server_result

from assistant import network
from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.features.mcp import login, requests
from assistant.features.mcp.questions import Questions, Unanswered
from assistant.features.mcp.server import McpServer, RemoteTool, ServerListing, SessionExpired
from assistant.processes import kill_tree
from assistant.version import __version__

MAX_EVENT_BYTES = 2**25
_NO_ANSWER = (ConnectionClosedError, RequestTimeoutError)
# Beyond the SDK's PATH and HOME: what `npx` and `uvx` need behind a proxy, and the locale.
_PASSED_ON = re.compile(r"NODE_EXTRA_CA_CERTS|LANG|TZ|TMPDIR")
# The SDK does not tell us the server's pid, so a shell does, and holds the server back until we
# have it. Otherwise a start that is cut short would leave processes that nobody can end.
_ANNOUNCE = ["-c", 'echo $$ >&2; read go <&2 && exec "$@"', "sh"]
EXIT_GRACE_SECONDS = 5
_NO_VALUES = {"type": "object", "properties": {}}


class McpConnection:
    def __init__(self, server: McpServer, auth: httpx2.Auth | None = None) -> None:
        self.runtime = server.runtime
        self.name = server.name
        self.config = server.launch_config()
        self._auth = auth
        self._login_file = server.login_file
        self._client: Client | None = None
        self._pid: int | None = None
        self._status = 200  # of the last HTTP reply
        self._stderr_tail: deque[bytes] = deque(maxlen=2)  # the end of its standard error
        self._broken = False
        self._limits: set[asyncio.Timeout] = set()  # of the requests under way

    @property
    def alive(self) -> bool:
        running = self._pid is None or psutil.pid_exists(self._pid)
        return self._client is not None and running and not self._broken

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Enter and leave it in one task, as the SDK demands."""
        async with AsyncExitStack() as stack:
            stack.callback(setattr, self, "_client", None)
            # The handshake first: older servers exit, or stay silent, at the SDK's newer greeting.
            try:
                self._client = await stack.enter_async_context(self._new_client("legacy"))
            except Exception as error:
                cause = first_cause(error)
                refused = isinstance(cause, MCPError) and not isinstance(cause, _NO_ANSWER)
                if not refused or self._status == 401:
                    raise
                self._client = await stack.enter_async_context(self._new_client("auto"))
            yield

    def _new_client(self, mode: str) -> Client:
        transport = self._process() if self.config.command else self._http()
        about = types.Implementation(name="yabby", version=__version__)
        return Client(
            transport,
            mode=mode,
            client_info=about,
            cache=None,
            middleware=[self._drop_malformed_tools],
            elicitation_callback=self._ask_owner,
        )

    async def _ask_owner(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        is_form = isinstance(params, types.ElicitRequestFormParams)
        if isinstance(params, types.ElicitRequestFormParams):
            text, schema = params.message, params.requested_schema
        else:
            text, schema = f"Open {params.url} yourself. {params.message}", _NO_VALUES
        try:
            with self._clock_stopped():
                values = await self.runtime.service(Questions).ask(self.name, text, schema)
        except Unanswered:
            return types.ElicitResult(action="cancel")
        if values is None:
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content=values if is_form else None)

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        """The time that the owner takes does not count against the server."""
        limits = [limit for limit in self._limits if limit.when() and not limit.expired()]
        for limit in limits:
            limit.reschedule(None)
        try:
            yield
        finally:
            for limit in self._limits.intersection(limits):
                limit.reschedule(asyncio.get_running_loop().time() + self.config.timeout / 1000)

    async def _drop_malformed_tools(
        self, message: MCPMessage[ClientSession], send: SendNext
    ) -> Json:
        """The SDK would refuse a whole listing for one malformed tool."""
        page = await send(message)
        if message.method != "tools/list" or not isinstance(tools := page.get("tools"), list):
            return page
        sound = []
        dropped = []
        version = message.context.protocol_version or ""
        for tool in tools:
            try:
                validate_server_result(message.method, version, page | {"tools": [tool]})
                sound.append(tool)
            except ValueError:
                dropped.append(str(tool.get("name", "?") if isinstance(tool, dict) else "?"))
        if names := shorten(", ".join(dropped), 200):
            text = f"The MCP server {self.name} describes tools wrongly, so they are left out"
            self.runtime.notify_owner(
                f"{text}: {names}", "mcp", key=f"mcp:{self.name}:malformed:{names}"
            )
        return page | {"tools": sound}

    @asynccontextmanager
    async def _process(self) -> AsyncIterator[Any]:
        config = self.config
        loop = asyncio.get_running_loop()
        # Not the workspace: `npx` and `python -m` would run what the model has written there.
        folder = self.runtime.home.root / "mcp"
        folder.mkdir(exist_ok=True)
        usual = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        if config.cwd:
            folder = self.runtime.workspace.root / Path(config.cwd).expanduser()
        project = {"CLAUDE_PROJECT_DIR": str(self.runtime.workspace.root)}
        args = map(_with_home, config.args)
        own = {name: _with_home(value) for name, value in config.env.items()}
        parameters = StdioServerParameters(
            command="/bin/sh",
            args=[*_ANNOUNCE, os.path.expanduser(config.command or ""), *args],
            env=usual | network.variables() | project | own,
            cwd=folder,
        )
        async with AsyncExitStack() as stack:
            ours, theirs = map(stack.enter_context, socket.socketpair())
            errors, starter = await asyncio.open_connection(sock=ours)
            stack.callback(starter.close)
            errlog = stack.enter_context(theirs.makefile("w"))
            async with stdio_client(parameters, errlog) as streams:
                try:
                    while not (line := await errors.readline()).strip().isdigit():
                        pass  # the shell may warn first, of a missing locale say
                    self._pid = pid = int(line)
                    stack.enter_context(self.runtime.track(pid))
                    starter.write(b"\n")
                finally:
                    starter.write_eof()  # without that line, the shell gives up
                stack.callback(kill_tree, pid)  # whatever it leaves behind
                stack.callback(asyncio.create_task(self._keep_tail(errors)).cancel)
                try:
                    yield streams
                finally:
                    # If it is cancelled while closing, the SDK waits for ever, so a timer ends
                    # the process. A server that never answered gets no grace.
                    grace = EXIT_GRACE_SECONDS if self._client else 0
                    stack.callback(loop.call_later(grace, kill_tree, pid).cancel)

    async def _keep_tail(self, errors: asyncio.StreamReader) -> None:
        while chunk := await errors.read(2**16):
            self._stderr_tail.append(chunk[-600:])

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            asked = response.request  # the requests of a sign-in pass here too
            own = asked.url.path.rstrip("/") == httpx2.URL(url).path.rstrip("/")
            if own and (asked.method == "POST" or config.type == "sse"):
                self._status = response.status_code

        config = self.config
        url = self.config.url or ""
        http = network.client(
            headers=config.headers,
            auth=self._auth or login.saved(self._login_file, config),
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [note]},
        )
        size: Json = {"max_sse_event_size": MAX_EVENT_BYTES}
        if config.type == "sse":
            async with sse_client(
                url, httpx_client_factory=lambda *_, **__: http, **size
            ) as streams:
                yield streams
        else:
            async with http, streamable_http_client(url, http_client=http, **size) as streams:
                yield streams

    def explain(self, error: BaseException) -> str:
        """The cause, in words for the owner."""
        error = first_cause(error)
        if self._status == 401 or isinstance(error, login.SignedOut):
            if any(name.lower() == "authorization" for name in self.config.headers):
                return "It refused the key in its `headers`."
            return f"It needs a sign-in: run `yabby mcp login {self.name}`."
        if isinstance(error, TimeoutError):
            text = f"It gave no answer within {self.config.start_timeout / 1000:g} s"
        elif isinstance(error, ConnectionClosedError):
            text = "It exited" if self.config.command else "The connection was lost"
        elif isinstance(error, httpx2.TransportError):
            text = f"It cannot be reached: {str(error) or type(error).__name__}"
        else:
            text = f"It answered HTTP {self._status}" if self._status >= 400 else str(error)
        said = b"".join(self._stderr_tail).decode(errors="replace")[-300:].strip()
        text = shorten(text or type(error).__name__, 300).rstrip(".") + "."
        return self.runtime.secrets.mask(f"{text} It said: {shorten(said, 300)}" if said else text)

    async def listing(self) -> ServerListing:
        async with self._request() as client:
            return await requests.listing(client)

    async def call(self, remote: RemoteTool, input: Json) -> ToolResult:
        async with self._request() as client:
            return await requests.call(client, remote, input)

    async def prompt(self, name: str, arguments: dict[str, str]) -> ToolResult:
        async with self._request() as client:
            return await requests.prompt(client, name, arguments)

    @asynccontextmanager
    async def _request(self) -> AsyncIterator[Client]:
        if self._client is None:
            raise SessionExpired
        seconds = self.config.timeout / 1000
        try:
            async with asyncio.timeout(seconds) as limit:
                self._limits.add(limit)
                try:
                    yield self._client
                finally:
                    self._limits.remove(limit)
        except SessionNotFoundError:
            self._broken = True
            raise SessionExpired from None
        except TimeoutError:
            raise ToolError(
                f"No answer within {seconds:g} s. It may have had its effect."
            ) from None
        except ConnectionClosedError as error:
            self._broken = True
            raise ToolError(self.explain(error)) from None
        except (MCPError, ValueError, RuntimeError) as error:
            self._broken |= self._status >= 400
            raise ToolError(self.explain(error)) from None


def _with_home(word: str) -> str:
    """No shell reads these words, but people write `~/notes` and `--root=~/notes` all the same."""
    return re.sub(r"^(-[\w-]+=)?~(?=/|$)", lambda found: f"{found[1] or ''}{Path.home()}", word)


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
