"""Choosing a model, a time zone and the first folders."""

import re
from copy import copy
from functools import partial
from pathlib import Path

import httpx2
import platformdirs
from msgspec.structs import replace

from assistant import network
from assistant.config.edit import extend_config, set_config, set_secret
from assistant.config.models import Provider
from assistant.config.schema import Zone
from assistant.config.settings import Settings
from assistant.config.zones import name_of
from assistant.core.errors import ConfigError, ModelError, UsageError, YabbyError
from assistant.permissions.folders import home, spelt, to_share
from assistant.providers.endpoint import KNOWN, Endpoint, Known, endpoint_for, key_variable
from assistant.providers.trial import try_model
from assistant.rpc.setup import ProviderChoice, SavedModel, SetupApi, SetupChoices
from assistant.runtime.runtime import Runtime

OFFERED = KNOWN | {"local": Known("openai", "http://127.0.0.1:8080/v1", needs_key=False)}
KEYS_AT = {
    "anthropic": "https://console.anthropic.com/settings/keys",
    "openai": "https://platform.openai.com/api-keys",
    "openrouter": "https://openrouter.ai/keys",
    "gemini": "https://aistudio.google.com/apikey",
}
WORKSPACE_HEADER = "anthropic-workspace-id"
_EDIT_A_FILE = re.compile(r"\. (Check|Add) .*(config\.yaml|\.env)\.$")  # no advice for a form


class SetupMethods(SetupApi):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def choices(self) -> SetupChoices:
        settings = self.runtime.settings
        providers = [_choice(settings, name) for name in OFFERED]
        return SetupChoices(
            providers=providers, timezone=_likely_zone(settings), folders=_usual_folders(settings)
        )

    async def save(
        self,
        provider: str,
        model: str = "",
        api_key: str = "",
        base_url: str = "",
        timezone: str = "",
        workspace_id: str = "",
    ) -> SavedModel:
        zone = _zone(timezone)
        old = self.runtime.config.providers.get(provider, Provider())
        new = replace(old, api_key=api_key or old.api_key, base_url=base_url or old.base_url)
        if workspace_id:
            new.headers = old.headers | {WORKSPACE_HEADER: workspace_id}
        trial = copy(self.runtime.settings)
        trial.config = replace(trial.config, providers={provider: new})
        try:
            endpoint = endpoint_for(trial, f"{provider}/any")
            name = f"{provider}/{model or await _first_model(endpoint)}"
            count = partial(self.runtime.ledger.count, "(set-up)", None, name, "check")
            findings = await try_model(self.runtime.models, trial, name, count)
        except YabbyError as error:
            if isinstance(error, ModelError) and error.kind == "workspace_id" and not workspace_id:
                return SavedModel(model=None, warnings=[])
            raise UsageError(_EDIT_A_FILE.sub(".", str(error))) from None
        if api_key:
            reference = set_secret(self.runtime.home, key_variable(provider), api_key)
            set_config(self.runtime.home, ["providers", provider, "api_key"], reference)
        if new.base_url != old.base_url:
            set_config(self.runtime.home, ["providers", provider, "base_url"], base_url)
        if workspace_id:
            set_config(
                self.runtime.home,
                ["providers", provider, "headers", WORKSPACE_HEADER],
                workspace_id,
            )
        if zone:
            set_config(self.runtime.home, "timezone", zone)
        set_config(self.runtime.home, "model", name)
        warnings = [text for text in (findings.no_call, findings.small_window) if text]
        return SavedModel(model=name, warnings=warnings)

    async def save_zone(self, timezone: str) -> None:
        if zone := _zone(timezone):
            set_config(self.runtime.home, "timezone", zone)

    async def share(self, folders: list[str], writable: bool) -> None:
        key = "writable" if writable else "directories"
        extend_config(self.runtime.home, f"permissions.{key}", folders)
        self.runtime.changed("config")


def _usual_folders(settings: Settings) -> list[str]:
    config = settings.config
    if config.model or config.permissions.directories or config.permissions.writable:
        return []
    # By the names that the desktop's language gives them.
    usual: list[Path] = [
        platformdirs.user_documents_path(),
        platformdirs.user_downloads_path(),
        platformdirs.user_desktop_path(),
        home() / "Notes",
    ]
    return [
        spelt(path) for path in dict.fromkeys(usual) if path.is_dir() and to_share(path.resolve())
    ]


def _choice(settings: Settings, name: str) -> ProviderChoice:
    known = OFFERED[name]
    own = settings.config.providers.get(name, Provider())
    usual_url = None if known.needs_key else known.base_url
    about = "with an API key" if known.needs_key else "on this machine"
    return {
        "name": name,
        "about": "llama.cpp, LM Studio, vLLM and the like" if name == "local" else about,
        "hosted": known.needs_key,
        "has_key": bool(own.api_key or settings.env.get(key_variable(name))),
        "keys_at": KEYS_AT.get(name),
        "model": known.model,
        "base_url": own.base_url or usual_url or "",
    }


def _likely_zone(settings: Settings) -> str:
    try:
        return name_of(settings.zone) or ""
    except ConfigError:  # the answer to the form is the cure
        return ""


def _zone(text: str) -> str:
    try:
        return text and str(Zone.parse(text))
    except ValueError as error:
        raise UsageError(f"Time zone: {error}{'' if str(error).endswith('?') else '.'}") from None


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
