"""Waking the runs whose questions have a time limit, when a daemon starts."""

from assistant.features.workflows.store import WorkflowStore
from assistant.runtime.runtime import Runtime
from assistant.store.activity import Activity


async def serve(runtime: Runtime) -> None:
    """A question's time limit is kept by a timer, which its run sets again when it is woken."""
    for session in runtime.service(WorkflowStore).sessions_with_deadline():
        activity = runtime.service(Activity).of(session)
        if activity.state != "waiting":
            continue
        for waiter in runtime.sessions.get(activity.name).lineage:  # all that wait for the run
            if waiter.conversation.turn:
                waiter.wake()
