"""Showing in the app how a `yabby run` ended, once the owner has answered its card there.

The command has usually exited by then, and nobody goes back to its conversation.
"""

from assistant.core import events as e
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

_KEY = "answered_in_app"  # in a profile's data


class RunResults(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, e.ApprovalAnswered) and _is_a_run(session.root):
            _mark(session.root, event.answer.surface == "app")
        elif isinstance(event, e.TurnEnded) and session.stored_profile.data.get(_KEY):
            _mark(session, False)
            changes = f"Changed: {'; '.join(event.changes)}" if event.changes else ""
            if text := "\n\n".join(filter(None, [event.text, event.reason, changes])):
                self.runtime.notify_owner(text, "yabby run", key=f"run:{seq}", to="inbox")


def _is_a_run(session: Session) -> bool:
    turn = session.conversation.turn
    is_from_a_shell = bool(turn and all(message.source == "cli" for message in turn.messages))
    return session.stored_profile.auto_named and is_from_a_shell


def _mark(session: Session, is_answered_in_app: bool) -> None:
    data = session.stored_profile.data
    if data.get(_KEY, False) != is_answered_in_app:
        session.update_profile(data=data | {_KEY: is_answered_in_app})
