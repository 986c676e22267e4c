"""A loopback stand-in for a model API: Anthropic's, Gemini's and both of OpenAI's.

    def script(request: Request) -> Reply:
        if request.tool_results:
            return Reply("done")
        return Reply(calls=[Call("read", {"path": "notes.txt"})])

    with StandIn(script) as server:
        ...  # point the client at server.url, then inspect server.requests

It speaks every wire, unless `only` names one: `StandIn(script, only="gemini")`. Timestamps are
time.monotonic().
"""

from __future__ import annotations

import json
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self

from tests.wires import gemini, halves, responses

Json = dict[str, Any]
Wire = Literal["anthropic", "openai", "responses", "gemini"]  # "openai" is chat completions

OTHER_WIRES: dict[Wire | None, Any] = {"responses": responses, "gemini": gemini}
MAX_BREAKPOINTS = 4
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Call:
    """A tool call for the client to carry out."""

    name: str
    arguments: Json
    id: str = field(default_factory=lambda: f"toolu_{uuid.uuid4().hex[:24]}")


@dataclass(frozen=True)
class Reply:
    """What to answer. With a status other than 200, text is the error message."""

    text: str = ""
    calls: Sequence[Call] = ()
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0.0  # seconds before the first byte
    cut_after: int | None = None  # hang up after this many events (unstreamed: mid-body)
    events: Sequence[str] = ()  # server-sent events to stream as they are, in place of the rest
    pace: float = 0.0  # seconds between events
    body: Any = None  # an error's JSON as it is, in place of the wire's usual one


@dataclass
class Request:
    """One request, recorded on arrival; reply and finished are filled in later."""

    path: str
    headers: dict[str, str]  # names in lower case
    raw: bytes
    body: Json
    arrived: float
    reply: Reply | None = None
    finished: float | None = None

    @property
    def wire(self) -> Wire | None:
        """The API addressed, under any path prefix; None for any other path."""
        route = self.path.partition("?")[0]
        if route.endswith("/v1/messages"):
            return "anthropic"
        if route.endswith("/responses"):
            return "responses"
        if re.search(r"/models/[^/]+:(streamG|g)enerateContent$", route):
            return "gemini"
        return "openai" if route.endswith("/chat/completions") else None

    @property
    def messages(self) -> list[Json]:
        if wire := OTHER_WIRES.get(self.wire):
            return wire.messages(self.body)
        return list(self.body.get("messages") or [])

    @property
    def tools(self) -> list[Json]:
        if wire := OTHER_WIRES.get(self.wire):
            return wire.tools(self.body)
        return list(self.body.get("tools") or [])

    @property
    def system(self) -> str:
        if wire := OTHER_WIRES.get(self.wire):
            return wire.system(self.body)
        inline = [m.get("content") for m in self.messages if m["role"] in ("system", "developer")]
        return "".join(map(text_of, [self.body.get("system"), *inline]))

    @property
    def tool_results(self) -> dict[str, str]:
        """The text of every tool result in the history, by call id."""
        if wire := OTHER_WIRES.get(self.wire):
            return wire.tool_results(self.body)
        results = {}
        for message in self.messages:
            if message["role"] == "tool":
                results[message["tool_call_id"]] = text_of(message.get("content"))
            for block in blocks_of(message.get("content")):
                if block["type"] == "tool_result":
                    results[block["tool_use_id"]] = text_of(block.get("content"))
        return results

    @property
    def breakpoints(self) -> int:
        """How many cache_control markers the request carries."""
        holders = [self.body, *self.tools, *_all_blocks(self)]
        return sum(bool(holder.get("cache_control")) for holder in holders)


def blocks_of(content: Any) -> list[Json]:
    """Content as a list of blocks, whether it came as a string, a list or null."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return list(content or [])


def text_of(content: Any) -> str:
    return "".join(block.get("text", "") for block in blocks_of(content))


def _all_blocks(request: Request) -> Iterator[Json]:
    for content in [request.body.get("system"), *(m.get("content") for m in request.messages)]:
        for block in blocks_of(content):
            yield block
            if block["type"] == "tool_result" and isinstance(block.get("content"), list):
                yield from block["content"]


def _anthropic_fault(request: Request) -> str | None:
    if "max_tokens" not in request.body:
        return "max_tokens: Field required"
    if not all(re.fullmatch(r"[\w-]{1,64}", tool["name"], re.ASCII) for tool in request.tools):
        return "tools: a name must be 1 to 64 letters, digits, underscores or hyphens"
    if request.headers.get("anthropic-version", "") >= "2026-10-21":  # and the current models
        if sampling := {"temperature", "top_p", "top_k"} & set(request.body):
            return f"not supported: {sorted(sampling)}"
        if (request.body.get("tool_choice") or {}).get("type") in ("any", "tool"):
            return "tool_choice: forcing a tool is not supported"
        if request.messages[-1]["role"] == "assistant":
            return "messages: the conversation must not end with an assistant message"
    if request.breakpoints > MAX_BREAKPOINTS:
        return f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided."
    if any(b["type"] == "text" and not b["text"].strip() for b in _all_blocks(request)):
        return "messages: text content blocks must be non-empty"
    turns: list[tuple[str, list[Json]]] = []  # the API merges neighbours of the same role
    for index, message in enumerate(request.messages):
        role, blocks = message["role"], blocks_of(message["content"])
        if not blocks and (role != "assistant" or index < len(request.messages) - 1):
            return f"messages.{index}: all messages must have non-empty content"
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(blocks)
        else:
            turns.append((role, blocks))
    pending: list[str] = []
    seen: list[str] = []
    for role, blocks in [*turns, ("user", [])]:
        results = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
        if set(results) - set(pending) or len(results) > len(set(results)):
            return f"unexpected `tool_use_id` found in `tool_result` blocks: {results}"
        leading = {b.get("tool_use_id") for b in blocks[: len(pending)] if role == "user"}
        if set(pending) - leading:
            return f"`tool_use` ids without `tool_result` blocks immediately after: {pending}"
        pending = [b["id"] for b in blocks if b["type"] == "tool_use"]
        seen += pending
    return "`tool_use` ids must be unique" if len(seen) > len(set(seen)) else None


def _openai_fault(request: Request) -> str | None:
    pending: set[str] = set()
    for message in [*request.messages, {"role": "user"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in pending:
                return "messages with role 'tool' must respond to a preceding 'tool_calls'"
            pending.remove(message["tool_call_id"])
        elif pending:
            return f"'tool_calls' must be followed by tool messages for: {sorted(pending)}"
        else:
            pending = {call["id"] for call in message.get("tool_calls") or []}
    return None


def fault(request: Request) -> str | None:
    """Why the real API would answer 400, or None."""
    try:
        if wire := OTHER_WIRES.get(request.wire):
            return wire.fault(request)
        if not request.body.get("model") or not request.messages:
            return "a JSON object with model and at least one message is required"
        return (_anthropic_fault if request.wire == "anthropic" else _openai_fault)(request)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        return f"malformed request: {error!r}"


def _anthropic_answer(request: Request, reply: Reply) -> tuple[Json, list[str]]:
    """The reply as one document and as stream events."""
    content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.calls
    ]
    usage = {"input_tokens": len(request.raw) // 4, "output_tokens": len(json.dumps(content)) // 4}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message = {**head, "model": request.body["model"], "content": content, "usage": usage, **stop}
    events = []

    def emit(kind: str, **fields: Any) -> None:
        events.append(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n")

    emit("message_start", message={**message, "content": [], "stop_reason": None})
    for index, block in enumerate(content):
        if block["type"] == "text":
            start = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": part} for part in halves(block["text"])]
        else:
            start = {**block, "input": {}}
            parts = halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
        emit("content_block_start", index=index, content_block=start)
        for delta in deltas:
            emit("content_block_delta", index=index, delta=delta)
        emit("content_block_stop", index=index)
    emit("message_delta", delta=stop, usage={"output_tokens": usage["output_tokens"]})
    emit("message_stop")
    return message, events


def _openai_answer(request: Request, reply: Reply) -> tuple[Json, list[str]]:
    """The reply as one document and as stream events."""
    message: Json = {"role": "assistant", "content": reply.text or None}
    deltas: list[Json] = [{"role": "assistant"}, *({"content": p} for p in halves(reply.text))]
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        whole = {"id": call.id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(whole)
        pieces: list[Json] = [{**whole, "function": {**function, "arguments": ""}}]
        pieces += [{"function": {"arguments": part}} for part in halves(function["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    read, written = len(request.raw) // 4, len(json.dumps(message)) // 4
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    head = {"id": uuid.uuid4().hex, "created": int(time.time()), "model": request.body["model"]}
    end = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
    chunks: list[Json] = [{"choices": [{**end, "finish_reason": None, "delta": d}]} for d in deltas]
    chunks.append({"choices": [{**end, "delta": {}}]})
    if (request.body.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    lines = [json.dumps({**head, "object": "chat.completion.chunk", **c}) for c in chunks]
    choices = [{**end, "message": message}]
    document = {**head, "object": "chat.completion", "choices": choices, "usage": usage}
    return document, [f"data: {line}\n\n" for line in [*lines, "[DONE]"]]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StandIn

    def do_POST(self) -> None:
        arrived, raw = time.monotonic(), self._read_body()
        try:
            body = dict(json.loads(raw))
        except (TypeError, ValueError):
            body = {}
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, raw, body, arrived)
        self.server.requests.append(request)
        request.reply = reply = self._decide(request)
        time.sleep(reply.delay)
        self._send(request, reply)

    do_GET = do_POST

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        raw = b""
        while size := int(self.rfile.readline(), 16):
            raw += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return raw

    def _decide(self, request: Request) -> Reply:
        if (self.server.only, request.wire) == ("responses", "openai") and request.tools:
            return Reply("Function tools are not supported in /v1/chat/completions.", status=400)
        if request.wire is None or self.server.only not in (None, request.wire):
            return Reply("not found", status=404)
        if problem := fault(request):
            return Reply(problem, status=400)
        return self.server.script(request)

    def _send(self, request: Request, reply: Reply) -> None:
        wire = OTHER_WIRES.get(request.wire)
        if reply.status == 200:
            answer = _anthropic_answer if request.wire == "anthropic" else _openai_answer
            document, events = (wire.answer if wire else answer)(request, reply)
            events = list(reply.events) or events
        elif reply.body is not None:
            document, events = reply.body, []
        elif wire:
            document, events = wire.error(reply.status, reply.text), []
        else:
            error = {"type": ERROR_TYPES.get(reply.status, "api_error"), "message": reply.text}
            document, events = {"type": "error", "error": error}, []
        cut = reply.cut_after is not None
        if events and (request.body.get("stream") or ":stream" in request.path):
            headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
            chunks = [event.encode() for event in events[: reply.cut_after]]
            payload = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
            payload += b"" if cut else b"0\r\n\r\n"
        else:
            payload = json.dumps(document).encode()
            headers = {"Content-Type": "application/json", "Content-Length": str(len(payload))}
            payload = payload[: len(payload) // 2] if cut else payload
        self.send_response(reply.status)
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        # Stamped before the last write: after it, the client may be scheduled ahead of us.
        request.finished = time.monotonic()
        for piece in re.split(rb"(?<=\n\n\r\n)", payload) if reply.pace else [payload]:
            self.wfile.write(piece)
            time.sleep(reply.pace)
        self.close_connection |= cut

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # clients may hang up, or be killed, at any moment

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: StandIn.requests is the log."""


class StandIn(ThreadingHTTPServer):
    """Serves inside a with block. The script and `only` may be replaced at any time."""

    request_queue_size = 128

    def __init__(
        self, script: Callable[[Request], Reply], port: int = 0, only: Wire | None = None
    ) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.only = only
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.shutdown()
        self.server_close()
