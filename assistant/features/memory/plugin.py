"""Keeping the index and the unreviewed notes in step with the journal."""

from collections.abc import Iterator
from pathlib import Path

from assistant.core import events as e
from assistant.core.errors import YabbyError
from assistant.core.middleware import Middleware
from assistant.features.memory import notes
from assistant.features.memory.config import MemoryConfig
from assistant.features.memory.labels import Labels
from assistant.features.memory.review import answered
from assistant.runtime.plugin import EditSource, Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class MemoryPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.EXTEND, Labels(session)

    async def save_facts(self, session: Session, facts: list[str]) -> None:
        """Into today's note, which is searched but is never in the prompt."""
        from assistant.features.memory import provenance

        try:
            async with provenance.watching(session):
                today = notes.Note(notes.daily(self.runtime))
                today.add(self.runtime.secrets.mask("\n".join(facts)))
                await notes.save(self.runtime, [today], "saved facts before a compaction")
        except OSError as error:
            raise YabbyError(f"Its facts could not be saved: {error}.") from None

    def private_folders(self) -> list[Path]:
        names = self.runtime.settings.of(MemoryConfig).memory.folders
        return [self.runtime.workspace.root / Path(name).expanduser() for name in names]

    def memory_edit_source(self, session: Session, old: str, new: str) -> EditSource:
        from assistant.features.memory import authorship, pastes

        if pastes.adds_a_paste(session, old, new):
            return "pasted"
        return "typed" if authorship.only_adds_owners_words(session, old, new) else "unknown"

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
