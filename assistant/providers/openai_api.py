"""Any server that speaks OpenAI's protocol: chat completions, or Responses where that is needed."""

import re
from functools import partial
from urllib.parse import urlsplit

from assistant.core.messages import Json, ModelRequest, Reply
from assistant.providers import caching, chat_format, chat_reply, responses_format
from assistant.providers.connection import Connection
from assistant.providers.dialects import fields
from assistant.providers.endpoint import Emit, Endpoint
from assistant.providers.failures import Refusal

# OpenAI's models that take tools only through Responses: from 5.6 on, and the pro and codex ones.
_NEEDS_RESPONSES = re.compile(
    r"openai/(gpt-(5\.([6-9]|\d\d)|[6-9]|\d\d\b)|(gpt-\d|o\d).*-(pro|codex))"
)
_NO_SUCH_ROUTE = (404, 405, 501)


class Adapter:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        key = endpoint.api_key or "none"  # local servers want one and ignore it
        self.connection = Connection(endpoint, {"authorization": f"Bearer {key}"})
        self.at_openai = f".{urlsplit(endpoint.base_url or '').hostname}".endswith(
            ".api.openai.com"
        )
        self.chat = fields.Negotiator(fields.CHAT)
        self.responses = fields.Negotiator(fields.RESPONSES)
        self.uses_responses: dict[str, bool] = {}  # by model, once the server has corrected us
        self.lone_close: dict[str, str | None] = {}  # by model; see `reasoning.Splitter`

    async def close(self) -> None:
        await self.connection.close()

    async def embed(self, model: str, texts: list[str]) -> Json:
        body = {"model": model.partition("/")[2], "input": texts, "encoding_format": "float"}
        return await self.connection.post("/embeddings", model, body)

    async def stream(self, request: ModelRequest, emit: Emit) -> Reply:
        usual = self.at_openai or bool(_NEEDS_RESPONSES.match(request.model))
        responses = self.uses_responses.get(request.model, usual)
        try:
            return await self._send(request, emit, responses)
        except Refusal as refusal:
            if responses:  # a relay may offer the model through chat completions alone
                wrong_wire = refusal.status in _NO_SUCH_ROUTE and not self.at_openai
            else:
                wrong_wire = bool(re.search(r"(?i)/responses\b|responses api", refusal.words))
            if not wrong_wire:
                raise
        reply = await self._send(request, emit, not responses)
        self.uses_responses[request.model] = not responses
        return reply

    async def _send(self, request: ModelRequest, emit: Emit, responses: bool) -> Reply:
        if responses:
            body = responses_format.body(self.endpoint, request)
            post = partial(self._post_response, request, emit)
            return await self.responses.send(request.model, body, post)
        body = chat_format.body(self.endpoint, request)
        return await self.chat.send(request.model, body, partial(self._post_chat, request, emit))

    async def _post_response(self, request: ModelRequest, emit: Emit, body: Json) -> Reply:
        draft = responses_format.ResponsesDraft(self.endpoint, request, emit)
        await self.connection.stream("/responses", request.model, body, draft)
        return draft.reply()

    async def _post_chat(self, request: ModelRequest, emit: Emit, body: Json) -> Reply:
        draft = chat_reply.ChatDraft(
            self.endpoint, request, emit, self.lone_close.get(request.model)
        )
        at_xai = self.endpoint.provider == "xai"
        headers = {"x-grok-conv-id": caching.key(request)} if at_xai else None
        await self.connection.stream("/chat/completions", request.model, body, draft, headers)
        reply = draft.reply()
        self.lone_close[request.model] = draft.text.lone_close
        return reply
