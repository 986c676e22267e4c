"""Keeping the index and the unreviewed notes in step with the journal."""

from collections.abc import Iterator

from assistant.core import events as e
from assistant.core.middleware import Middleware
from assistant.features.memory.labels import Labels
from assistant.features.memory.review import answered
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class MemoryPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.EXTEND, Labels(session)

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, e.ApprovalAnswered) and event.approval.kind == "memory":
            answered(self.runtime, event)

    def on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        rewritten = isinstance(event, e.Changed) and event.topic == "history"
        if not (rewritten and session and session.stored_profile.kind == "chat"):
            return
        if (self.runtime.home.root / "index.db").exists():
            from assistant.features.memory.recall import Recall

            self.runtime.service(Recall).outdate(session)
