"""What a request says to a provider's prompt cache: how long to keep it, and under which key."""

from hashlib import sha256
from typing import NamedTuple

from assistant.core.messages import Json, ModelRequest, encode
from assistant.providers import catalog


class Lifetimes(NamedTuple):
    """Seconds from an entry's last use. Writing for the long one costs more."""

    usual: int
    long: int


CLAUDE = Lifetimes(5 * 60, 3600)
GPT = Lifetimes(30 * 60, 12 * 3600)


def lifetimes(model: str) -> Lifetimes | None:
    """None if there is no choice, or no known price for the long one."""
    if model.startswith(("anthropic/", "openrouter/anthropic/")):
        return CLAUDE if catalog.HOUR_WRITE in catalog.describe(model) else None
    if model.startswith("openai/"):
        return GPT if catalog.HALF_DAY_WRITE in catalog.describe(model) else None
    return None


def system_mark(request: ModelRequest) -> Json:
    """Claude's `cache_control` for the system prompt, so that a new session starts warm."""
    return _mark(long=request.cache_longer is not None)  # a long mark may not follow a short one


def last_mark(request: ModelRequest) -> Json:
    """Claude's top-level `cache_control`, which the API moves to the end of each request."""
    return _mark(long=request.cache_longer == "all")


def _mark(long: bool) -> Json:
    return {"type": "ephemeral", "ttl": "1h"} if long else {"type": "ephemeral"}


def key(request: ModelRequest) -> str:
    """Requests with one system prompt are sent to the machine that has it cached."""
    return sha256(encode(request.system)).hexdigest()[:32]
