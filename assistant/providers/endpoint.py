"""From a model's name and the settings to where and how it is called."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol
from urllib.parse import urlsplit

from msgspec import Struct

from assistant.config.hosts import THIS_MACHINE
from assistant.config.models import ModelName, Provider
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError
from assistant.core.events import TextDelta, ThinkingDelta
from assistant.core.messages import ModelRequest, Reply

Emit = Callable[[TextDelta | ThinkingDelta], None]

_ROUTES = {
    "anthropic": "/v1(/messages)?",
    "openai": "/(chat/completions|responses)",
    "gemini": "/models",
}


# Variables that a provider's own tools read, and the header that each one sets.
_OPENAI_HEADERS = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}
# litellm reads these from the environment, but knows nothing of `.env`. Each has an argument.
_LITELLM_ARGUMENTS = {
    "bedrock": {
        "AWS_ACCESS_KEY_ID": "aws_access_key_id",
        "AWS_SECRET_ACCESS_KEY": "aws_secret_access_key",
        "AWS_SESSION_TOKEN": "aws_session_token",
        "AWS_PROFILE": "aws_profile_name",
        "AWS_REGION": "aws_region_name",
        "AWS_REGION_NAME": "aws_region_name",
    },
    "vertex_ai": {
        "VERTEXAI_PROJECT": "vertex_project",
        "VERTEXAI_LOCATION": "vertex_location",
        "GOOGLE_APPLICATION_CREDENTIALS": "vertex_credentials",
    },
    "azure": {"AZURE_API_VERSION": "api_version"},
}
_OTHER_KEY_VARIABLE = {"gemini": "GOOGLE_API_KEY", "bedrock": "AWS_BEARER_TOKEN_BEDROCK"}


class Known(Struct):
    """A provider that works with nothing but its usual variable."""

    protocol: str
    base_url: str | None
    model: str = ""
    cheap_model: str = ""
    needs_key: bool = True


KNOWN = {
    "anthropic": Known(
        "anthropic", "https://api.anthropic.com", "claude-sonnet-5-6", "claude-haiku-5-5"
    ),
    "openai": Known("openai", "https://api.openai.com/v1", "gpt-6-sol", "gpt-6-luna"),
    "openrouter": Known(
        "openai",
        "https://openrouter.ai/api/v1",
        "anthropic/claude-sonnet-5.6",
        "anthropic/claude-haiku-5.5",
    ),
    "gemini": Known(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        "gemini-3.8-flash",
        "gemini-3.5-flash-lite",
    ),
    "ollama": Known("openai", "http://127.0.0.1:11434/v1", needs_key=False),
}
# Not offered at set-up, but called without litellm, which is slow to load.
DIRECT = {
    "deepseek": Known("openai", "https://api.deepseek.com/v1"),
    "groq": Known("openai", "https://api.groq.com/openai/v1"),
    "mistral": Known("openai", "https://api.mistral.ai/v1"),
    "xai": Known("openai", "https://api.x.ai/v1"),
}


class Endpoint(Struct, frozen=True):
    provider: str
    protocol: str
    base_url: str | None
    api_key: str | None
    effort: str | None = None
    max_output: int | None = None
    idle_timeout: float = 120
    headers: tuple[tuple[str, str], ...] = ()
    arguments: tuple[tuple[str, str], ...] = ()  # for litellm

    @property
    def hosted_api(self) -> bool:
        """Whether a paid service answers, even if through a relay on this machine."""
        return self.provider in KNOWN and KNOWN[self.provider].needs_key

    @property
    def local(self) -> bool:
        return urlsplit(self.base_url or "").hostname in THIS_MACHINE


class Adapter(Protocol):
    async def stream(self, request: ModelRequest, emit: Emit) -> Reply:
        """One attempt. Returns a whole reply or raises ModelError."""

    async def close(self) -> None: ...


def key_variable(provider: str) -> str:
    return f"{provider.upper().replace('-', '_')}_API_KEY"


def default_model(settings: Settings) -> str | None:
    if settings.config.model:
        return settings.config.model
    for name, known in KNOWN.items():
        own = settings.config.providers.get(name, Provider())
        if known.model and (own.api_key or settings.env.get(key_variable(name))):
            return f"{name}/{known.model}"
    return None


def background_model(settings: Settings, model: str) -> str:
    provider = model.partition("/")[0]
    cheap = KNOWN[provider].cheap_model if provider in KNOWN else ""
    # A server that only borrows a provider's protocol will not have its cheap model.
    own_server = cheap and endpoint_for(settings, model).base_url == KNOWN[provider].base_url
    return settings.config.background_model or (f"{provider}/{cheap}" if own_server else model)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _address_in(env: dict[str, str], name: str) -> str | None:
    """From NAME_BASE_URL, or from NAME_API_BASE where that is the usual variable."""
    if url := env.get(f"{name.upper()}_BASE_URL"):
        return url
    url = env.get(f"{name.upper()}_API_BASE") if name in ("gemini", "azure", *DIRECT) else None
    if url and name == "mistral" and not url.rstrip("/").endswith("/v1"):
        return f"{url.rstrip('/')}/v1"
    return url


def _renamed(env: dict[str, str], names: dict[str, str]) -> dict[str, str]:
    return {new: env[variable] for variable, new in names.items() if env.get(variable)}


@lru_cache(maxsize=16)
def endpoint_for(settings: Settings, model: str) -> Endpoint:
    """Each step asks several times. An edit makes new `Settings`, and so a new answer."""
    try:
        name = ModelName.parse(model).partition("/")[0]
    except ValueError as error:
        raise ConfigError(f"Model: {error}.") from None
    own = settings.config.providers.get(name, Provider())
    other = Known("openai" if own.base_url else "litellm", None, needs_key=False)
    known = KNOWN.get(name) or DIRECT.get(name) or other
    url = own.base_url or _address_in(settings.env, name) or known.base_url
    if not url and own.protocol in KNOWN:  # such as a second account with the protocol's maker
        url = _address_in(settings.env, own.protocol) or KNOWN[own.protocol].base_url
    key = own.api_key or settings.env.get(key_variable(name))
    if not key and name in _OTHER_KEY_VARIABLE:
        key = settings.env.get(_OTHER_KEY_VARIABLE[name])
    headers = _renamed(settings.env, _OPENAI_HEADERS) if name == "openai" else {}
    headers |= {header.lower(): value for header, value in own.headers.items()}
    if known.needs_key and not key and url == known.base_url:
        raise ConfigError(
            f"There is no key for {name}. Add `{key_variable(name)}=...` to {settings.home.env}."
        )
    if url and not _is_address(url):
        example = "such as http://127.0.0.1:8080/v1"
        raise ConfigError(f"The base_url of {name} must be a web address, {example}, not {url}")
    if not all(text.isascii() and text.isprintable() for h in headers.items() for text in h):
        raise ConfigError(f"The headers of {name} may hold only plain ASCII characters.")
    if key and not (key.isascii() and key.isprintable()):
        raise ConfigError(f"The key for {name} holds characters that no key has. Copy it again.")
    protocol = own.protocol or known.protocol
    if name == "gemini" and not own.protocol and re.search(r"/openai(/|$)", url or ""):
        protocol = "openai"  # Google's address for chat completions
    if url == known.base_url and (name, protocol) == ("gemini", "openai"):
        url = f"{url}/openai"
    elif url == known.base_url and protocol == "litellm" and name in ("gemini", *DIRECT):
        url = None  # it knows the address, and may prefer another version
    if url and protocol in _ROUTES:  # people paste the whole address, and we add its end
        url = re.sub(rf"{_ROUTES[protocol]}/?$", "", url)
    local = Endpoint(name, protocol, url, key).local  # may take minutes to read a long prompt
    idle = float(own.idle_timeout or (600 if local else 120))
    in_file = {key: settings.env[key] for key in settings.dotenv}
    arguments = _renamed(in_file, _LITELLM_ARGUMENTS.get(name, {}))
    return Endpoint(
        name,
        protocol,
        url,
        key,
        own.effort,
        own.max_output,
        idle,
        tuple(headers.items()),
        tuple(arguments.items()),
    )
