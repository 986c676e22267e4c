"""Around each tool call: noting who wrote a note's lines, and saying so when they are shown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.core.messages import ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.features.memory import store
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Reads, Runs, Writes

if TYPE_CHECKING:
    from assistant.runtime.session import Session


class Labels(Middleware):
    def __init__(self, session: Session) -> None:
        self.session = session

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        session = self.session
        marked, any_labelled = Gate(session).tainted, store.has_outside_lines(session.runtime.db)
        if not (marked or any_labelled):
            return await handler(call)
        from assistant.features.memory import provenance

        tool, own = await session.resolve(call)
        needs = tool.needs(session.context(own), tool.arguments(own.input)) if tool.needs else []
        if marked and any(isinstance(need, Writes | Runs) for need in needs):
            written = [need.real for need in needs if isinstance(need, Writes)]
            async with provenance.watching(session, written):
                result = await handler(call)
        else:
            result = await handler(call)
        if any_labelled and any(isinstance(need, Reads | Runs) for need in needs):
            provenance.label_result(session.runtime, result)
        return result
