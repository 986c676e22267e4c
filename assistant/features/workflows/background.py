"""Waking the runs whose questions have a time limit, when a daemon starts."""

from assistant.runtime.runtime import Runtime


async def serve(runtime: Runtime) -> None:
    """A question's time limit is kept by a timer, which its run sets again when it is woken."""
    query = """select sessions.name from workflow_runs join sessions on sessions.id = session
        where timed and state = 'waiting'"""
    for row in runtime.db.rows(query):
        for waiter in runtime.sessions.get(row["name"]).lineage:  # all that wait for the run
            if waiter.conversation.turn:
                waiter.wake()
