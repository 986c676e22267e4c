"""What a conversation is made of, in a form that belongs to no provider."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

Json = dict[str, Any]
# Starts the id of a call that code may make again after a kill. No other call has that id.
REPEATABLE = "repeatable_"


def encode(value: Any) -> bytes:
    """JSON that is valid UTF-8 even if a string holds half of a surrogate pair."""
    try:
        return msgspec.json.encode(value, enc_hook=str)
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value, enc_hook=str)
        return json.dumps(plain, ensure_ascii=False).encode(errors="replace")


class Text(Struct, tag="text"):
    text: str


class Image(Struct, tag="image"):
    media_type: str
    data: str  # base64

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class Thinking(Struct, tag="thinking"):
    text: str
    raw: Json = {}  # what the provider needs back, untouched

    @property
    def signed(self) -> bool:
        """Whether it is valid only after exactly the history that it was made for."""
        seals = ("signature", "data", "reasoning_details", "thinking_blocks", "on_calls", "items")
        return not self.raw.keys().isdisjoint(seals)


class ToolCall(Struct, tag="call"):
    id: str
    name: str
    input: Json = {}
    error: str | None = None  # set when the model's call was unreadable; it never runs

    @property
    def signature(self) -> str:
        """Equal for two calls that would do the same thing."""
        return self.name + json.dumps(self.input, sort_keys=True)


class ToolResult(Struct, tag="result"):
    text: str  # for the model
    is_error: bool = False
    images: list[Image] = []
    details: Json = {}  # for display, such as "diff", or "for_owner" in place of `text`
    change: str | None = None  # what really changed, such as "wrote todo.txt"
    outside: bool = False  # whether it carries text that the owner did not write
    call_id: str = ""


Block = Text | Image | Thinking | ToolCall | ToolResult


class Message(Struct, dict=True):
    """Never changed once made, so adapters may keep its wire form."""

    role: Literal["user", "assistant"]
    blocks: list[Block]
    model: str = ""  # who wrote it, for an assistant's

    @cached_property
    def wire(self) -> dict[str, Any]:
        return {}

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if isinstance(block, Text))

    def replay(self, model: str, kind: str | None) -> Json:
        """What `model` needs back beside this message, in the form whose `type` is `kind`."""
        for block in self.blocks if self.model == model else []:
            if isinstance(block, Thinking) and block.raw and block.raw.get("type") == kind:
                return block.raw
        return {}


def edit_blocks(messages: list[Message], edit: Callable[[Block], Block | None]) -> list[Message]:
    """A history with each block replaced by `edit`'s result, or left out for None."""
    edited = (
        Message(old.role, [new for new in map(edit, old.blocks) if new is not None], old.model)
        for old in messages
    )
    return [message for message in edited if message.blocks]


class Usage(Struct):
    input: int = 0  # not counting the two cache figures
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None  # US dollars
    long_cache_write: int = 0  # the part of `cache_write` that is kept longer, at a higher price

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Reply(Struct):
    blocks: list[Block]
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    stop: Literal["done", "length", "refused"] = "done"

    @property
    def text(self) -> str:
        return Message("assistant", self.blocks).text

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


class ToolSpec(Struct):
    name: str
    description: str
    schema: Json


class ModelRequest(Struct):
    model: str  # provider/model
    system: str
    messages: list[Message]
    tools: list[ToolSpec] = []
    max_tokens: int | None = None
    purpose: str = "turn"  # any other, such as "summary", is not streamed to the owner
    output_schema: Json | None = None  # what the answer must fit, for an API that can see to it
    cache_longer: Literal["system", "all"] | None = None  # what is worth a longer cache lifetime
