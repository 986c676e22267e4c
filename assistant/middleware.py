"""Ready-made middleware, for `Agent(middleware=[...])` and `extensions.middleware`."""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from assistant.core.messages import (
    Block,
    ModelRequest,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    edit_blocks,
)
from assistant.core.middleware import Middleware, ModelHandler
from assistant.core.turn import Turn
from assistant.runtime import callbacks
from assistant.runtime.session import Session

ModelAnswer = str | ToolCall | list[ToolCall] | Reply
ModelFunction = Callable[[ModelRequest], ModelAnswer | Awaitable[ModelAnswer]]


class FunctionModel(Middleware):
    """Lets a function play the model."""

    def __init__(self, function: ModelFunction) -> None:
        self.function = function

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        own = replace(request, messages=list(request.messages))
        said = await callbacks.call(self.function, own, spare=request.tools)
        return callbacks.as_reply(said, request.model)


class ChooseModel(Middleware):
    """Picks the model for each call: `choose(request)` gives a name, or None for the usual one."""

    def __init__(self, choose: Callable[[ModelRequest], str | None]) -> None:
        self.choose = choose

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        return await handler(replace(request, model=self.choose(request) or request.model))


class Summarise(Middleware):
    """Summarises the older part of the conversation whenever the prompt passes `tokens`."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens

    async def before_agent(self, turn: Turn) -> None:
        assert isinstance(turn, Session)
        turn.update_profile(data=turn.stored_profile.data | {"compact_at": self.tokens})


class HumanApproval(Middleware):
    """Makes an Agent's functions of these names, or all of them, wait for `Agent.resume`."""

    def __init__(self, *tools: str) -> None:
        self.tools = tools

    def covers(self, tool: str) -> bool:
        return not self.tools or tool in self.tools


class Redact(Middleware):
    """Keeps personal data from the model. Each value becomes a label such as `[email 1]`, and is
    put back in the model's replies and calls, so tools get the real thing."""

    PATTERNS = {
        "email": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
        "iban": r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b",
        "card": r"\b\d{4}(?:[ -]?\d{4}){3}\b|\b3[47]\d{2}[ -]?\d{6}[ -]?\d{5}\b",
        "phone": r"\+\d[\d ()-]{6,18}\d|(?<!\d)\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b",
    }

    def __init__(self, patterns: Mapping[str, str] | None = None) -> None:
        """`patterns` adds regular expressions by label."""
        named = {**self.PATTERNS, **(patterns or {})}
        self.patterns = {kind: re.compile(pattern) for kind, pattern in named.items()}

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        labels: dict[str, str] = {}  # numbered in order of appearance, so the prefix stays the same

        def label(kind: str, found: re.Match[str]) -> str:
            return labels.setdefault(found[0], f"[{kind} {len(labels) + 1}]")

        def hide(text: str) -> str:
            for kind, pattern in self.patterns.items():
                text = pattern.sub(partial(label, kind), text)
            return text

        def restore(text: str) -> str:
            for value, name in labels.items():
                text = text.replace(name, value)
            return text

        system = hide(request.system)
        messages = edit_blocks(request.messages, lambda block: _rewrite(block, hide))
        reply = await handler(replace(request, system=system, messages=messages))
        return replace(reply, blocks=[_rewrite(block, restore) for block in reply.blocks])


def _rewrite(block: Block, change: Callable[[str], str]) -> Block:
    def within(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [within(item) for item in value]
        return change(value) if isinstance(value, str) else value

    if isinstance(block, ToolCall):
        return replace(block, input=within(block.input))
    return (
        replace(block, text=change(block.text)) if isinstance(block, Text | ToolResult) else block
    )
