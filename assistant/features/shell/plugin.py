"""Clearing away a command's changes once the owner has refused them."""

from assistant.core import events as e
from assistant.runtime.plugin import Plugin
from assistant.runtime.session import Session


class ShellPlugin(Plugin):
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
