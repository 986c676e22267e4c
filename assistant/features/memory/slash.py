"""Accepting a waiting note without leaving the conversation."""

from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from assistant.core.text import as_code
from assistant.features.memory.api import describe_note
from assistant.features.memory.review import Review
from assistant.features.memory.store.unreviewed import StoredNote
from assistant.runtime.session import Session
from assistant.runtime.slash import command


@command("keep", "[NUMBER ...]")
async def keep(session: Session, text: str, message: MessageReceived) -> str:
    """Save a note that waits for review, or list those that wait."""
    review = session.runtime.service(Review)
    waiting = {str(note.id): note for note in review.waiting()}
    if not waiting:
        return "No note waits for review."
    numbers = dict.fromkeys(text.replace(",", " ").split())
    if not numbers:
        return f"These wait. /keep and a number saves one.\n\n{_listed(list(waiting.values()))}"
    if not numbers.keys() <= waiting.keys():
        raise UsageError("Give the number of a note that waits. /keep alone lists them.")
    notes = [waiting[number] for number in numbers]
    await review.decide([note.id for note in notes], accept=True)
    return f"Saved:\n\n{_listed(notes)}"


def _listed(notes: list[StoredNote]) -> str:
    return as_code(describe_note(note.shown()) for note in notes)
