"""Choosing a model."""

import re
from copy import copy

import httpx2
from msgspec.structs import replace

from assistant import network
from assistant.config.edit import set_config, set_secret
from assistant.config.models import Provider
from assistant.config.schema import Zone
from assistant.config.settings import Settings
from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json, Message, ModelRequest, Text
from assistant.providers.endpoint import KNOWN, Endpoint, Known, endpoint_for, key_variable
from assistant.runtime.runtime import Runtime

OFFERED = KNOWN | {"local": Known("openai", "http://127.0.0.1:8080/v1", needs_key=False)}
KEYS_AT = {
    "anthropic": "https://console.anthropic.com/settings/keys",
    "openai": "https://platform.openai.com/api-keys",
    "openrouter": "https://openrouter.ai/keys",
    "gemini": "https://aistudio.google.com/apikey",
}
_EDIT_A_FILE = re.compile(r"\. (Check|Add) .*(config\.yaml|\.env)\.$")  # no advice for a form


def choices(runtime: Runtime) -> Json:
    """The `providers`, each with what its form starts with, and the `timezone`."""
    providers = [_choice(runtime.settings, name) for name in OFFERED]
    return {"providers": providers, "timezone": str(runtime.settings.zone)}


def _choice(settings: Settings, name: str) -> Json:
    known, own = OFFERED[name], settings.config.providers.get(name, Provider())
    about = "with an API key" if known.needs_key else "on this machine"
    return {
        "name": name,
        "about": "llama.cpp, LM Studio, vLLM and the like" if name == "local" else about,
        "hosted": known.needs_key,
        "has_key": bool(own.api_key or settings.env.get(key_variable(name))),
        "keys_at": KEYS_AT.get(name),
        "model": known.model,
        "base_url": own.base_url or ("" if known.needs_key else known.base_url),
    }


async def save(
    runtime: Runtime,
    provider: str,
    model: str = "",
    api_key: str = "",
    base_url: str = "",
    timezone: str = "",
) -> str:
    """Check that the model answers, and only then save it. Gives its full name.

    What is left empty stays as config.yaml has it.
    """
    try:
        zone = timezone and str(Zone.parse(timezone))
    except ValueError as error:
        raise UsageError(f"Time zone: {error}.") from None
    old = runtime.config.providers.get(provider, Provider())
    new = replace(old, api_key=api_key or old.api_key, base_url=base_url or old.base_url)
    trial = copy(runtime.settings)
    trial.config = replace(trial.config, providers={provider: new})
    try:
        endpoint = endpoint_for(trial, f"{provider}/any")
        name = f"{provider}/{model or await _first_model(endpoint)}"
        await greet(runtime, trial, name)
    except YabbyError as error:
        raise UsageError(_EDIT_A_FILE.sub(".", str(error))) from None
    if api_key:
        reference = set_secret(runtime.home, key_variable(provider), api_key)
        set_config(runtime.home, ["providers", provider, "api_key"], reference)
    if new.base_url != old.base_url:
        set_config(runtime.home, ["providers", provider, "base_url"], base_url)
    if zone:
        set_config(runtime.home, "timezone", zone)
    set_config(runtime.home, "model", name)
    return name


async def greet(runtime: Runtime, settings: Settings, model: str) -> None:
    """The smallest call that shows that a model answers. Raises YabbyError if it does not."""
    hello = ModelRequest(model, "", [Message("user", [Text("Say OK.")])], max_tokens=16)
    await runtime.models.call(settings, hello, lambda event: None)


async def _first_model(endpoint: Endpoint) -> str:
    if endpoint.hosted_api or not (url := endpoint.base_url):
        raise UsageError("Give the model's name.")
    key = {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
    try:
        async with network.client(timeout=10, headers=key | dict(endpoint.headers)) as client:
            listing = await client.get(f"{url.rstrip('/')}/models")
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise UsageError(f"Nothing answers at {url}. Is the server running?") from None
    if listing.status_code in (401, 403):
        raise UsageError(f"{url} wants a valid API key.")
    try:
        return str(listing.json()["data"][0]["id"])
    except (ValueError, LookupError, TypeError):
        raise UsageError(
            f"{url} lists no model. Load one, or give its name. Most addresses end in /v1."
        ) from None
