"""Writing a request in OpenAI's chat format, which most servers and litellm take."""

import json
import re
from hashlib import sha256

from assistant.core.messages import Image, Json, Message, ModelRequest, Reply, ToolResult
from assistant.providers import caching, catalog
from assistant.providers.endpoint import Endpoint

_MISTRAL = re.compile(r"(?i)[sx]tral")  # Devstral, Mixtral and the rest, wherever they are served


def body(endpoint: Endpoint, request: ModelRequest) -> Json:
    messages: list[Json] = []
    if request.system.strip():
        messages.append({"role": "system", "content": request.system})
    for message in request.messages:
        if (key := f"chat:{request.model}") not in message.wire:
            user = message.role == "user"
            wire = _user(message) if user else [_assistant(message, request.model)]
            message.wire[key] = _for_mistral(wire) if _MISTRAL.search(request.model) else wire
        messages += message.wire[key]
    result: Json = {
        "model": request.model.partition("/")[2],
        "messages": messages,
        "stream": True,
    }
    if endpoint.provider != "mistral":  # which reports usage unasked, and rejects the field
        result["stream_options"] = {"include_usage": True}
    if request.tools:
        result["tools"] = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.schema},
            }
            for t in request.tools
        ]
    most = request.max_tokens or endpoint.max_output
    if not most and endpoint.provider == "openrouter":  # or it wants credit for the longest reply
        most = catalog.output_limit(request.model, unknown=catalog.USUAL_OUTPUT)
    if most:
        result["max_completion_tokens" if endpoint.provider == "openai" else "max_tokens"] = most
    if endpoint.effort:
        result["reasoning_effort"] = endpoint.effort
    if endpoint.provider == "openrouter" and result["model"].startswith("anthropic/"):
        result["cache_control"] = caching.last_mark(request)
        if request.system.strip():
            mark = caching.system_mark(request)
            part = {"type": "text", "text": request.system, "cache_control": mark}
            messages[0] = {"role": "system", "content": [part]}
    if endpoint.provider == "mistral":
        result["prompt_cache_key"] = caching.key(request)
    return result


def _user(message: Message) -> list[Json]:
    results = [block for block in message.blocks if isinstance(block, ToolResult)]
    wire: list[Json] = [
        {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
        for result in results
    ]
    # A tool message cannot hold a picture, so those follow in the user's.
    images = [image for result in results for image in result.images]
    images += [block for block in message.blocks if isinstance(block, Image)]
    if images:
        urls = (image.url for image in images)
        parts: list[Json] = [{"type": "text", "text": message.text or "(picture)"}]
        parts += ({"type": "image_url", "image_url": {"url": url}} for url in urls)
        wire.append({"role": "user", "content": parts})
    elif message.text:
        wire.append({"role": "user", "content": message.text})
    return wire


def _assistant(message: Message, model: str) -> Json:
    wire: Json = {"role": "assistant", "content": message.text or None}
    extras = dict(message.replay(model, None))
    if "thinking_blocks" in extras:  # Claude takes back only what it signed
        blocks = extras["thinking_blocks"]
        extras["thinking_blocks"] = [b for b in blocks if b.get("signature") or b.get("data")]
    on_calls = extras.pop("on_calls", [])
    for index, call in enumerate(Reply(message.blocks).calls):
        function = {"name": call.name, "arguments": json.dumps(call.input, ensure_ascii=False)}
        own = on_calls[index] if index < len(on_calls) else {}
        entry = {"id": call.id, "type": "function", "function": function, **own}
        wire.setdefault("tool_calls", []).append(entry)
    return wire | extras


def _for_mistral(wire: list[Json]) -> list[Json]:
    """It takes only ids of nine letters or digits, and no user's words right after a result."""

    def fitting(id: str) -> str:
        return id if len(id) == 9 and id.isalnum() else sha256(id.encode()).hexdigest()[:9]

    for message in wire:
        for call in message.get("tool_calls", []):
            call["id"] = fitting(call["id"])
        if message["role"] == "tool":
            message["tool_call_id"] = fitting(message["tool_call_id"])
    if len(wire) > 1 and wire[-1]["role"] == "user":
        wire.insert(-1, {"role": "assistant", "content": "(The results are in.)"})
    return wire
