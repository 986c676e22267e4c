"""Every other provider, through litellm, which answers in OpenAI's format."""

import os
from collections.abc import AsyncIterator
from typing import Any

from assistant import network
from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.providers import failures, openai_api
from assistant.providers.endpoint import Endpoint

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or importing it goes online
os.environ["LITELLM_MODE"] = "PRODUCTION"  # or it loads any .env that it finds

import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler


def _client(_: object, timeout: Any = None, event_hooks: Any = None, **ignored: object) -> Any:
    return network.httpx_client(timeout=timeout, event_hooks=event_hooks, follow_redirects=True)


# litellm has a setting for the providers that it reaches with OpenAI's SDK, and none for the rest.
litellm.aclient_session = _client(None)
AsyncHTTPHandler.create_client = _client  # type: ignore[assignment,method-assign]


class Adapter(openai_api.Adapter):
    def __init__(self, endpoint: Endpoint) -> None:
        library: Any = litellm
        library.suppress_debug_info = True
        if endpoint.provider not in library.provider_list:
            raise ConfigError(
                f"There is no provider called {endpoint.provider}. Check the model's name, or "
                f"give providers.{endpoint.provider}.base_url in config.yaml."
            )
        self.endpoint = endpoint

    async def close(self) -> None:
        """litellm keeps its own connections."""

    async def chunks(self, body: Json) -> AsyncIterator[Json]:
        endpoint = self.endpoint
        stream = await litellm.acompletion(
            **body | {"model": f"{endpoint.provider}/{body['model']}"},
            api_key=endpoint.api_key,
            api_base=endpoint.base_url,
            extra_headers=dict(endpoint.headers) or None,
            timeout=endpoint.idle_timeout,
            max_retries=0,
            drop_params=True,
        )
        async for chunk in stream:
            yield chunk.model_dump()
        if not stream.received_finish_reason:  # litellm makes one up when a stream ends early
            raise failures.cut_short(endpoint)
