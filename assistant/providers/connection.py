"""Posting a request and reading its server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, Protocol

import httpx2

from assistant.core.messages import Json, encode
from assistant.providers import failures
from assistant.providers.endpoint import Endpoint
from assistant.providers.transport import client_options

MAX_EVENT_BYTES = 64 * 2**20
LINGER_SECONDS = 0.25  # for the response to close after its last event
# What reading an event of an unexpected shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class ReplyReader(Protocol):
    closed: bool  # whether the wire's last event has come

    def add(self, event: Json) -> None: ...


class Connection:
    def __init__(self, endpoint: Endpoint, key_header: dict[str, str]) -> None:
        self.endpoint = endpoint
        options = client_options(endpoint, partial(httpx2.AsyncClient, trust_env=False))
        self.client: httpx2.AsyncClient = options["http_client"]
        self.client.timeout = options["timeout"]
        self.client.headers.update({"content-type": "application/json", **key_header})
        self.client.headers.update(dict(endpoint.headers))

    async def close(self) -> None:
        await self.client.aclose()

    async def post(self, path: str, model: str, body: Json) -> Json:
        with self._as_model_errors():
            response = await self.client.send(self._request(path, body), follow_redirects=True)
            await self._check(response, model)
            return dict(response.json())

    async def stream(
        self, path: str, model: str, body: Json, reader: ReplyReader, headers: Json | None = None
    ) -> None:
        """Hand each event to the reader. A stream that closes early raises nothing."""
        async with self.streaming(path, model, body, headers) as response:
            if response.headers.get("content-type", "").startswith("application/json"):
                content = await response.aread()
                if content.lstrip().startswith(b"{"):  # a server that does not stream
                    self._deliver(json.loads(content), model, reader)
                    reader.closed = True
                    return
            await self._read_events(response, model, reader)

    @asynccontextmanager
    async def streaming(
        self, path: str, model: str, body: Json, headers: Json | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """The accepted request's response, still unread. Faults in the block become ModelError."""
        with self._as_model_errors():
            request = self._request(path, body)
            request.headers.update(headers)
            response = await self.client.send(request, stream=True, follow_redirects=True)
            try:
                await self._check(response, model)
                yield response
            finally:
                await response.aclose()

    def _request(self, path: str, body: Json) -> httpx2.Request:
        url = _url(self.endpoint.base_url or "", path)
        return self.client.build_request("POST", url, content=encode(body))

    async def _check(self, response: httpx2.Response, model: str) -> None:
        if not response.is_success:
            await response.aread()
            try:
                said: Any = response.json()
            except ValueError:
                said = response.text
            status = response.status_code
            raise failures.refusal(self.endpoint, model, status, said, response.headers)
        failures.check_stream(self.endpoint, response.headers)

    async def _read_events(
        self, response: httpx2.Response, model: str, reader: ReplyReader
    ) -> None:
        response.headers["content-type"] = "text/event-stream"  # some servers label it wrongly
        events = aiter(httpx2.EventSource(response, MAX_EVENT_BYTES))
        async for event in events:
            if event.data.strip() == "[DONE]":
                reader.closed = True
            elif event.data.strip() and event.event != "ping":
                data = json.loads(event.data)
                if event.event == "error":
                    raise failures.refusal(self.endpoint, model, 200, data, {})
                self._deliver(data, model, reader)
            if reader.closed:
                break
        # Only a response that was read to its end leaves the connection fit for the next step.
        with suppress(TimeoutError, httpx2.HTTPError):
            async with asyncio.timeout(LINGER_SECONDS):
                async for _ in events:
                    pass

    def _deliver(self, event: Json, model: str, reader: ReplyReader) -> None:
        if event.get("error") or "error" in (event.get("type"), event.get("object")):
            raise failures.refusal(self.endpoint, model, 200, event, {})
        reader.add(event)

    @contextmanager
    def _as_model_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx2.HTTPError as error:
            raise failures.unreachable(self.endpoint, error) from None
        except MALFORMED:
            raise failures.cut_short(self.endpoint) from None


@lru_cache(maxsize=16)
def _url(base_url: str, path: str) -> httpx2.URL:
    base, _, query = base_url.partition("?")  # such as Azure's api-version
    url = httpx2.URL(base.rstrip("/") + path)
    return url.copy_merge_params(query) if query else url
