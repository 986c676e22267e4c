"""The files and data in another agent's message. A guest has no tools, so no copy is kept."""

import hashlib
from html import escape

from a2a import types as a2a
from google.protobuf.json_format import MessageToJson

from assistant.core.errors import ToolError
from assistant.core.events import MessageReceived
from assistant.core.messages import ToolResult
from assistant.documents.marks import MAX_PICTURES
from assistant.documents.reader import read_bytes

MAX_FILES = 5
MAX_CHARS = 100_000  # of a message's text, and again of its files' text


def others(message: a2a.Message) -> list[a2a.Part]:
    """The parts that are not text."""
    return [part for part in message.parts if part.WhichOneof("content") not in ("text", None)]


def attach(parts: list[a2a.Part], message: MessageReceived) -> None:
    room = MAX_CHARS // max(len(parts), 1)
    for part in parts:
        content = _read(part)
        text = content.text[:room] + "\n[The rest is cut.]" * (len(content.text) > room)
        shown = content.images[: MAX_PICTURES - len(message.images)]
        if len(shown) < len(content.images):
            text += "\n[There are too many pictures to show them all.]"
        name = escape(part.filename[:100])
        message.attached += f'<attachment name="{name}">\n{text}\n</attachment>\n'
        message.images += shown


def _read(part: a2a.Part) -> ToolResult:
    if part.HasField("url"):
        return ToolResult(f"A link, which was not opened: {part.url}")
    if part.HasField("data"):
        return ToolResult(MessageToJson(part.data, indent=None, ensure_ascii=False))
    try:
        return read_bytes(part.raw)
    except ToolError as error:
        return ToolResult(str(error))


def without_contents(message: a2a.Message) -> a2a.Message:
    """For storing: a line of text stands for each file, and still tells it from any other."""
    copy = a2a.Message()
    copy.CopyFrom(message)
    for part in others(copy):
        digest = hashlib.sha256(part.SerializeToString(deterministic=True)).hexdigest()[:16]
        part.text = f"[attachment {digest}]"
    return copy
