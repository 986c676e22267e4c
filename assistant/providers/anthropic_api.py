"""Anthropic's Messages API. Its SDK supplies the headers and reads the stream.

Requests go in as bytes and events come out as plain dicts: the SDK's typed layer would walk the
whole history again at every step, and check every option anew.
"""

from functools import partial
from typing import Any

import msgspec

from assistant.core.events import TextDelta, ThinkingDelta
from assistant.core.messages import (
    Block,
    Image,
    Json,
    Message,
    ModelRequest,
    Reply,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
    encode,
)
from assistant.providers import caching, catalog, failures, lazy
from assistant.providers.connection import Connection
from assistant.providers.dialects import endings, fields
from assistant.providers.endpoint import Emit, Endpoint
from assistant.providers.repair import count, make_call

lazy.defer("anthropic")
lazy.defer("anthropic.types")
for group in ("shared", "organization", "beta", "beta.organization", "beta.sessions"):
    lazy.defer(f"anthropic.types.{group}")
lazy.defer("anthropic.lib._tracing")
lazy.defer_until_called("anthropic.lib._tracing._api_call", "finish_api_call_span")
lazy.defer_until_called("anthropic._error_classes", "make_status_error")

# Its helpers first, as its `__init__` would: an import cycle there works only from this end.
import anthropic._utils  # noqa: E402

with lazy.without("anthropic._vendor.httpx_aiohttp"):  # a second HTTP client, which we never use
    import anthropic._client

_THINKING = ("thinking", "redacted_thinking")
# Their input can be a whole document, which is minutes of silence unless it is streamed.
_LONG_INPUT = ("Write", "Edit", "CallTool")


class Adapter:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.connection = Connection(endpoint, {})
        http = self.connection.client
        self.sdk = anthropic.AsyncAnthropic(
            api_key=endpoint.api_key or "none",
            base_url=endpoint.base_url,
            http_client=http,
            open_telemetry=False,
        )
        http.headers.update(
            {k: v for k, v in self.sdk.default_headers.items() if isinstance(v, str)}
        )
        http.headers.update(dict(endpoint.headers))  # the owner's win, in any letter case
        self.negotiator = fields.Negotiator(fields.ANTHROPIC)

    async def close(self) -> None:
        await self.connection.close()

    async def stream(self, request: ModelRequest, emit: Emit) -> Reply:
        post = partial(self._post, request, emit)
        return await self.negotiator.send(request.model, self._body(request), post)

    async def _post(self, request: ModelRequest, emit: Emit, body: Json) -> Reply:
        draft = _Draft(emit)
        async with self.connection.streaming("/v1/messages", request.model, body) as response:
            events: anthropic.AsyncStream[Any] = anthropic.AsyncStream(
                cast_to=object,  # plain JSON, with no models built
                response=response,
                client=self.sdk,
            )
            try:
                async for event in events:
                    draft.add(event)
            except anthropic.APIStatusError as error:  # sent as an event
                status, headers = error.status_code, error.response.headers
                raise failures.refusal(
                    self.endpoint, request.model, status, error.body, headers
                ) from None
            except anthropic.APIConnectionError as error:
                raise failures.unreachable(self.endpoint, error) from None
            if draft.whole:
                return draft.reply(request)
        raise failures.cut_short(self.endpoint)  # a stream that closes early raises nothing

    def _body(self, request: ModelRequest) -> Json:
        about = catalog.describe(request.model)
        most = catalog.output_limit(request.model, unknown=8192)
        body: Json = {
            "model": request.model.partition("/")[2],
            "max_tokens": request.max_tokens or self.endpoint.max_output or most,
            "stream": True,
            "cache_control": caching.last_mark(request),
        }
        if about.get("supports_adaptive_thinking"):
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
        takes_effort = about.get("supports_output_config") or request.model.endswith("-latest")
        if self.endpoint.effort and (takes_effort or not about):
            body["output_config"] = {"effort": self.endpoint.effort}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.system.strip():
            mark = caching.system_mark(request)
            body["system"] = [{"type": "text", "text": request.system, "cache_control": mark}]
        body["messages"] = [
            message.wire.get(request.model) or _message(message, request.model)
            for message in request.messages
        ]
        return body


def _tool(tool: ToolSpec) -> Json:
    sent: Json = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    if tool.name in _LONG_INPUT:
        sent["eager_input_streaming"] = True
    return sent


def _message(message: Message, model: str) -> msgspec.Raw:
    content = [
        _block(block)
        for block in message.blocks
        if not isinstance(block, Thinking)
        or (message.model == model and block.raw.get("type") in _THINKING)
    ]
    wire = message.wire[model] = msgspec.Raw(encode({"role": message.role, "content": content}))
    return wire


def _block(block: Block) -> Json:
    match block:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(media_type, data):
            source = {"type": "base64", "media_type": media_type, "data": data}
            return {"type": "image", "source": source}
        case Thinking(raw=raw):
            return raw
        case ToolCall(id, name, input):
            return {"type": "tool_use", "id": id, "name": name, "input": input}
        case ToolResult(text, is_error, images):
            content = [_block(Text(text)), *map(_block, images)] if images else text
            result = {"type": "tool_result", "tool_use_id": block.call_id, "content": content}
            return result | {"is_error": True} if is_error else result


class _Draft:
    """A reply as its events arrive."""

    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.blocks: dict[int, tuple[Json, list[str]]] = {}  # each one's start, and its pieces
        self.counts: Json = {}
        self.stop = ""
        self.whole = False

    def add(self, event: Json) -> None:
        match event["type"]:
            case "message_start":
                self.counts = event["message"].get("usage") or {}
            case "content_block_start":
                self.blocks[event["index"]] = event["content_block"], []
            case "content_block_delta":
                self._extend(*self.blocks[event["index"]], event["delta"])
            case "message_delta":
                self.stop = event["delta"].get("stop_reason")
                self.counts |= {k: n for k, n in (event.get("usage") or {}).items() if n}
            case "message_stop":
                self.whole = True

    def _extend(self, block: Json, pieces: list[str], delta: Json) -> None:
        match delta["type"]:
            case "text_delta":
                pieces.append(delta["text"])
                self.emit(TextDelta(delta["text"]))
            case "thinking_delta":
                pieces.append(delta["thinking"])
                self.emit(ThinkingDelta(delta["thinking"]))
            case "input_json_delta":
                pieces.append(delta["partial_json"])
            case "signature_delta":
                block["signature"] = delta["signature"]

    def reply(self, request: ModelRequest) -> Reply:
        blocks: list[Block] = []
        for block, pieces in self.blocks.values():
            text = "".join(pieces)
            match block.get("type"):
                case "text" if blocks and isinstance(blocks[-1], Text):  # split at a citation
                    blocks[-1] = Text(blocks[-1].text + block.get("text", "") + text)
                case "text":
                    blocks.append(Text(block.get("text", "") + text))
                case "thinking":
                    block["thinking"] = text = block.get("thinking", "") + text
                    blocks.append(Thinking(text, block if block.get("signature") else {}))
                case "redacted_thinking":
                    blocks.append(Thinking("", block))
                case "tool_use":
                    arguments = text or block.get("input")
                    blocks.append(make_call(block.get("id"), block.get("name"), arguments, request))
        kinds = ("input", "output", "cache_read_input", "cache_creation_input")
        usage = Usage(*(count(self.counts, f"{kind}_tokens") for kind in kinds))
        written = self.counts.get("cache_creation")
        usage.long_cache_write = count(written, "ephemeral_1h_input_tokens")
        return Reply(blocks, request.model, usage, endings.stop(self.stop))
