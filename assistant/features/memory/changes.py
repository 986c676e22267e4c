"""What has lately been changed in memory, and taking back a note that waits for review."""

import re
from collections.abc import Sequence
from difflib import unified_diff
from pathlib import Path

from assistant.changes.files import Files
from assistant.changes.kinds import Attempt, Kind, Left, Reversed, Step
from assistant.changes.record import Record
from assistant.features.memory.api import MemoryChange
from assistant.features.memory.review import Review
from assistant.features.memory.store.unreviewed import StoredNote
from assistant.files import read_note, write_atomically
from assistant.permissions.gate import Gate
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

# Between the parts of a kept note. It is plain text, since `forget` may erase sentences from it.
SEPARATOR = "\N{SYMBOL FOR RECORD SEPARATOR}"
LOOKED_AT = 1000  # of the newest changes
MAX_SHOWN = 300  # characters of a waiting note, in a receipt
# It could pass for the receipt's own offer, or hide words where the receipt is shown as Markdown.
_MISLEADING = re.compile(r"/keep|\]\(|<!--", re.IGNORECASE)


class RecentChanges:
    def __init__(self, runtime: Runtime, record: Record, files: Files) -> None:
        self.runtime = runtime
        self.record = record
        self.files = files

    def last_turn(self, session: int, file: Path) -> int | None:
        """The last turn of a conversation that changed a file, even if that was undone."""
        record = self.record
        real = file.resolve()
        for change in record.store.newest(session, LOOKED_AT):
            steps = record.steps_of(change) if change.turn and change.kind == Files.name else []
            if real in self.files.paths(steps):
                return change.turn
        return None

    def newest(self, limit: int) -> list[MemoryChange]:
        """A diff runs to the next kept version, so it may hold later edits by hand."""
        record = self.record
        workspace = self.runtime.workspace
        own = {(workspace.root / name).resolve() for name in ("MEMORY.md", "USER.md")}
        later: dict[Path, list[str]] = {}
        found: list[MemoryChange] = []
        for change in record.store.newest(None, LOOKED_AT):
            steps = record.steps_of(change) if change.kind == Files.name else []
            names: list[str] = []
            diff: list[str] = []
            for step, path in zip(steps, self.files.paths(steps), strict=True):
                if path not in own and not path.is_relative_to(workspace.root / "memory"):
                    continue
                name = workspace.show(path)
                names.append(name)
                before = _lines(record.folder / step.kept) if step.kept else []
                after = later[path] if path in later else _lines(path)
                if step.undone:  # its copy is the version that undo took away
                    before, after = after, before
                later[path] = before
                diff += unified_diff(before, after, name, name, n=1, lineterm="")
            if names:
                found.append(
                    MemoryChange(
                        id=change.id,
                        time=change.time,
                        label=change.label,
                        paths=names,
                        undone=change.undone,
                        diff="\n".join(diff),
                    )
                )
            if len(found) == limit:
                break
        return found


def _lines(path: Path) -> list[str]:
    return read_note(path).splitlines() if path.is_file() else []


class HeldNote(Step):
    """While it is undone, `kept` has the note's text, the line that it replaces and its section."""

    id: int
    session: str


def _label(note: StoredNote) -> str:
    """It gives the number to accept only where it shows all that would be saved."""
    replaces = f' in place of "{note.replaces}"' if note.replaces else ""
    shown = " ".join(f'"{note.text}"{replaces}'.split())
    if len(shown) > MAX_SHOWN or _MISLEADING.search(shown):
        return "not saved yet: a note that may not be your own words. /keep shows it"
    return f"not saved yet, as it may not be your own words: {shown}. /keep {note.id} saves it"


class HeldNotes(Kind[HeldNote]):
    name = "review"
    step_type = HeldNote

    def __init__(self, runtime: Runtime, review: Review, record: Record) -> None:
        super().__init__(runtime)
        self.sessions = runtime.sessions
        self.review = review
        self.record = record

    def hold(self, session: Session, text: str, replaces: str = "", section: str = "") -> None:
        """Hold a note for review, as a change of the session's turn."""
        self.review.hold(session, text, replaces, section)
        if note := self._find(text, replaces):
            self.record.add(self.name, [HeldNote(note.id, session.name)], _label(note), session)

    def _find(self, text: str, replaces: str) -> StoredNote | None:
        same = (n for n in self.review.waiting() if (n.text, n.replaces) == (text, replaces))
        return next(same, None)

    def may_reverse_unasked(self, gate: Gate, steps: Sequence[HeldNote]) -> bool:
        return True

    def deed(self, label: str) -> str:
        return "held a note for review, which /keep shows"  # it has a new number

    async def reverse(
        self, steps: Sequence[tuple[HeldNote, Attempt]]
    ) -> list[Reversed[HeldNote] | Left]:
        return [await self._reverse(step, attempt.spare) for step, attempt in steps]

    async def _reverse(self, step: HeldNote, spare: Path) -> Reversed[HeldNote] | Left:
        name = "the note for review"
        if step.kept:
            parts = read_note(self.folder / step.kept).rsplit(SEPARATOR, 2)
            text, replaces, section = (part.strip() for part in parts)
            if not text:
                return Left(name, "it has been forgotten since.")
            session = self.sessions.find(step.session) or self.sessions.open("main")
            self.review.hold(session, text, replaces, section)
            held = self._find(text, replaces)
            return Reversed(HeldNote(held.id if held else step.id, step.session), name)
        note = next((note for note in self.review.waiting() if note.id == step.id), None)
        if not note:
            return Left(name, "you have reviewed it since.")
        parts = [note.text, note.replaces, note.section]
        write_atomically(spare, f"\n\n{SEPARATOR}\n\n".join(parts))
        await self.review.decide([step.id], accept=False)
        return Reversed(HeldNote(step.id, step.session, kept=spare.name), name, "Removed")
