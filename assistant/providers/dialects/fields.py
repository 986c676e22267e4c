"""Parts of a request that some servers reject, and others demand.

No list of servers stays true, so the server's own complaint decides. The request is changed and
sent again, and a change that helped is kept for that model while Yabby runs.
"""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from assistant.core.messages import Json, Reply
from assistant.providers.dialects import schemas
from assistant.providers.failures import Refusal

# Gemini's documented signature for a call that it did not make itself.
NO_SIGNATURE = "skip_thought_signature_validator"

Change = Callable[[Json], Json]  # gives a new body, since the parts of the old one are shared


class Fix(NamedTuple):
    complaint: str  # a pattern, in any letter case
    change: Change
    lasting: bool = True


def _without(*path: str) -> Change:
    def change(holder: Json) -> Json:
        name, *rest = path
        if rest and isinstance(holder.get(name), dict):
            return holder | {name: _without(*rest)(holder[name])}
        return {key: value for key, value in holder.items() if rest or key != name}

    return change


def _renamed(old: str, new: str) -> Change:
    return lambda body: {new if key == old else key: value for key, value in body.items()}


def _each(field: str, change: Change) -> Change:
    def change_all(holder: Json) -> Json:
        return holder | {field: list(map(change, holder[field]))} if field in holder else holder

    return change_all


def _lower_effort(holder: Json) -> Json:
    lowered = dict(holder)
    for key, value in holder.items():
        if key in ("reasoning", "output_config"):
            lowered[key] = _lower_effort(value)
        elif key in ("effort", "reasoning_effort") and value in ("xhigh", "max"):
            lowered[key] = "high"
    return lowered


def _with_reasoning(message: Json) -> Json:
    """Another model's message has none to give, and DeepSeek and Kimi refuse an empty one."""
    if message["role"] != "assistant" or message.get("reasoning_content"):
        return message
    return message | {"reasoning_content": " "}


def _with_signature(call: Json) -> Json:
    return {"extra_content": {"google": {"thought_signature": NO_SIGNATURE}}} | call


def _with_text(message: Json) -> Json:
    return message | {"content": ""} if message["content"] is None else message


def _with_portable_schema(tool: Json) -> Json:
    if "input_schema" in tool:
        return tool | {"input_schema": schemas.portable(tool["input_schema"])}
    function = tool["function"]
    return tool | {"function": function | {"parameters": schemas.portable(function["parameters"])}}


def _system_as_user(body: Json) -> Json:
    system, *rest = body["messages"]
    if system["role"] != "system" or not rest or not isinstance(rest[0]["content"], str):
        return body
    first = rest[0] | {"content": f"{system['content']}\n\n{rest[0]['content']}"}
    return body | {"messages": [first, *rest[1:]]}


def _alternating(body: Json) -> Json:
    """Some chat templates want an assistant's words between any two messages from the user."""
    messages: list[Json] = []
    for message in body["messages"]:
        if messages and message["role"] == "user" and messages[-1]["role"] in ("user", "tool"):
            messages.append({"role": "assistant", "content": "(Go on.)"})
        messages.append(message)
    return body | {"messages": messages}


def _without_marks(body: Json) -> Json:
    """For chat completions, where a marked system prompt is a list of one part."""
    first, *rest = body["messages"]
    if first["role"] == "system" and isinstance(first["content"], list):
        first = first | {"content": first["content"][0]["text"]}
    return _without("cache_control")(body) | {"messages": [first, *rest]}


def _usual_lifetime(body: Json) -> Json:
    without_ttl = _without("cache_control", "ttl")
    return _each("system", without_ttl)(without_ttl(body))


def _unstreamed(body: Json) -> Json:
    return _without("stream")(_without("stream_options")(body))


def _without_answer_schema(body: Json) -> Json:
    body = _without("generationConfig", "responseJsonSchema")(body)
    return _without("generationConfig", "responseMimeType")(body)


_LOWER_EFFORT = Fix(r"effort|xhigh", _lower_effort)
_SCHEMAS = Fix(r"schema|\$ref|function.?declarations", _each("tools", _with_portable_schema))
_DEMANDED = r"missing|passed back|required|must be"

# For each wire, the first fix that matches the complaint and changes the request is tried.
CHAT = [
    Fix(r"stream_options|include_usage", _without("stream_options")),
    Fix(r"tools with stream|tools.{0,30}not supported (with|in|when) stream", _unstreamed),
    Fix(r"use\W+max_completion_tokens", _renamed("max_tokens", "max_completion_tokens")),
    Fix(r"max_completion_tokens", _renamed("max_completion_tokens", "max_tokens")),
    # The limit is above the model's own, or above what this prompt leaves of the window.
    Fix(r"max_\w*tokens|\d in the (output|completion)", _without("max_tokens"), lasting=False),
    _LOWER_EFFORT,
    Fix(r"reasoning.?effort|does not support thinking", _without("reasoning_effort")),
    Fix(r"cache_control|\bttl\b", _without_marks),
    Fix(r"prompt_cache_key", _without("prompt_cache_key")),
    Fix(rf"reasoning.content.{{0,60}}({_DEMANDED})", _each("messages", _with_reasoning)),
    Fix(r"(missing|requires?)\W+reasoning.content", _each("messages", _with_reasoning)),
    Fix(r"reasoning_content", _each("messages", _without("reasoning_content"))),
    Fix(r"reasoning_details", _each("messages", _without("reasoning_details"))),
    Fix(r"missing a .?thought.signature", _each("messages", _each("tool_calls", _with_signature))),
    Fix(r"\bcontent\b.{0,60}(null|none|nil|string|required)", _each("messages", _with_text)),
    Fix(r"(system role|developer instruction)\D{0,10}not (supported|enabled)", _system_as_user),
    Fix(r"roles must alternate|role 'user' after role 'tool'|successive user", _alternating),
    _SCHEMAS,
]
RESPONSES = [
    Fix(r"reasoning.summar", _without("reasoning", "summary")),  # for verified organisations only
    _LOWER_EFFORT,
    Fix(r"'reasoning(\.effort)?'.{0,20}not supported|parameter: 'reasoning", _without("reasoning")),
    Fix(r"encrypted content is not supported|\binclude\b", _without("include")),
    Fix(r"prompt_cache_key", _without("prompt_cache_key")),
    Fix(r"prompt_cache_options|\bttl\b|\b12h\b", _without("prompt_cache_options")),
    Fix(r"verified to stream", _unstreamed),
    # The prompt has the answer's schema too, and the next one may be to the server's liking.
    Fix(r"text\.format|response_format|json_schema", _without("text"), lasting=False),
]
GEMINI = [
    Fix(r"thinking.?level", _without("generationConfig", "thinkingConfig", "thinkingLevel")),
    Fix(r"thinking|include.?thoughts", _without("generationConfig", "thinkingConfig")),
    # Gemini may refuse an answer's schema with no more than "invalid argument".
    Fix(r"schema|mime.?type|json mode|invalid.argument", _without_answer_schema, lasting=False),
]
ANTHROPIC = [
    Fix(r"eager_input_streaming", _each("tools", _without("eager_input_streaming"))),
    _LOWER_EFFORT,
    Fix(r"effort|output_config", _without("output_config")),
    Fix(r"\bttl\b", _usual_lifetime),
    Fix(r"cache_control: extra", _without("cache_control")),
    Fix(r"adaptive", _without("thinking")),
    _SCHEMAS,
]


class Negotiator:
    """Finds the form of a request that one server takes."""

    def __init__(self, fixes: list[Fix]) -> None:
        self.fixes = fixes
        self.learned: dict[str, list[Fix]] = {}  # by model

    async def send(self, model: str, body: Json, post: Callable[[Json], Awaitable[Reply]]) -> Reply:
        applied = list(self.learned.get(model, []))
        for known in applied:
            body = known.change(body)
        while True:
            try:
                reply = await post(body)
            except Refusal as refusal:
                fix = self._fix_for(refusal, body, applied)
                if fix is None:
                    raise
                applied.append(fix)
                body = fix.change(body)
            else:
                self.learned[model] = [fix for fix in applied if fix.lasting]
                return reply

    def _fix_for(self, refusal: Refusal, body: Json, applied: list[Fix]) -> Fix | None:
        # llama.cpp answers 500 when a chat template objects.
        if refusal.status not in (400, 422, 500) or refusal.kind in ("balance", "filtered"):
            return None
        for fix in self.fixes:
            matches = re.search(fix.complaint, refusal.words, re.IGNORECASE)
            if matches and fix not in applied and fix.change(body) != body:
                return fix
        return None
