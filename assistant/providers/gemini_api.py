"""Google's Gemini API, on its own wire."""

import base64
import io
from functools import partial
from urllib.parse import quote

from assistant.core.errors import ModelError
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
from assistant.providers import catalog, failures
from assistant.providers.connection import Connection
from assistant.providers.dialects import endings, fields, schemas
from assistant.providers.endpoint import Emit, Endpoint
from assistant.providers.repair import count, make_call

# Gemini 2.5 takes a budget of tokens where later models take a level. High is the most for both.
_BUDGETS = {"low": 1024, "medium": 8192, "high": 24_576}


class Adapter:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.connection = Connection(endpoint, {"x-goog-api-key": endpoint.api_key or "none"})
        self.negotiator = fields.Negotiator(fields.GEMINI)

    async def close(self) -> None:
        await self.connection.close()

    async def stream(self, request: ModelRequest, emit: Emit) -> Reply:
        post = partial(self._post, request, emit)
        return await self.negotiator.send(request.model, self._body(request), post)

    async def _post(self, request: ModelRequest, emit: Emit, body: Json) -> Reply:
        name = quote(request.model.partition("/")[2].removeprefix("models/"))
        draft = _Draft(self.endpoint, request, emit)
        path = f"/models/{name}:streamGenerateContent?alt=sse"
        await self.connection.stream(path, request.model, body, draft)
        return draft.reply()

    def _body(self, request: ModelRequest) -> Json:
        config: Json = {}
        about = catalog.describe(request.model)
        if about.get("supports_reasoning") or not about:
            config["thinkingConfig"] = {"includeThoughts": True} | self._effort(request.model)
        if most := request.max_tokens or self.endpoint.max_output:
            config["maxOutputTokens"] = most
        schema = schemas.for_answer(request.output_schema)
        # Before Gemini 3, a model takes either tools or a schema.
        if schema and not (request.tools and "gemini-2" in request.model):
            config |= {"responseMimeType": "application/json", "responseJsonSchema": schema}
        body: Json = {"generationConfig": config}
        if request.tools:
            declarations = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parametersJsonSchema": schemas.portable(tool.schema),
                }
                for tool in request.tools
            ]
            body["tools"] = [{"functionDeclarations": declarations}]
        if request.system.strip():
            body["systemInstruction"] = {"parts": [{"text": request.system}]}
        return body | {"contents": _contents(request)}

    def _effort(self, model: str) -> Json:
        if not self.endpoint.effort:
            return {}
        level = self.endpoint.effort if self.endpoint.effort in _BUDGETS else "high"
        if "gemini-2" in model:
            return {"thinkingBudget": _BUDGETS[level]}
        return {"thinkingLevel": level}


def _contents(request: ModelRequest) -> list[Json]:
    contents: list[Json] = []
    key = f"gemini:{request.model}"
    previous = Message("user", [])
    for message in request.messages:
        if key not in message.wire:
            user = message.role == "user"
            wire = _user(message, previous) if user else [_model(message, request.model)]
            message.wire[key] = [content for content in wire if content["parts"]]
        contents += message.wire[key]
        previous = message
    return contents


def _user(message: Message, previous: Message) -> list[Json]:
    """Results go in a turn of their own, in the order of their calls. The rest follows it."""
    results = {block.call_id: block for block in message.blocks if isinstance(block, ToolResult)}
    calls = Reply(previous.blocks).calls
    answers = [_answer(call, results[call.id]) for call in calls if call.id in results]
    parts = [_picture(image) for result in results.values() for image in result.images]
    for block in message.blocks:
        if isinstance(block, Image):
            parts.append(_picture(block))
        elif isinstance(block, Text) and block.text:
            parts.append({"text": block.text})
    return [{"role": "user", "parts": answers}, {"role": "user", "parts": parts}]


def _answer(call: ToolCall, result: ToolResult) -> Json:
    response = {"error" if result.is_error else "output": result.text}
    return {"functionResponse": {"id": call.id, "name": call.name, "response": response}}


def _picture(image: Image) -> Json:
    if image.media_type == "image/gif":  # which the other providers take, and Gemini does not
        import PIL.Image

        png = io.BytesIO()
        PIL.Image.open(io.BytesIO(base64.b64decode(image.data))).save(png, "png")
        image = Image("image/png", base64.b64encode(png.getvalue()).decode())
    return {"inlineData": {"mimeType": image.media_type, "data": image.data}}


def _model(message: Message, model: str) -> Json:
    """Each signature goes back on the part that it came with."""
    replay = message.replay(model, "gemini")
    parts: list[Json] = [{"text": message.text}] if message.text else []
    if parts and replay.get("signature"):
        parts[0]["thoughtSignature"] = replay["signature"]
    signatures = dict(enumerate(replay.get("on_calls", [])))
    signatures[0] = signatures.get(0) or fields.NO_SIGNATURE  # the first call must have one
    for index, call in enumerate(Reply(message.blocks).calls):
        parts.append({"functionCall": {"id": call.id, "name": call.name, "args": call.input}})
        if signatures.get(index):
            parts[-1]["thoughtSignature"] = signatures[index]
    return {"role": "model", "parts": parts}


class _Draft:
    """A reply as its chunks arrive."""

    def __init__(self, endpoint: Endpoint, request: ModelRequest, emit: Emit) -> None:
        self.endpoint = endpoint
        self.request = request
        self.emit = emit
        self.closed = False  # this wire has no last event
        self.text: list[str] = []
        self.thought: list[str] = []
        self.calls: list[ToolCall] = []
        self.signature = ""  # of the text
        self.on_calls: list[str] = []  # each call's signature
        self.counts: Json = {}
        self.finish: str | None = None

    def add(self, chunk: Json) -> None:
        self.counts |= chunk.get("usageMetadata") or {}
        reason = (chunk.get("promptFeedback") or {}).get("blockReason")
        if reason and "UNSPECIFIED" not in reason:
            text = f"{self.endpoint.provider}'s content filter refused the prompt ({reason})."
            raise ModelError(text, "filtered")
        for candidate in (chunk.get("candidates") or [])[:1]:
            if "UNSPECIFIED" not in (finish := candidate.get("finishReason") or "UNSPECIFIED"):
                self.finish = finish
            for part in (candidate.get("content") or {}).get("parts") or []:
                self._take(part)

    def _take(self, part: Json) -> None:
        signature = part.get("thoughtSignature", "")
        if (call := part.get("functionCall")) is not None:
            made = make_call(call.get("id"), call.get("name"), call.get("args"), self.request)
            self.calls.append(made)
            self.on_calls.append(signature)
            return
        self.signature = signature or self.signature
        if (text := part.get("text")) and part.get("thought"):
            self.thought.append(text)
            self.emit(ThinkingDelta(text))
        elif text:
            self.text.append(text)
            self.emit(TextDelta(text))

    def reply(self) -> Reply:
        if not self.finish:
            raise failures.cut_short(self.endpoint)
        cached = count(self.counts, "cachedContentTokenCount")
        fresh = max(0, count(self.counts, "promptTokenCount") - cached)
        output = count(self.counts, "candidatesTokenCount") + count(
            self.counts, "thoughtsTokenCount"
        )
        usage = Usage(fresh, output, cached)
        if endings.is_failure(self.finish):
            raise failures.Spoiled(self.endpoint, self.finish, usage)
        replay = {}
        if self.signature or any(self.on_calls):
            replay = {"type": "gemini", "signature": self.signature, "on_calls": self.on_calls}
        thought = "".join(self.thought)
        blocks: list[Block] = [Thinking(thought, replay)] if thought or replay else []
        blocks += [Text("".join(self.text)), *self.calls]
        return Reply(blocks, self.request.model, usage, endings.stop(self.finish))
