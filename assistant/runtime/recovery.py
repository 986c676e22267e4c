"""What a runtime does on starting, whether or not the last one ended cleanly."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from assistant.core.text import shorten
from assistant.processes import kill_tree
from assistant.runtime import outage
from assistant.runtime.in_flight import CallsInFlight
from assistant.runtime.running import Running
from assistant.store.journal import DamagedSession
from assistant.store.processes import ProcessStore

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

RESUME_WITHIN = 3600  # seconds
MAX_RESUMES = 2


@contextmanager
def tracked(processes: ProcessStore, pid: int) -> Iterator[None]:
    """Note a process group for as long as it runs."""
    processes.add(pid, time.time())
    try:
        yield
    finally:
        # What the command did must not be lost to a full disk. Recovery checks a stale row.
        with suppress(sqlite3.DatabaseError):
            processes.remove(pid)


async def recover(runtime: Runtime) -> None:
    processes = runtime.service(ProcessStore)
    for pid, started in processes.start_times().items():
        if _is_ours(pid, started):
            kill_tree(pid)
        processes.remove(pid)
    runtime.service(CallsInFlight).count_cut_off()
    runtime.service(Running).report_cut_off()
    await resume_turns(runtime)


async def resume_turns(runtime: Runtime) -> None:
    store = runtime.session_store
    unfinished = [(runtime.sessions.get(row.name), row) for row in store.unfinished()]
    for session, row in unfinished:
        if session.busy:
            continue
        try:
            for member in session.lineage:
                member.load()
        except DamagedSession as error:
            runtime.notify_owner(str(error), "yabby", key=f"damaged:{session.id}")
            continue
        if session.parent and session.parent.conversation.turn:
            continue  # it goes on, or is given up, with the turn that waits for it
        if (since := outage.waiting_since(session)) is not None:
            if runtime.now() > outage.deadline(session, since):
                await _give_up(session, "waited for its model for as long as it may")
        elif row.state == "running" and row.resumes >= MAX_RESUMES:
            await _give_up(session, "was cut off again each time that it was resumed")
        elif row.state == "running" and not row.updated:  # as a restore leaves it
            await _give_up(session, "was under way when the backup was made, and may have ended")
        elif row.state == "running" and runtime.now() - row.updated > RESUME_WITHIN:
            await _give_up(session, "was cut off more than an hour ago")
        if runtime.is_daemon:
            store.count_resume(session.id)
            session.wake()


async def _give_up(session: Session, why: str) -> None:
    runtime = session.runtime
    name = session.name
    # A subagent's end reaches its parent, and a task's is delivered.
    is_reported = session.parent or session.stored_profile.started_by
    if (turn := session.conversation.turn) and not is_reported:
        task = f" Its task: {shorten(turn.messages[-1].text, 300)}" if turn.messages else ""
        offer = f'\n\nTo go on with it: `yabby run --session {name} "go on"`'
        runtime.notify_owner(
            f"The work of {session.profile.label or f'chat {name}'} {why}, so it was not resumed."
            f"{task}{offer if session.profile.kind in ('chat', 'workflow') else ''}",
            "yabby",
            key=f"gave-up:{session.id}:{runtime.journal.turn_start(session.id)}",
        )
    if turn:
        await session.stop(f"This turn {why}.", "interrupted", keep_queue=True)


def _is_ours(pid: int, started: float) -> bool:
    """Whether the number still means the group that we started, and not a later process."""
    import psutil

    if started < psutil.boot_time():
        return False
    try:
        return psutil.Process(pid).create_time() < started + 3  # the system's clock is coarse
    except psutil.Error:
        # Its leader is gone. Members may remain, but after long the number may have gone round.
        return time.time() - started < RESUME_WITHIN
