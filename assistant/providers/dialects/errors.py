"""How servers word their failures. Few give a cause a code of its own, so words are all there is.

Each pattern is searched for in the error's message, code and type, in any letter case.
"""

import json
import re
from contextlib import suppress
from typing import Any

from msgspec import Struct

from assistant.core.patterns import lazy_pattern


def _any_of(*patterns: str) -> re.Pattern[str]:
    return lazy_pattern("|".join(patterns), re.IGNORECASE)


# Causes that lie in the account. They come with any status: 400, 403 and 429 have all been seen.
WORKSPACE_ID = _any_of(r"anthropic-workspace-id")
BALANCE = _any_of(
    r"insufficient[ _](quota|balance|credits?|funds)",  # OpenAI, DeepSeek, OpenRouter
    r"credit balance|(requires|purchase|add) more credits",  # Anthropic, OpenRouter
    r"(any|no|out of|available) credits|credits are depleted",  # xAI, Gemini
    r"(spending|billing.hard|specified api usage).limit|key limit exceeded",
    r"quota exceeded for metric.{0,200}?limit: 0\b",  # a model that Gemini's free tier lacks
    r"arrearage|exceeded_current_quota|余额不足|欠费",  # Alibaba, Moonshot, Z.ai
)
REGION = _any_of(
    r"location is not supported|unsupported_country|not available in your (country|region)"
)
WRONG_KEY = _any_of(  # Gemini and xAI answer 400
    r"api[ _]key[ _](is )?(not valid|invalid|expired)", r"(incorrect|invalid)[ _]api[ _]key"
)
UNKNOWN_MODEL = _any_of(
    r"model[ _]not[ _](found|exist)|invalid[ _]model\b|not a valid model|unknown model",
    r"model_decommissioned|models?[ /]\S+ (is |was )?(not found|does not exist)",
)
NO_TOOLS = _any_of(
    r"(not|n't) support (tool|function)(s\b| ?(use|call))",  # Ollama, DeepSeek
    r"no endpoints found that support tool",  # OpenRouter, with 404
    r"(tools?|tool.use|(tool|function).calling)\W{0,2} (is|are) (not (supported|enabled)|unsupp)",
    r"enable-auto-tool-choice|requires --jinja",  # vLLM, llama.cpp
)

# The model's own output was at fault, so the same request may well succeed.
BAD_OUTPUT = _any_of(
    r"tool_use_failed|output_parse_failed|failed to call a function",  # Groq, with 400
    r"error parsing tool call|failed to parse (tool call|input at pos)",  # Ollama, llama.cpp
)
# One request is larger than a minute's whole allowance, so no wait helps. OpenAI answers 429.
OVER_ALLOWANCE = _any_of(r"request too large for")
RATE_LIMIT = _any_of(r"rate.?limit|throttl|please wait before|resource.exhausted")

# Causes that lie in the request, by the kind of ModelError. The first that matches counts.
IN_REQUEST = {
    "filtered": _any_of(
        r"content.?(filter|policy|management policy|moderation)|ResponsibleAIPolicy",  # Azure
        r"usage (policy|policies|guidelines)|(was|been) flagged|safety (system|reasons)",
        r"content exists risk|considered high risk",  # DeepSeek, Moonshot
        r"data.?inspection.?failed|inappropriate content",  # Alibaba
        r"(unsafe|sensitive|prohibited).(content|information|words)|new_sensitive|敏感",
        r"guardrail.intervened|violated guardrail",
    ),
    "signature": _any_of(
        r"signature|bound to a different conversation|thinking.{0,40}block|be `thinking`",
        r"encrypted.content|of type 'reasoning'|required 'reasoning' item|\brs_\w+' not found",
    ),
    "too_long": _any_of(
        r"(?<!took )(?<!array )too long|context.(length|window|size|limit)",
        r"maximum context|too many tokens",
        r"token limit|exceeds? the (maximum|max|allowed) (number of |input )?tokens",
        r"(input|prompt) (token count|tokens|length).{0,60}(exceed|must be|should be)",
        r"maximum (prompt|input|model|sequence) length|max_(model|seq)_len|context overflow",
        r"reduce the length|range of input length|tokens \+ `?max_new_tokens|exceeds max length",
        r"(request|prompt|payload)[ _](entity )?too[ _]large|payload size exceeds",
        r"more than max tokens|maximum number of (input )?tokens|too large for model",
        r"total tokens exceeds?|超长|超过.{0,8}长度",
    ),
    "image": _any_of(r"image|multimodal|\bvision"),
}

_UNITS = "ms|milliseconds?|h|hours?|m|mins?|minutes?|s|secs?|seconds?"
_WAIT = lazy_pattern(
    r"(?:retryDelay\W+|(?:try again|retry|wait|resets?|available)"
    r"(?: in| after| for)? (?:about |~)?)"
    rf"((?:\d+(?:\.\d+)? ?(?:{_UNITS})(?![a-z]) ?)+)",
    re.IGNORECASE,
)
_WAIT_FIELD = lazy_pattern(r"retry_?after(?:_seconds)?\W+(\d+(?:\.\d+)?)", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "mil": 0.001, "h": 3600, "hou": 3600, "m": 60, "min": 60}
_MAX_READ = 20_000  # characters of a body


class Complaint(Struct):
    """An error's body, out of its wrappers."""

    message: str
    labels: str = ""  # its code, type, status and the field that it blames
    status: int | None = None  # an error inside a stream may carry the status that it stands for


def read(body: Any, depth: int = 0) -> Complaint:
    """Relays and litellm quote the server's own JSON inside their message."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return _read_text(str(body or "no detail")[:_MAX_READ], depth)
    if isinstance(body.get("error"), dict):
        body = body["error"]
    said = body.get("message") or body.get("error") or body.get("detail")
    metadata = body.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter's upstream
        said = metadata["raw"]
    if isinstance(said, str):
        complaint = _read_text(said[:_MAX_READ], depth)
    else:  # such as a list of the fields that failed validation
        complaint = Complaint(json.dumps(said or body, ensure_ascii=False)[:_MAX_READ])
    labels = [body[key] for key in ("code", "type", "status", "param") if body.get(key)]
    complaint.labels += "".join(f" {label}" for label in labels)
    if isinstance(code := body.get("code"), int) and 400 <= code < 600:
        complaint.status = code
    return complaint


def _read_text(text: str, depth: int) -> Complaint:
    if "{" in text and depth < 3:
        quoted = text[text.index("{") :]
        if "b'{" in text:  # litellm prints bytes
            quoted = quoted.replace("\\n", " ").replace("\\'", "'").replace("\\\\", "\\")
        with suppress(ValueError, RecursionError):
            inner = json.JSONDecoder().raw_decode(quoted)[0]
            if "error" in inner or "message" in inner:
                return read(inner, depth + 1)
    return Complaint(text)


def named_wait(body: Any) -> float | None:
    """Seconds, from such as `"retryDelay": "34.4s"` or "Please try again in 1m2.5s"."""
    text = str(body)[:_MAX_READ]
    if found := _WAIT.search(text):
        amounts = re.findall(r"([\d.]+) ?([a-z]+)", found[1].lower())
        return sum(float(amount) * _SECONDS.get(unit[:3], 1) for amount, unit in amounts)
    found = _WAIT_FIELD.search(text)
    return float(found[1]) if found else None
