"""Prices and sizes of models, read from litellm's table without importing litellm."""

from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from assistant.core.messages import Json, Usage

USUAL_OUTPUT = 32_000  # tokens in one reply, where a limit must be sent
# The prices of writing for Anthropic's and OpenAI's longer cache lifetimes.
HOUR_WRITE = "cache_creation_input_token_cost_above_1hr"
HALF_DAY_WRITE = "cache_creation_input_token_cost_above_12hr"
_LONG_WRITES = (HOUR_WRITE, HALF_DAY_WRITE)
_RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}


@cache
def describe(model: str) -> Json:
    """The table's entry for `provider/model`; empty if it has none."""
    spec = find_spec("litellm")
    assert spec and spec.origin
    file = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    table = msgspec.json.decode(file.read_bytes(), type=dict[str, msgspec.Raw])
    entry = next((table[name] for name in _names(model) if name in table), None)
    return msgspec.json.decode(entry, type=Json) if entry else {}


def _names(model: str) -> list[str]:
    """The table lists few of OpenRouter's models, but has most under their makers' own names."""
    provider, _, name = model.partition("/")
    if provider != "openrouter":
        return [model, name]
    maker, _, short = name.partition("/")
    at_maker = {
        "anthropic": short.replace(".", "-"),
        "openai": short,
        "google": f"gemini/{short}",
        "x-ai": f"xai/{short}",
    }
    return [model, name, at_maker.get(maker, name)]


def output_limit(model: str, unknown: int) -> int:
    return min(describe(model).get("max_output_tokens") or unknown, USUAL_OUTPUT)


def rates(**per_million: float | None) -> Json:
    """An entry like the table's, from prices by kind of token."""
    return {_RATES[kind]: usd / 1e6 for kind, usd in per_million.items() if usd is not None}


def with_long_writes(entry: Json, model: str) -> Json:
    """The owner's prices name none. They get the table's multiple of the input price."""
    listed, input = describe(model), _RATES["input"]
    keys = (key for key in _LONG_WRITES if key in listed)
    return {key: listed[key] / listed[input] * entry[input] for key in keys} | entry


def is_priced(entry: Json) -> bool:
    return entry.get(_RATES["input"]) is not None


def price(entry: Json, usage: Usage) -> float:
    """US dollars, at today's prices."""
    changes = entry.get("scheduled_pricing") or []
    for change in sorted(changes, key=lambda change: change["effective_at"]):
        if datetime.fromisoformat(change["effective_at"]) <= datetime.now(UTC):
            entry = entry | change
    # Some models charge more for the whole call once the prompt passes a size.
    tiers = [f"_above_{k}k_tokens" for k in (272, 256, 200, 128, 100) if usage.prompt > k * 1000]

    def rate(key: str) -> float:
        for tier in [*tiers, ""]:
            if entry.get(key + tier) is not None:
                return float(entry[key + tier])
        return float(entry[_RATES["input"]])

    total = sum(getattr(usage, kind) * rate(key) for kind, key in _RATES.items())
    if long := next((key for key in _LONG_WRITES if key in entry), None):
        total += usage.long_cache_write * (rate(long) - rate(_RATES["cache_write"]))
    return float(total)
