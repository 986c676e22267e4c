"""HTTP for calendars and for signing in."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2

from assistant import __version__, network
from assistant.config.hosts import THIS_MACHINE
from assistant.download import read_body
from assistant.features.accounts.config import WebServer
from assistant.features.accounts.errors import TIMEOUT, AccountError

MAX_REDIRECTS = 5
# Outlook answers 500 for a published calendar unless the client looks like a browser that it knows.
FEED_AGENT = f"Mozilla/5.0 (X11; Linux x86_64) Chrome/139.0.0.0 Yabby/{__version__}"


class HttpClient:
    def __init__(self, client: httpx2.AsyncClient, server: WebServer, private: bool) -> None:
        self.client = client
        self.server = server
        self.private = private

    async def request(self, method: str, url: str, **options: Any) -> httpx2.Response:
        """Redirects keep the method and the login, as CalDAV expects."""
        target = httpx2.URL(url)
        for _ in range(MAX_REDIRECTS):
            if target.scheme == "webcal":
                target = target.copy_with(scheme="https")
            local = self.server.local and target.host in THIS_MACHINE
            if self.private and target.scheme != "https" and not local:
                raise AccountError(f"{target.host} would get your login unencrypted. Use https.")
            async with self.client.stream(method, target, **options) as reply:
                if reply.has_redirect_location:
                    target = target.join(reply.headers["location"])
                    continue
                body = await read_body(reply)
            headers = {name: reply.headers.get(name, "") for name in ("etag", "content-type")}
            return httpx2.Response(
                reply.status_code, headers=headers, content=body, request=reply.request
            )
        raise AccountError(f"{self.server.host} redirects without end.")


@asynccontextmanager
async def open_client(
    server: WebServer, *, private: bool = True, **options: Any
) -> AsyncIterator[HttpClient]:
    try:
        async with network.client(timeout=TIMEOUT, **options) as client:
            yield HttpClient(client, server, private)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        advice = network.advice_on(error)
        raise AccountError(f"Cannot reach {server.host}: {cause}.{advice}") from None
