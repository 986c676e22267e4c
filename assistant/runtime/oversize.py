"""Text too long for the prompt is cut, and kept whole where Read can page through it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.core.messages import ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.core.turn import new_id
from assistant.providers.models import context_window

if TYPE_CHECKING:
    from assistant.runtime.session import Session

MAX_RESULT_CHARS = 30_000


def room(session: Session, most: int) -> int:
    """Characters for one piece of text: about a quarter of a small window."""
    runtime = session.runtime
    model = session.profile.model or runtime.default_model
    return min(most, (model and context_window(runtime.settings, model)) or most)


def fit(session: Session, text: str, most: int = MAX_RESULT_CHARS) -> str:
    if len(text) <= 1024 or len(text) <= (limit := room(session, most)):
        return text
    text = session.runtime.secrets.mask(text)  # before the cut, which could split one
    file = session.folder() / f"{new_id()}.txt"
    file.write_text(text, errors="replace")
    where = session.runtime.workspace.show(file)
    head, tail = text[: limit * 2 // 3], text[-limit // 4 :]
    left = len(text) - len(head) - len(tail)
    line = head.count("\n") + 1
    gap = f"Cut: {left:,} of {len(text):,} characters are left out, from line {line}"
    return f"{head}\n[{gap}. Page through the whole with Read on {where}]\n{tail}"


class TruncateResults(Middleware):
    def __init__(self, session: Session) -> None:
        self.session = session

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        result = await handler(call)
        result.text = fit(self.session, result.text)
        return result
