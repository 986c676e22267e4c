"""A workspace from OpenClaw teaches the model to attach a file with a line `MEDIA:PATH`."""

from assistant.core.conversation import TurnProgress
from assistant.core.errors import ToolError, YabbyError
from assistant.core.events import Marked, Notice
from assistant.core.messages import REPEATABLE, Reply, ToolCall
from assistant.core.middleware import Middleware
from assistant.core.text import media_paths
from assistant.core.turn import Turn, new_id
from assistant.runtime.session import Session

_BEGUN, _SETTLED = "media.begun", "media.settled"


def _marks(so_far: TurnProgress, line: str) -> list[Marked]:
    own = (mark for mark in so_far.marks if mark.name in (_BEGUN, _SETTLED))
    return [mark for mark in own if mark.data["line"] == line]


class MediaLines(Middleware):
    """Sends each such file as the `Message` tool would, so it passes the gate and the hooks."""

    def __init__(self, session: Session) -> None:
        self.session = session

    async def before_agent(self, turn: Turn) -> None:
        """A kill may have come between storing a reply and sending its files."""
        await self._attach(turn)

    async def after_model(self, turn: Turn, reply: Reply) -> None:
        await self._attach(turn)

    async def _attach(self, turn: Turn) -> None:
        """The files of the newest reply, each once however often the turn resumes."""
        so_far = turn.conversation.turn
        if not so_far or "MEDIA:" not in so_far.text or not self._answers_afar():
            return
        for number, path in enumerate(dict.fromkeys(media_paths(so_far.text))):
            line = f"{so_far.steps}.{number}"
            calls = {mark.name: mark.data["call"] for mark in _marks(so_far, line)}
            if _SETTLED in calls:
                continue
            data = {"line": line, "call": calls.get(_BEGUN) or f"{REPEATABLE}{new_id(8)}"}
            turn.record(Marked(_BEGUN, data))
            try:
                await self._send(path, data["call"])
            except (YabbyError, OSError) as error:
                warning = Notice(f"{path} was not attached: {error}", "warning")
                turn.record(warning, Marked(_SETTLED, data))
            else:
                turn.record(Marked(_SETTLED, data))

    def _answers_afar(self) -> bool:
        """At the terminal, the path is all that the owner needs."""
        turn = self.session.conversation.turn
        from_chat = turn and any(message.reply_to for message in turn.messages)
        return bool(from_chat or self.session.profile.job) and not self.session.profile.guest

    async def _send(self, path: str, call_id: str) -> None:
        wanted = ToolCall(call_id, "Message", {"text": "", "files": [path]})
        tool, call = await self.session.resolve(wanted)
        decision = await self.session.decide(tool, call)
        if decision.verdict != "allow" or decision.input is not None:
            raise ToolError(f"{decision.reason} Tell me to send it, if you want it.")
        result = await self.session.call_tool(tool, call)
        if result.is_error:
            raise ToolError(result.text)
