"""The routes, the tokens that open them, and the server."""

import asyncio
import hmac
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from importlib import import_module
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from assistant.core.errors import UsageError, YabbyError
from assistant.runtime.runtime import Runtime
from gateways.config import gateways_of
from gateways.http import chat, hooks, wire, workflows

CARD = "/.well-known/agent-card.json"
MAX_BODY = 30 * 2**20
MAX_GUEST_BODY = 5 * 2**20


class TokenCheck:
    """Lets nothing through without one, but for the A2A card, which says how to bring it."""

    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self.app = app
        self.runtime = runtime

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._admits(Request(scope)):
            await self.app(scope, receive, send)
        else:
            body = wire.error_body(
                401, "Send the gateway's token as `Authorization: Bearer TOKEN`."
            )
            await wire.json(body, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _admits(self, request: Request) -> bool:
        if not (config := gateways_of(self.runtime.settings).http):
            return False
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        path = request.scope["path"]
        pairs: list[tuple[str, str | None]] = [(bearer, config.token)]
        if path.startswith("/hooks/"):  # many senders of webhooks can be given only a URL
            pairs.append((bearer or request.query_params.get("token", ""), config.hook_token))
        if path == "/a2a":
            pairs.append((bearer, config.guest_token))
        return path == CARD or any(
            token and hmac.compare_digest(given.encode(), token.encode()) for given, token in pairs
        )


class LazyAgentEndpoint:
    """Loads the A2A SDK, which is large, when an agent first calls."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.endpoint: Any = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self.endpoint:
            module = await asyncio.to_thread(import_module, "gateways.http.agents")
            self.endpoint = self.endpoint or module.AgentEndpoint(self.runtime)
        await self.endpoint(scope, receive, send)


async def _refuse(request: Request, error: Exception) -> Response:
    status = 400 if isinstance(error, UsageError) else 409
    text = str(error)
    headers = {}
    if isinstance(error, HTTPException):
        status = error.status_code
        text = error.detail
        headers = dict(error.headers or {})
    if status == 404 and "endpoint" not in request.scope:  # a client's address often lacks /v1
        text = f"There is no {request.url.path}. Chat is at /v1/chat/completions."
    body = wire.error_body(status, wire.runtime_of(request).secrets.mask(text))
    # OpenAI's clients would repeat a failed turn, and with it whatever it had done.
    return wire.json(body, status, headers | {"X-Should-Retry": "false"})


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they are the daemon's

    async def main_loop(self) -> None:
        await self.leave.wait()  # uvicorn's own would wake ten times a second

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.leave = asyncio.Event()


@asynccontextmanager
async def serving(runtime: Runtime, port: socket.socket) -> AsyncIterator[None]:
    agents = LazyAgentEndpoint(runtime)
    app = Starlette(
        routes=[
            *chat.ROUTES,
            *hooks.routes(),
            *workflows.ROUTES,
            Route(CARD, agents, methods=["GET"]),
            Route("/a2a", agents, methods=["POST"], max_body_size=MAX_GUEST_BODY),
        ],
        middleware=[Middleware(TokenCheck, runtime)],
        exception_handlers={HTTPException: _refuse, YabbyError: _refuse},
        max_body_size=MAX_BODY,
    )
    app.state.runtime = runtime
    quiet: Any = {"log_config": None, "log_level": "warning", "access_log": False}
    plain: Any = {"lifespan": "off", "ws": "none", "server_header": False, "date_header": False}
    server = _Server(uvicorn.Config(app, timeout_graceful_shutdown=1, **quiet, **plain))
    task = asyncio.create_task(server.serve([port]))
    try:
        yield
    finally:
        server.leave.set()
        await task
        if agents.endpoint:
            await agents.endpoint.close()
