"""Questions that wait for the owner."""

from typing import Any

import msgspec

from assistant.core.errors import UsageError
from assistant.core.events import Answer
from assistant.core.messages import Json
from assistant.runtime import answers
from assistant.runtime.runtime import Runtime


def list_(runtime: Runtime, session: str | None = None) -> list[Json]:
    """Oldest first: all of them, or those of one session and the sessions that work for it."""
    if session is None:
        return runtime.approvals.waiting()
    return runtime.sessions.get(session).waiting_approvals()


def answer(runtime: Runtime, id: str, **fields: Any) -> Json:
    """The fields are Answer's. Gives the `session` to follow, if a turn goes on, from `after`."""
    try:
        given = msgspec.convert(fields, Answer)
    except msgspec.ValidationError as error:
        raise UsageError(f"Bad answer: {error}") from None
    after = runtime.journal.last_seq()
    session = answers.answer(runtime, id, given)
    goes_on = session.conversation.turn or session.conversation.due_calls()
    return {"session": session.name if goes_on else None, "after": after}
