"""Around each tool call: noting who wrote a note's lines, and saying so when they are shown."""

from assistant.core.messages import ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.features.memory.store.outside_lines import OutsideLines
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Need, Reads, Runs, Writes
from assistant.permissions.shell.parser import parse
from assistant.runtime.session import Session


class LabelOutsideLines(Middleware):
    def __init__(self, session: Session, store: OutsideLines) -> None:
        self.session = session
        self.store = store

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        session = self.session
        tainted = Gate(session).tainted
        any_labelled = self.store.has_any()
        if not (tainted or any_labelled):
            return await handler(call)
        from assistant.features.memory.provenance import Provenance

        provenance = session.runtime.service(Provenance)
        tool, own = await session.resolve(call)
        needs = tool.needs(session.context(own), tool.arguments(own.input)) if tool.needs else []
        if tainted and any(map(_may_write, needs)):
            written = [need.real for need in needs if isinstance(need, Writes)]
            async with provenance.watching(session, written):
                result = await handler(call)
        else:
            result = await handler(call)
        if any_labelled and any(isinstance(need, Reads | Runs) for need in needs):
            provenance.label_result(result)
        return result


def _may_write(need: Need) -> bool:
    if isinstance(need, Runs):
        return not (need.sandboxed and parse(need.command).changes_nothing)
    return isinstance(need, Writes)
