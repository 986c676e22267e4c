"""The window that a server on this machine has really loaded. Some cut longer prompts silently."""

import time
from contextlib import suppress
from typing import Any

from assistant import network
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError
from assistant.providers.endpoint import Endpoint, endpoint_for

RECHECK_SECONDS = 300
LOAD_LARGER = (
    "Load the model with a larger window (Ollama: OLLAMA_CONTEXT_LENGTH=32768; llama.cpp: -c 32768)"
)
_measured: dict[tuple[str | None, str], tuple[float, int | None]] = {}


def own_server(settings: Settings, model: str) -> Endpoint | None:
    """The endpoint, if the model itself runs on this machine."""
    try:
        endpoint = endpoint_for(settings, model)
    except ConfigError:
        return None
    return endpoint if not endpoint.hosted_api and endpoint.local else None


def window(endpoint: Endpoint, model: str) -> int | None:
    return _measured.get((endpoint.base_url, model), (0, None))[1]


async def measure(endpoint: Endpoint, model: str, again: bool = False) -> None:
    """Ask in the manner of Ollama, llama.cpp, LM Studio and vLLM, until one answers."""
    key = endpoint.base_url, model
    if not again and key in _measured and time.monotonic() < _measured[key][0]:
        return
    import httpx2

    root = (endpoint.base_url or "").rstrip("/").removesuffix("/v1")
    headers = {"Authorization": f"Bearer {endpoint.api_key or 'none'}", **dict(endpoint.headers)}
    size = None
    async with network.client(base_url=root, headers=headers, timeout=2) as client:
        for ask in (_ollama, _llama_cpp, _lm_studio, _vllm):
            with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
                if size := int(await ask(client, model.partition("/")[2])):
                    break
    _measured[key] = time.monotonic() + RECHECK_SECONDS, size or window(endpoint, model)


async def _ollama(client: Any, name: str) -> Any:
    async def running() -> list[Any]:
        models = (await client.get("/api/ps")).json()["models"]
        return [model for model in models if model["name"] in (name, f"{name}:latest")]

    if not (found := await running()):  # a request with no prompt only loads the model
        await client.post("/api/generate", json={"model": name}, timeout=300)
        found = await running()
    return found[0]["context_length"]


async def _llama_cpp(client: Any, name: str) -> Any:
    return (await client.get("/props")).json()["default_generation_settings"]["n_ctx"]


async def _lm_studio(client: Any, name: str) -> Any:
    models = (await client.get("/api/v0/models")).json()["data"]
    return {model["id"]: model for model in models}[name]["loaded_context_length"]


async def _vllm(client: Any, name: str) -> Any:
    models = (await client.get("/v1/models")).json()["data"]
    return {model["id"]: model for model in models}[name]["max_model_len"]
