"""OpenAI's Responses format, out and in.

OpenAI is asked to store nothing, so each request carries the whole history, with the reasoning in
the encrypted form in which it came.
"""

import json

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
    Usage,
)
from assistant.providers import caching, catalog, failures
from assistant.providers.dialects import endings, schemas
from assistant.providers.endpoint import Emit, Endpoint
from assistant.providers.repair import count, make_call

MIN_OUTPUT = 16  # the API refuses a lower limit


def body(endpoint: Endpoint, request: ModelRequest) -> Json:
    items: list[Json] = []
    for message in request.messages:
        if (key := f"responses:{request.model}") not in message.wire:
            user = message.role == "user"
            message.wire[key] = _user(message) if user else _assistant(message, request.model)
        items += message.wire[key]
    result: Json = {
        "model": request.model.partition("/")[2],
        "stream": True,
        "store": False,
        "prompt_cache_key": caching.key(request),
    }
    if request.cache_longer == "all":  # one lifetime holds for the whole request
        result["prompt_cache_options"] = {"ttl": "12h"}
    about = catalog.describe(request.model)
    if about.get("supports_reasoning") or not about:
        result["include"] = ["reasoning.encrypted_content"]
        result["reasoning"] = {"summary": "auto"}
        if endpoint.effort:
            result["reasoning"]["effort"] = endpoint.effort
    if most := request.max_tokens or endpoint.max_output:
        result["max_output_tokens"] = max(most, MIN_OUTPUT)
    if request.tools:
        result["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": schemas.portable(tool.schema),
                "strict": False,  # or the model must fill in every optional argument
            }
            for tool in request.tools
        ]
    if schema := schemas.for_answer(request.output_schema):
        shape = {"name": "answer", "schema": schema, "strict": schemas.is_strict(schema)}
        result["text"] = {"format": {"type": "json_schema", **shape}}
    if request.system.strip():
        result["instructions"] = request.system
    return result | {"input": items}


def _user(message: Message) -> list[Json]:
    items = [_result(block) for block in message.blocks if isinstance(block, ToolResult)]
    if parts := [_part(block) for block in message.blocks if isinstance(block, Text | Image)]:
        items.append({"role": "user", "content": parts})
    return items


def _result(result: ToolResult) -> Json:
    output = (
        [_part(Text(result.text)), *map(_part, result.images)] if result.images else result.text
    )
    return {"type": "function_call_output", "call_id": result.call_id, "output": output}


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    return {"type": "input_image", "image_url": block.url, "detail": "auto"}


def _assistant(message: Message, model: str) -> list[Json]:
    """Reasoning is taken back only beside the items that it led to, under their own ids."""
    items = [_item(block) for block in message.blocks if isinstance(block, Text | ToolCall)]
    outline = message.replay(model, "responses").get("items", [])
    kinds = [entry["type"] for entry in outline if entry["type"] != "reasoning"]
    if kinds != [item["type"] for item in items]:
        return items
    remaining = iter(items)
    return [
        entry if entry["type"] == "reasoning" else _as_it_came(next(remaining), entry)
        for entry in outline
    ]


def _item(block: Text | ToolCall) -> Json:
    if isinstance(block, Text):
        return {"type": "message", "role": "assistant", "content": block.text}
    arguments = json.dumps(block.input, ensure_ascii=False)
    return {
        "type": "function_call",
        "call_id": block.id,
        "name": block.name,
        "arguments": arguments,
    }


def _as_it_came(item: Json, entry: Json) -> Json:
    if item["type"] == "message":
        content = [{"type": "output_text", "text": item["content"], "annotations": []}]
        return item | entry | {"content": content, "status": "completed"}
    return item | entry


class ResponsesDraft:
    """A reply as its events arrive."""

    def __init__(self, endpoint: Endpoint, request: ModelRequest, emit: Emit) -> None:
        self.endpoint = endpoint
        self.request = request
        self.emit = emit
        self.closed = False
        self.response: Json = {}  # from the last event
        self.blocks: list[Block] = []
        self.thoughts: list[str] = []
        self.outline: list[Json] = []  # reasoning items whole, and the ids of the rest
        self.refused = False

    def add(self, event: Json) -> None:
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.emit(TextDelta(event["delta"]))
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.emit(ThinkingDelta(event["delta"]))
            case "reasoning_summary_part.done":
                self.emit(ThinkingDelta("\n\n"))
            case "output_item.done":
                self._take(event["item"])
            case "completed" | "incomplete":
                self._end(event["response"])
            case "failed":
                error = event["response"].get("error")
                raise failures.refusal(self.endpoint, self.request.model, 200, error, {})
            case "" if event.get("status") in ("completed", "incomplete"):  # not streamed
                self._end(event)

    def _end(self, response: Json) -> None:
        if not self.outline:
            for item in response.get("output") or []:
                self._take(item)
        self.response = response
        self.closed = True

    def _take(self, item: Json) -> None:
        entry = {key: item[key] for key in ("type", "id", "phase") if item.get(key)}
        match item["type"]:
            case "reasoning":
                summary = item.get("summary") or []
                self.thoughts += [part["text"] for part in summary or item.get("content") or []]
                if sealed := item.get("encrypted_content"):
                    self.outline.append(entry | {"summary": summary, "encrypted_content": sealed})
            case "message":
                parts = item.get("content") or []
                self.refused |= any(part.get("refusal") for part in parts)
                text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
                if text.strip():
                    self.blocks.append(Text(text))
                    self.outline.append(entry)
            case "function_call":
                call = make_call(item["call_id"], item["name"], item["arguments"], self.request)
                self.blocks.append(call)
                self.outline.append(entry)

    def reply(self) -> Reply:
        if not self.response:
            raise failures.cut_short(self.endpoint)
        while self.outline and self.outline[-1]["type"] == "reasoning":  # it led to nothing
            self.outline.pop()
        sealed = any(entry["type"] == "reasoning" for entry in self.outline)
        replay = {"type": "responses", "items": self.outline} if sealed else {}
        thought = "\n\n".join(self.thoughts)
        blocks = [Thinking(thought, replay), *self.blocks] if thought or replay else self.blocks
        reason = (self.response.get("incomplete_details") or {}).get("reason")
        stop = "refused" if self.refused else endings.stop(reason)
        return Reply(blocks, self.request.model, self._usage(), stop)

    def _usage(self) -> Usage:
        counts = self.response.get("usage") or {}
        details = counts.get("input_tokens_details")
        read = count(details, "cached_tokens")
        written = count(details, "cache_write_tokens")
        fresh = max(0, count(counts, "input_tokens") - read - written)
        long = count((details or {}).get("cache_write_tokens_details"), "ttl_12h_tokens")
        return Usage(fresh, count(counts, "output_tokens"), read, written, long_cache_write=long)
