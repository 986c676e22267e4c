"""Making tool calls out of what models really send. A call is mended only if it has one reading."""

import json
import math
import re
from typing import Any

from assistant.core.messages import Json, ModelRequest, Reply, Text, Thinking, ToolCall
from assistant.providers.dialects import written_calls

MAX_DEPTH = 100
MAX_COPIES = 1000  # some servers send the whole arguments again in each chunk
MAX_ID = 40  # OpenAI's limit, which ids from other servers must meet after a change of model
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def make_call(id: Any, name: Any, arguments: Any, request: ModelRequest) -> ToolCall:
    """Always valid to send back, whatever came in."""
    id = id if isinstance(id, str) and len(id) <= MAX_ID and _NAME.fullmatch(id) else ""
    name = name if isinstance(name, str) else ""
    listed = {tool.name for tool in request.tools}
    if name not in listed:  # gpt-oss and Kimi leak parts of their markup into it
        name = re.sub(r"^functions\.|<\|.*|:\d+$", "", name).strip()
    half = name[: len(name) // 2]
    if name not in listed and half in listed and name == half * 2:
        name = half
    if not _NAME.fullmatch(name):
        return ToolCall(id, "invalid_call", error=f"{name[:80]!r} is not the name of a tool.")
    try:
        input = _read(arguments)
    except (ValueError, RecursionError) as error:
        return ToolCall(id, name, error=f"The arguments are not one whole JSON object: {error}")
    return ToolCall(id, name, input)


def _read(arguments: Any) -> Json:
    text = arguments.strip() if isinstance(arguments, str) else json.dumps(arguments or {})
    decoder = json.JSONDecoder(strict=False, parse_constant=str, parse_float=_number)
    first, end = decoder.raw_decode(text or "{}")
    copies = 1
    while rest := text[end:].lstrip():
        again, end = decoder.raw_decode(text := rest)
        if again != first or (copies := copies + 1) > MAX_COPIES:
            raise ValueError("there are several that differ, or too many")
    if isinstance(first, str) and first.startswith("{"):  # encoded twice
        return _read(first)
    if first is None:  # how some servers say that there are none
        return {}
    if not isinstance(first, dict):
        raise ValueError(f"got {type(first).__name__}")
    level: list[Any] = [first]
    for _ in range(MAX_DEPTH):
        holders = (v.values() if isinstance(v, dict) else v for v in level)
        if not (level := [v for held in holders for v in held if isinstance(v, dict | list)]):
            return first
    raise ValueError(f"nested deeper than {MAX_DEPTH}")


def _number(text: str) -> float | str:
    """One too large to be sent back stays text, as NaN does."""
    return number if math.isfinite(number := float(text)) else text


def figure(counts: Any, name: str) -> float | None:
    """One of a server's usage figures. An odd one is no reason to lose the reply."""
    value = counts.get(name) if isinstance(counts, dict) else None
    return value if isinstance(value, int | float) and 0 <= value < 2**40 else None


def count(counts: Any, name: str) -> int:
    return int(figure(counts, name) or 0)


def tidy(reply: Reply, request: ModelRequest) -> Reply:
    """Drop what no API takes back, and keep a call that was cut off or refused from running."""
    if not reply.calls:
        _take_written_calls(reply, request)
    blocks = [b for b in reply.blocks if not isinstance(b, Text) or b.text.strip()]
    if reply.stop == "refused":
        blocks = [block for block in blocks if not isinstance(block, ToolCall)]
    elif reply.stop == "length" and blocks and isinstance(last := blocks[-1], ToolCall):
        error = "This call was cut off at the length limit and did not run. Send less at once."
        blocks[-1] = ToolCall(last.id, last.name, error=error)
    reply.blocks = blocks
    return reply


def _take_written_calls(reply: Reply, request: ModelRequest) -> None:
    prose, written = written_calls.find(reply.text, request)
    if not reply.text.strip() and reply.stop == "done":
        thought = "".join(block.text for block in reply.blocks if isinstance(block, Thinking))
        written = written_calls.ending(thought, request)
    if written:
        rest = [block for block in reply.blocks if not isinstance(block, Text)]
        calls = [make_call("", name, arguments, request) for name, arguments in written]
        reply.blocks = [*rest, Text(prose), *calls]
