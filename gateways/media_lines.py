"""A workspace from OpenClaw teaches the model to attach a file with a line `MEDIA:PATH`."""

from assistant.core.errors import ToolError, YabbyError
from assistant.core.events import Notice
from assistant.core.messages import Reply, ToolCall
from assistant.core.middleware import Middleware
from assistant.core.text import media_paths
from assistant.core.turn import Turn, new_id
from assistant.runtime.session import Session


class MediaLines(Middleware):
    """Sends each such file as the `Message` tool would, so it passes the gate and the hooks."""

    def __init__(self, session: Session) -> None:
        self.session = session

    async def after_model(self, turn: Turn, reply: Reply) -> None:
        if "MEDIA:" not in reply.text or not self._answers_afar():
            return
        for path in dict.fromkeys(media_paths(reply.text)):
            try:
                await self._send(path)
            except (YabbyError, OSError) as error:
                turn.record(Notice(f"{path} was not attached: {error}", "warning"))

    def _answers_afar(self) -> bool:
        """At the terminal, the path is all that the owner needs."""
        turn = self.session.conversation.turn
        from_chat = turn and any(message.reply_to for message in turn.messages)
        return bool(from_chat or self.session.profile.job) and not self.session.profile.guest

    async def _send(self, path: str) -> None:
        wanted = ToolCall(f"media_{new_id(8)}", "Message", {"text": "", "files": [path]})
        tool, call = await self.session.resolve(wanted)
        decision = await self.session.decide(tool, call)
        if decision.verdict != "allow" or decision.input is not None:
            raise ToolError(f"{decision.reason} Tell me to send it, if you want it.")
        result = await self.session.call_tool(tool, call)
        if result.is_error:
            raise ToolError(result.text)
