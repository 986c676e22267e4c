"""Whether the owner typed a text in a session."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from assistant.core.authorship import not_typed_in
from assistant.runtime.session import Session

RECENT_MESSAGES = 200


def recent_owner_messages(session: Session) -> list[str]:
    """Newest first. They are the root session's, since a subagent's prompt is a model's words."""
    return session.runtime.events.owner_texts(session.root.id, RECENT_MESSAGES)


def owner_typed(session: Session, text: str) -> bool:
    """Whether `text` is nothing but whole sentences from the owner's recent messages here."""
    return not not_typed_by_owner(session, [text])


def not_typed_by_owner(session: Session, texts: Iterable[str]) -> list[str]:
    """Those of which `owner_typed` is not true."""
    return not_typed_in(recent_owner_messages(session), texts)


def only_adds_owners_words(session: Session, old: str, new: str) -> bool:
    """Whether every line stays, and the new ones are whole sentences that the owner typed."""
    after = _lines(new)
    added = []
    matcher = SequenceMatcher(None, _lines(old), after, autojunk=False)
    for kind, _, _, start, end in matcher.get_opcodes():
        if kind == "insert":
            added += after[start:end]
        elif kind != "equal":
            return False
    return owner_typed(session, "\n".join(added))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
