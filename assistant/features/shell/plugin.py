"""Completing a command's `folders`, and clearing away changes that the owner has refused."""

from msgspec.structs import replace

from assistant.core import events as e
from assistant.core.messages import ToolCall
from assistant.runtime.plugin import Plugin, ResolvedCall
from assistant.runtime.session import Session


class ShellPlugin(Plugin):
    async def redirect_call(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        if call.name != "Bash":
            return None
        from assistant.features.shell.entering import unnamed_folders

        if not (folders := unnamed_folders(session, call)):
            return None
        return await session.resolve(replace(call, input=call.input | {"folders": folders}))

    def on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        match event:
            case e.ApprovalCancelled(id):
                pass
            case e.ApprovalAnswered(approval, answer) if approval.decision.held:
                if answer.allow and answer.input is None:
                    return
                id = approval.id
            case _:
                return
        if session:
            from assistant.features.shell.layers import Layers

            session.runtime.service(Layers).discard(id)
