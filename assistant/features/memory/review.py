"""Notes that outside text may have shaped. They stay out of the prompt until the owner says yes."""

from collections.abc import Sequence

from assistant.core import events as e
from assistant.core.authorship import sentences
from assistant.core.errors import ToolError, UsageError
from assistant.core.messages import ToolCall
from assistant.core.turn import new_id
from assistant.features.memory.api import describe_note
from assistant.features.memory.notes import Note, Notebook
from assistant.features.memory.pastes import mostly_within
from assistant.features.memory.store.unreviewed import StoredNote, UnreviewedStore
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

MAX_WAITING = 200
ON_A_CARD = 10
OFFER_HOURS = range(9, 21)
SESSION = "memory:review"
_LAST_OFFER = "memory.offered"  # its day


def _is_saved(note: StoredNote, memory: Note) -> bool:
    """In the same sentences or, if it is a correction that has been made since, in like words."""
    if memory.entries_with(note.replaces.splitlines()):
        return False
    entries = list(memory.entries())
    if note.replaces:
        return all(mostly_within(line, entries) for line in note.text.splitlines())
    return set(sentences("\n".join(entries))).issuperset(sentences(note.text))


class Review:
    def __init__(self, runtime: Runtime, store: UnreviewedStore, notebook: Notebook) -> None:
        self.runtime = runtime
        self.store = store
        self.notebook = notebook

    def waiting(self) -> list[StoredNote]:
        return self.store.in_state("new", "offered")

    def hold(self, session: Session, text: str, replaces: str = "", section: str = "") -> None:
        if self.store.count() >= MAX_WAITING:
            raise ToolError(
                f"Not saved: {MAX_WAITING} notes already wait in `yabby memory review`."
            )
        section = self.runtime.secrets.mask(section)
        self.store.add(self.runtime.now(), session.name, text, replaces, section)
        self.runtime.changed("memory")

    async def decide(self, ids: Sequence[int], accept: bool) -> None:
        if unknown := set(ids) - {note.id for note in self.waiting()}:
            raise UsageError(f"There is no unreviewed note {min(unknown)}.")
        with self.runtime.db.atomic():
            self._settle(ids, accept)
            self._cancel_approvals(ids)
        await self.write_accepted()

    async def drop_saved(self, session: Session) -> None:
        """Drop the waiting notes that would no longer change the session's lasting facts."""
        file = self.notebook.lasting_for(session)
        memory = Note(file)
        saved = [
            note.id
            for note in self.waiting()
            if _is_saved(note, memory)
            and self.notebook.lasting_for(self.runtime.sessions.find(note.session)) == file
        ]
        if saved:
            await self.decide(saved, accept=False)

    def answered(self, event: e.ApprovalAnswered) -> None:
        """Inside the transaction that stores the owner's answer."""
        self._settle(event.approval.call.input["notes"], event.answer.allow)
        self.runtime.db.after_commit(lambda: self.runtime.spawn(self.write_accepted()))

    async def write_accepted(self) -> None:
        """Safe to repeat, so a kill between the answer and the write loses nothing."""
        for note in self.store.in_state("accepted"):
            file = self.notebook.lasting_for(self.runtime.sessions.find(note.session))
            await self.notebook.remember(file, note.text, note.replaces, note.section)
            self.store.delete([note.id])

    def offer(self) -> None:
        """Ask the owner about new notes: once a day at most, and not at night."""
        db = self.runtime.db
        now = self.runtime.local_now()
        new = self.store.in_state("new")[:ON_A_CARD]
        if not new or now.hour not in OFFER_HOURS or db.get(_LAST_OFFER) == str(now.date()):
            return
        reason = (
            "They may come from outside text or from a paste. "
            "Deny drops them; `yabby memory review` takes them one by one."
        )
        ids = [note.id for note in new]
        call = ToolCall(new_id(), "Memory review", {"notes": ids})
        preview = "\n".join(describe_note(note.shown()) for note in new)
        with db.atomic():
            db.put(_LAST_OFFER, str(now.date()))
            self.store.set_state(ids, "offered")
            session = self.runtime.sessions.open(SESSION, Profile(kind="memory", label="memory"))
            asking = e.Decision("ask", reason, preview=preview, title="Keep these in MEMORY.md?")
            session.request_approval(call, asking, "memory")

    def _settle(self, ids: Sequence[int], accept: bool) -> None:
        if accept:
            self.store.set_state(ids, "accepted")
        else:
            self.store.delete(ids)
        self.runtime.changed("memory")

    def _cancel_approvals(self, ids: Sequence[int]) -> None:
        """Those that show a note which has been settled elsewhere."""
        if session := self.runtime.sessions.find(SESSION):
            for card in self.runtime.approvals.waiting(session.id):
                if set(card["input"]["notes"]) & set(ids):
                    session.record(e.ApprovalCancelled(card["id"]))
