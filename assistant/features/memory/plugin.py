"""Memory's hooks. Each imports what it needs on use, since this loads in every first turn."""

from collections.abc import Iterator
from pathlib import Path

from assistant.core import events as e
from assistant.core.errors import YabbyError
from assistant.core.middleware import Middleware
from assistant.features.memory import introduction
from assistant.features.memory.config import MemoryConfig
from assistant.features.memory.labels import LabelOutsideLines
from assistant.features.memory.notes import Note, Notebook
from assistant.features.memory.review import Review
from assistant.features.memory.store.outside_lines import OutsideLines
from assistant.runtime.plugin import EditSource, Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class MemoryPlugin(Plugin):
    def __init__(self, runtime: Runtime, outside_lines: OutsideLines) -> None:
        self.runtime = runtime
        self.outside_lines = outside_lines

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.EXTEND, LabelOutsideLines(session, self.outside_lines)

    async def before_message(self, session: Session, message: e.MessageReceived) -> None:
        introduction.ask_once(session, message)

    async def save_facts(self, session: Session, facts: list[str]) -> None:
        """Into today's note, which is searched but is never in the prompt."""
        from assistant.features.memory.provenance import Provenance

        notebook = self.runtime.service(Notebook)
        try:
            async with self.runtime.service(Provenance).watching(session):
                today = Note(notebook.daily)
                today.add(self.runtime.secrets.mask("\n".join(facts)))
                await notebook.save([today], "saved facts before a compaction")
        except OSError as error:
            raise YabbyError(f"Its facts could not be saved: {error}.") from None

    def setup_facts(self) -> list[str]:
        waiting = len(self.runtime.service(Review).waiting())
        return [f"Notes that wait for /keep or `yabby memory review`: {waiting}"]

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
            self.runtime.service(Review).answered(event)

    def on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        rewritten = isinstance(event, e.Changed) and event.topic == "history"
        if not (rewritten and session and session.stored_profile.kind == "chat"):
            return
        if (self.runtime.home.root / "index.db").exists():
            from assistant.features.memory.recall import Recall

            self.runtime.service(Recall).outdate(session)
