"""Notes that outside text may have shaped. They stay out of the prompt until the owner says yes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from assistant.core import events as e
from assistant.core.errors import ToolError, UsageError
from assistant.core.messages import Json, ToolCall
from assistant.core.turn import new_id
from assistant.features.memory import notes
from assistant.runtime.profile import Profile

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

MAX_WAITING = 200
ON_A_CARD = 10
SESSION = "memory:review"


def waiting(runtime: Runtime) -> list[Json]:
    return runtime.db.rows(
        "select id, time, session, text, replaces from unreviewed where state != 'accepted'"
    )


def hold(session: Session, text: str, replaces: str, section: str) -> None:
    runtime = session.runtime
    if runtime.db.value("select count(*) from unreviewed") >= MAX_WAITING:
        raise ToolError(f"Not saved: {MAX_WAITING} notes already wait in `yabby memory review`.")
    runtime.db.run(
        """insert or ignore into unreviewed (time, session, text, replaces, section)
        values (?, ?, ?, ?, ?)""",
        *(runtime.now(), session.name, text, replaces, runtime.secrets.mask(section)),
    )
    runtime.changed("memory")


async def decide(runtime: Runtime, ids: Sequence[int], accept: bool) -> None:
    if unknown := set(ids) - {row["id"] for row in waiting(runtime)}:
        raise UsageError(f"There is no unreviewed note {min(unknown)}.")
    with runtime.db.atomic():
        _settle(runtime, ids, accept)
        _withdraw(runtime, ids)
    await write_accepted(runtime)


def answered(runtime: Runtime, event: e.ApprovalAnswered) -> None:
    """Inside the write that stores the answer to a card."""
    _settle(runtime, event.approval.call.input["notes"], event.answer.allow)
    runtime.db.after_commit(lambda: runtime.spawn(write_accepted(runtime)))


async def write_accepted(runtime: Runtime) -> None:
    """Safe to repeat, so a kill between the answer and the write loses nothing."""
    for row in runtime.db.rows("select * from unreviewed where state = 'accepted'"):
        await notes.remember(runtime, row["text"], row["replaces"], row["section"])
        runtime.db.run("delete from unreviewed where id = ?", row["id"])


def offer(runtime: Runtime) -> None:
    """Put one card to the owner: once a day at most, by day, and only with something new."""
    db, now = runtime.db, runtime.local_now()
    new = db.rows("select * from unreviewed where state = 'new' limit ?", ON_A_CARD)
    if not new or not 9 <= now.hour < 21 or db.get("memory.offered") == str(now.date()):
        return
    reason = (
        "Keep these in MEMORY.md? They may come from outside text or from a paste. "
        "Deny drops them; `yabby memory review` takes them one by one."
    )
    call = ToolCall(new_id(), "Memory review", {"notes": [row["id"] for row in new]})
    with db.atomic():
        db.put("memory.offered", str(now.date()))
        for row in new:
            db.run("update unreviewed set state = 'offered' where id = ?", row["id"])
        session = runtime.sessions.open(SESSION, Profile(kind="memory", label="memory"))
        preview = "\n".join(map(describe, new))
        session.put_question(call, e.Decision("ask", reason, preview=preview), "memory")


def describe(row: Json) -> str:
    replaces = f" (replaces: {row['replaces']})" if row["replaces"] else ""
    return f"{row['id']}. {row['text']}{replaces}"


def _settle(runtime: Runtime, ids: Sequence[int], accept: bool) -> None:
    change = "update unreviewed set state = 'accepted'" if accept else "delete from unreviewed"
    for id in ids:
        runtime.db.run(f"{change} where id = ?", id)
    runtime.changed("memory")


def _withdraw(runtime: Runtime, ids: Sequence[int]) -> None:
    """Cancel cards that show a note which has been settled elsewhere."""
    if session := runtime.sessions.find(SESSION):
        for card in runtime.approvals.waiting(session.id):
            if set(card["input"]["notes"]) & set(ids):
                session.record(e.ApprovalCancelled(card["id"]))
