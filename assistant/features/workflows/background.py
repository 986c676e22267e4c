"""Waking the runs whose questions have a time limit, when a daemon starts."""

from assistant.features.workflows.store import WorkflowStore
from assistant.runtime.runtime import Runtime
from assistant.store.sessions import SessionStore


async def serve(runtime: Runtime) -> None:
    """A question's time limit is kept by a timer, which its run sets again when it is woken."""
    with_deadline = runtime.service(WorkflowStore).sessions_with_deadline()
    for row in runtime.service(SessionStore).in_state("waiting"):
        if row.id not in with_deadline:
            continue
        for waiter in runtime.sessions.get(row.name).lineage:  # all that wait for the run
            if waiter.conversation.turn:
                waiter.wake()
