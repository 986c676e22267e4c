"""Trying what a turn needs of a model: a tool call, with the usual limits, in a usable window."""

from msgspec import Struct

from assistant.config.settings import Settings
from assistant.core.messages import Message, ModelRequest, Text, ToolSpec
from assistant.providers import loaded
from assistant.providers.models import Count, Models, context_window

MIN_WINDOW = 16_000  # tokens
_TOOL = ToolSpec(
    "Ping",
    "Checks that tool calls work.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)
_TASK = 'Call the tool Ping with the word "hello".'


class Findings(Struct):
    """What is amiss with a model that does answer, each with its cure."""

    no_call: str | None = None
    small_window: str | None = None


async def try_model(models: Models, settings: Settings, model: str, count: Count) -> Findings:
    """Raises YabbyError if the request is refused."""
    request = ModelRequest(
        model, "You are being tested.", [Message("user", [Text(_TASK)])], [_TOOL]
    )
    reply = await models.call(settings, request, lambda event: None, count)
    findings = Findings()
    if not any(call.name == _TOOL.name and not call.error for call in reply.calls):
        findings.no_call = (
            "It did not call a tool when asked to, and Yabby does all its work with tools. "
            "Choose a model that is made for tools (llama.cpp also needs --jinja)."
        )
    server = loaded.own_server(settings, model)
    if server:
        await loaded.measure(server, model, again=True)
    window = context_window(settings, model)
    if window and window < MIN_WINDOW:
        cure = f"{loaded.LOAD_LARGER}." if server else "Choose a model with a larger one."
        findings.small_window = (
            f"Its context window is {window:,} tokens, and Yabby needs {MIN_WINDOW:,}. {cure}"
        )
    return findings
