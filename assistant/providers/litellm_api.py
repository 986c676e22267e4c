"""Every other provider, through litellm, which answers in OpenAI's format."""

import os
from functools import partial
from typing import Any

import httpx2
import openai

from assistant import network
from assistant.core.errors import ConfigError
from assistant.core.messages import Json, ModelRequest, Reply
from assistant.providers import catalog, chat_format, chat_reply, failures
from assistant.providers.connection import MALFORMED
from assistant.providers.dialects import fields
from assistant.providers.endpoint import Emit, Endpoint

# Without these it fetches its tables from GitHub.
for table in (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
):
    os.environ[f"LITELLM_LOCAL_{table}"] = "True"
os.environ["LITELLM_MODE"] = "PRODUCTION"  # or it loads any .env that it finds

import litellm  # noqa: E402
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler  # noqa: E402


def _client(_: object, timeout: Any = None, event_hooks: Any = None, **ignored: object) -> Any:
    return network.httpx_client(timeout=timeout, event_hooks=event_hooks, follow_redirects=True)


# litellm has a setting for the providers that it reaches with OpenAI's SDK, and none for the rest.
litellm.aclient_session = _client(None)
AsyncHTTPHandler.create_client = _client  # type: ignore[assignment,method-assign]

# Claude caches only up to a mark. The system prompt has one too, so a new session starts warm.
_CACHE_MARKS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]


def _with_types(tool: Json) -> Json:
    """For Vertex, litellm turns a parameter that may be anything into an object. Text is safer."""
    schema = tool["function"]["parameters"]
    properties = {
        name: {"type": "string"} if part == {} else part
        for name, part in schema.get("properties", {}).items()
    }
    return tool | {
        "function": tool["function"] | {"parameters": schema | {"properties": properties}}
    }


class Adapter:
    def __init__(self, endpoint: Endpoint) -> None:
        library: Any = litellm
        library.suppress_debug_info = True
        library.disable_hf_tokenizer_download = True
        if endpoint.provider not in library.provider_list:
            raise ConfigError(
                f"There is no provider called {endpoint.provider}. Check the model's name, or "
                f"give providers.{endpoint.provider}.base_url in config.yaml."
            )
        self.endpoint = endpoint
        self.negotiator = fields.Negotiator(fields.CHAT)

    async def close(self) -> None:
        """litellm keeps its own connections."""

    async def stream(self, request: ModelRequest, emit: Emit) -> Reply:
        body: Json = chat_format.body(self.endpoint, request) | {"model": request.model}
        if self.endpoint.provider.startswith("vertex_ai") and "tools" in body:
            body["tools"] = [_with_types(tool) for tool in body["tools"]]
        if "claude" in request.model.lower() and "cache_control" not in body:
            about = catalog.describe(request.model)
            if about.get("supports_prompt_caching") or not about:
                body["cache_control_injection_points"] = _CACHE_MARKS
            if about.get("supports_adaptive_thinking"):
                body["thinking"] = {"type": "adaptive", "display": "summarized"}
        return await self.negotiator.send(request.model, body, partial(self._post, request, emit))

    async def _post(self, request: ModelRequest, emit: Emit, body: Json) -> Reply:
        endpoint = self.endpoint
        draft = chat_reply.ChatDraft(endpoint, request, emit)
        try:
            stream = await litellm.acompletion(
                **body | {"stream": True},  # only a stream is read here
                **dict(endpoint.arguments),
                api_key=endpoint.api_key,
                api_base=endpoint.base_url,
                extra_headers=dict(endpoint.headers) or None,
                timeout=endpoint.idle_timeout,
                max_retries=0,
                drop_params=True,
            )
            async for chunk in stream:
                draft.add(chunk.model_dump())
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise failures.unreachable(endpoint, error) from None
        except openai.APIError as error:
            status = getattr(error, "status_code", 200)
            headers = getattr(getattr(error, "response", None), "headers", {})
            said = error.body or error.message
            raise failures.refusal(endpoint, request.model, status, said, headers) from None
        except MALFORMED:
            raise failures.cut_short(endpoint) from None
        # litellm makes up a finish reason when a stream ends early. It notes a real one in either
        # of these; Gemini's is always in the second.
        if not (stream.received_finish_reason or stream.received_any_finish_reason):
            raise failures.cut_short(endpoint)
        return draft.reply()
