"""The HTTP gateway. Nothing of it is loaded unless it is configured."""

from assistant.core import events as e
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from gateways.config import gateways_of


class HttpPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def takes_webhooks(self) -> bool:
        return gateways_of(self.runtime.settings).http is not None

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        _report(session, event, seq)


def _report(session: Session, event: e.Fact, seq: int) -> None:
    """A request cannot wait for an approval, so the owner gets the question and then the result."""
    if not isinstance(event, e.TurnPaused | e.TurnEnded) or not (turn := session.conversation.turn):
        return
    if session.stored_profile.kind != "http" or not turn.messages:
        return
    runtime = session.runtime
    key = f"http-waits:{turn.messages[0].item}"
    if isinstance(event, e.TurnPaused):
        text = "An HTTP request is waiting for your approval. `yabby approvals` shows it."
        runtime.notify_owner(text, "http", key=key, to="inbox")
    elif event.status != "stopped" and runtime.inbox.has(key):
        runtime.notify_owner(event.text or event.reason or "The HTTP request is done.", "http")
