"""What the routes share: reading requests, writing responses, and limits."""

import asyncio
import codecs
import hashlib
import math
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from assistant.core.messages import Json, encode
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

T = TypeVar("T")

KEEP_ALIVE_SECONDS = 15


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def body_of(request: Request, kind: type[T]) -> T:
    body = (await request.body()).removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(body or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HTTPException(400, f"Bad request: {error}") from None


def digest(*values: Any) -> str:
    return hashlib.sha256(encode(values)).hexdigest()[:24]


def session_of(runtime: Runtime, item: int) -> Session:
    """Where a queue item went, which for a repeated request is where the first did."""
    name = runtime.queue.session_of(item)
    assert name
    return runtime.sessions.get(name)


def json(value: Any, status: int = 200, headers: Json | None = None) -> Response:
    return Response(encode(value), status, headers, "application/json")


def error_body(status: int, text: str) -> Json:
    """In OpenAI's shape, which its clients show."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": text, "type": kind, "code": status}}


def frame(value: Any) -> bytes:
    return b"data: " + encode(value) + b"\n\n"


def stream(frames: AsyncIterator[bytes]) -> Response:
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(frames, headers=headers, media_type="text/event-stream")


async def kept_alive(frames: asyncio.Queue[bytes | None]) -> AsyncIterator[bytes]:
    """The frames up to a None, with comments in long silences so that no proxy hangs up."""
    while True:
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                taken = await frames.get()
        except TimeoutError:
            taken = b": working\n\n"
        if taken is None:
            return
        yield taken


class Rate:
    """At most so many requests a minute, for each name."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._times: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=limit))

    def take(self, name: str) -> None:
        times = self._times[name]
        now = time.monotonic()
        if len(times) == self.limit and (wait := times[0] + 60 - now) > 0:
            text = f"The limit is {self.limit} requests a minute."
            raise HTTPException(429, text, {"Retry-After": str(math.ceil(wait))})
        times.append(now)
