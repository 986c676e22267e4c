"""A slash command that stands for one tool call, which therefore needs no model."""

from assistant.core.errors import ToolError
from assistant.core.events import TextDelta
from assistant.core.messages import ModelRequest, Reply, Text, ToolCall, ToolResult
from assistant.core.middleware import Middleware, ModelHandler
from assistant.features.skills.catalog import SkillCatalog
from assistant.runtime.session import Session


class DirectCall(Middleware):
    """Replies in the model's place: with the call, and then with its result.

    The call passes the gate and survives a restart like any other.
    """

    def __init__(self, session: Session) -> None:
        self.session = session

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        call = self._call() if request.purpose == "turn" else None
        if not call:
            return await handler(request)
        if call.id not in self.session.conversation.call_ids and await self._fits(call):
            return Reply([call])
        for block in request.messages[-1].blocks:
            if isinstance(block, ToolResult) and block.call_id == call.id:
                self.session.emit(TextDelta(block.text))
                return Reply([Text(block.text)])
        return await handler(request)

    async def _fits(self, call: ToolCall) -> bool:
        """If the tool takes other parameters, the model has to fill them in."""
        try:
            tool, call = await self.session.resolve(call)
            tool.arguments(call.input)
        except ToolError:
            return False
        return True

    def _call(self) -> ToolCall | None:
        turn = self.session.conversation.turn
        # With more messages than this one, there is something for the model to answer.
        if not turn or len(turn.messages) != 1:
            return None
        [message] = turn.messages
        if not (found := self.session.runtime.service(SkillCatalog).started_by(message)):
            return None
        skill, arguments = found
        id = f"command_{message.item}"
        if skill.tool:
            return ToolCall(id, skill.tool, {"command": arguments})
        # Only the model could pass on what was piped in or attached.
        if skill.agent and not message.outside:
            return ToolCall(id, "Skill", {"skill": skill.name, "args": arguments})
        return None
