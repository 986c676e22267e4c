"""The cap on spending."""

from collections.abc import Iterator

from assistant.core import events as e
from assistant.core.middleware import Middleware
from assistant.features.cost.approval import KIND, CapApproval
from assistant.features.cost.meter import Meter
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.session import Session


class CostPlugin(Plugin):
    def __init__(self, question: CapApproval) -> None:
        self.question = question

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.METER, Meter(session)

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, e.ApprovalAnswered) and event.approval.kind == KIND:
            self.question.answered(session.root, event)

    def on_settings_changed(self) -> None:
        self.question.resume()  # a cap may have been raised
