"""Memory's upkeep, and keeping the index and the unreviewed notes in step with the journal."""

import asyncio

from assistant.core import events as e
from assistant.features.memory.labels import Labels
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

FIRST_WAIT = 120  # seconds; starting stays quick, and a daemon that keeps failing spends nothing
WAIT = 1800  # timers stand still while a laptop sleeps, so the wall clock is looked at this often


def install(runtime: Runtime) -> None:
    index = runtime.home.root / "index.db"

    def on_record(session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, e.ApprovalAnswered) and event.approval.kind == "memory":
            from assistant.features.memory.review import answered

            answered(runtime, event)

    def on_event(session: Session | None, event: e.Event, seq: int | None) -> None:
        rewritten = isinstance(event, e.Changed) and event.topic == "history"
        if rewritten and session and session.stored_profile.kind == "chat" and index.exists():
            from assistant.features.memory.recall import Recall

            runtime.part(Recall).outdate(session)

    runtime.middleware.append(Labels)
    runtime.on_record.append(on_record)
    runtime.on_event.append(on_event)


async def serve(runtime: Runtime) -> None:
    from assistant.features.memory import upkeep

    if runtime.db.get("memory.night") is None:  # a new home's first tidy is after its first day
        runtime.db.put("memory.night", upkeep.night(runtime))
    await asyncio.sleep(FIRST_WAIT)
    while True:
        await upkeep.attempt(runtime)
        await asyncio.sleep(WAIT)
