"""Asking for the owner's name: once for each home, whether or not they give it."""

from assistant.core.events import MessageReceived
from assistant.runtime.session import Session

NOTE = "<note>Help first, then ask their name if you lack it, and Remember it.</note>"
ANSWERED_WITHIN = 3  # messages, counting the first
_ASKED_IN = "memory.asked_name"  # a session's id


def ask_once(session: Session, message: MessageReceived) -> None:
    db = session.runtime.db
    # Only the app, a shell and the chats say where the owner is; a program's message has no header.
    is_present = message.author == "owner" and message.header and not message.options
    if is_present and db.get(_ASKED_IN) is None and not session.profile.guest:
        db.put(_ASKED_IN, session.id)
        message.header += f" {NOTE}"


def has_just_asked(session: Session) -> bool:
    runtime = session.runtime
    if runtime.db.get(_ASKED_IN) != session.root.id:
        return False
    messages = runtime.events.owner_texts(session.root.id, ANSWERED_WITHIN + 1)
    return 1 < len(messages) <= ANSWERED_WITHIN
