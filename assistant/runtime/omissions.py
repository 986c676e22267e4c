"""Ways to leave something out of a history that a provider refuses, the least costly first."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from assistant.core.conversation import note
from assistant.core.events import MessageReceived
from assistant.core.messages import (
    Block,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    edit_blocks,
)
from assistant.core.text import headline, shorten

MAX_SINGLE_RESULTS = 5  # so many of the newest are each tried alone
_NO_PICTURE = "[A picture was here; the model refused it.]"
_NO_RESULT = "[Left out: the model's provider refused this result. Do not ask for it again.]"
_NO_EARLIER = note("Earlier messages were left out, because the model's provider refused them.")


class Omission(Struct):
    what: str  # for the owner
    messages: list[Message]  # the history without it


def without_pictures(messages: list[Message]) -> list[Message]:
    def edit(block: Block) -> Block:
        if isinstance(block, ToolResult) and block.images:
            return replace(block, images=[], text=f"{block.text}\n{_NO_PICTURE}")
        return Text(_NO_PICTURE) if isinstance(block, Image) else block

    return edit_blocks(messages, edit)


def small(messages: list[Message], received: list[MessageReceived]) -> Iterator[Omission]:
    """Those that keep the thread of the conversation. `received` are this turn's messages."""
    plain = _without_thinking(messages)
    yield Omission("the model's earlier reasoning", plain)
    yield Omission("the pictures", without_pictures(plain))

    start = _turn_start(plain, received)
    own = _own_blocks(received)
    blocks = plain[start].blocks
    # A message that was refused stays in the history, and the next one joins it.
    unanswered: list[Block] = [
        block for block in blocks if block not in own and not isinstance(block, ToolResult)
    ]
    kept = [block for block in blocks if block not in unanswered]
    if unanswered and kept:
        words = max(Message("user", unanswered).text.split("\n\n"), key=len)
        what = f'what came just before this message ("{shorten(words, 60)}")'
        yield Omission(what, [*plain[:start], Message("user", kept), *plain[start + 1 :]])

    calls = _calls(plain)
    for call in reversed(calls[-MAX_SINGLE_RESULTS:]):
        what = f"the result of {headline(call.name, call.input)}"
        yield Omission(what, _without_results(plain, [call]))
    newest = _calls(plain[start:])
    yield Omission("the results of this turn's tool calls", _without_results(plain, newest))
    yield Omission("the results of all tool calls", _without_results(plain, calls))

    attached = [Text(message.attached) for message in received if message.attached]
    bare = edit_blocks(plain, lambda block: Text(_NO_RESULT) if block in attached else block)
    yield Omission("what was attached to the message", bare)


def large(messages: list[Message], received: list[MessageReceived]) -> Iterator[Omission]:
    """Those that drop whole exchanges. The journal still has them."""
    plain = _without_thinking(messages)
    start = _turn_start(plain, received)
    openings = [at for at in range(start) if _opens_exchange(plain[at])]
    if len(openings) > 1:
        yield Omission("the exchange before this one", [*plain[: openings[-1]], *plain[start:]])
        half = openings[len(openings) // 2]
        yield Omission("the older half of the conversation", _from(plain, half))
    if start:
        yield Omission("the conversation before this message", _from(plain, start))
    if own := _own_blocks(received):
        steps = [call.name for call in _calls(plain[start:])]
        if steps:
            done = f"You have already made these calls; repeat no change: {', '.join(steps)}"
            own.append(note(done))
        if steps or start:
            yield Omission("everything but this message", [Message("user", [_NO_EARLIER, *own])])


def _calls(messages: list[Message]) -> list[ToolCall]:
    blocks = (block for message in messages for block in message.blocks)
    return [block for block in blocks if isinstance(block, ToolCall)]


def _without_thinking(messages: list[Message]) -> list[Message]:
    """Its signatures cover the history as it was."""
    return edit_blocks(messages, lambda block: None if isinstance(block, Thinking) else block)


def _without_results(messages: list[Message], calls: list[ToolCall]) -> list[Message]:
    ids = {call.id for call in calls}

    def edit(block: Block) -> Block:
        if isinstance(block, ToolResult) and block.call_id in ids:
            return replace(block, text=_NO_RESULT, images=[], details={})
        return block

    return edit_blocks(messages, edit)


def _own_blocks(received: list[MessageReceived]) -> list[Block]:
    return [block for message in received for block in message.blocks]


def _opens_exchange(message: Message) -> bool:
    has_results = any(isinstance(block, ToolResult) for block in message.blocks)
    return message.role == "user" and not has_results


def _turn_start(messages: list[Message], received: list[MessageReceived]) -> int:
    """The place of the message that began this turn, or else of the newest exchange."""
    first = _own_blocks(received[:1])
    newest_first = range(len(messages) - 1, -1, -1)
    for at in newest_first:
        message = messages[at]
        if first and message.role == "user" and all(block in message.blocks for block in first):
            return at
    return next((at for at in newest_first if _opens_exchange(messages[at])), 0)


def _from(messages: list[Message], start: int) -> list[Message]:
    """Results at the cut go with the calls that they answer."""
    blocks = [block for block in messages[start].blocks if not isinstance(block, ToolResult)]
    return [Message("user", [_NO_EARLIER, *blocks]), *messages[start + 1 :]]
