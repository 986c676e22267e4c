"""Workflows and their runs.

A run is a session: `watch` its `session` for live events. Those of the run itself include `marked`
events named `workflow_node_started` and `workflow_step` (with `node` and `item`), and it stops at
`turn_paused` or `turn_ended`. Tokens come as `text_delta` from sessions whose `parent` it is, named
`workflow-RUN:NODE@N` or `workflow-RUN:NODE[ITEM]@N`. Any change is also announced under the topic
"workflows". Its questions are `approvals.list(session=...)`, answered like any other.
"""

from assistant.core.messages import Json
from assistant.features.workflows import library, report
from assistant.features.workflows.runs import TOPIC, Run, open_run
from assistant.features.workflows.spec import InvalidWorkflow
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime


def list_(runtime: Runtime) -> list[Json]:
    """The workspace's files, each as `check` gives it, with its `path`."""
    found = library.files(runtime.workspace.root / "workflows").items()
    return [check(runtime, str(path)) | {"name": name, "path": str(path)} for name, path in found]


def check(runtime: Runtime, source: str) -> Json:
    """By name or absolute path: `status` (valid or invalid), `reason`, `detail`, `goal`, `inputs`
    and `nodes`, each with `id`, `kind`, `depends_on`, `inputs`, `writes` and `retry`."""
    try:
        graph = library.Loader(runtime).load(source)
    except InvalidWorkflow as error:
        return report.invalid(error) | {"goal": "", "inputs": [], "nodes": []}
    header = graph.spec.graph
    found = {"name": graph.name, "status": "valid", "reason": None, "detail": None}
    return found | {"goal": header.goal, "inputs": header.inputs, "nodes": report.outline(graph)}


async def start(
    runtime: Runtime,
    source: str,
    inputs: Json | None = None,
    key: str | None = None,
    model: str | None = None,
    outside: bool = False,
    report_to: str | None = None,
) -> Json:
    """Start a run, once for each `key`, and do not wait. `report_to` is a conversation to tell.

    Gives what `result` does and `after`, the event to watch from; or the status `invalid`.
    """
    after, inputs = runtime.journal.last_seq(), inputs or {}
    try:
        run = open_run(runtime, source, inputs, Profile(model=model), key, report_to=report_to)
    except InvalidWorkflow as error:
        return report.invalid(error)
    await run.start(outside=outside)
    unused = [name for name in inputs if name not in run.inputs]
    await runtime.db.sync()
    return result(runtime, run.id) | {"after": after, "unused": unused}


def resume(runtime: Runtime, id: str) -> Json:
    """Go on with a run that waits, was cut off, was cancelled or met a spending cap.

    Answers as `start` does.
    """
    after = runtime.journal.last_seq()
    Run(runtime, id).resume()
    return result(runtime, id) | {"after": after}


def fork(runtime: Runtime, id: str, step: int | None = None, key: str | None = None) -> Json:
    """A new run from the state after `step` (default: just before it was blocked), started."""
    return resume(runtime, Run(runtime, id).fork(step, key).id)


async def cancel(runtime: Runtime, id: str) -> Json:
    await Run(runtime, id).session.stop("The run was cancelled.")
    runtime.changed(TOPIC)
    return result(runtime, id)


async def wait(runtime: Runtime, id: str) -> Json:
    """The `result`, once the run has ended or waits for the owner."""
    session = Run(runtime, id).session
    while session.busy:
        await session.settled()
    session.checkpoint()
    return result(runtime, id)


def result(runtime: Runtime, id: str) -> Json:
    """`id`, `name`, `session`, `status` (running, waiting, completed or blocked), `reason`,
    `state`, `cost`, `steps` and `text`; if it is blocked, also `detail`, `node` and `failure`."""
    return report.result(Run(runtime, id))


def show(runtime: Runtime, id: str) -> Json:
    """The `result`, with `nodes` as in `check`. Each also has `state` (pending, running, waiting,
    done, skipped or failed), `output` (by key), `cost` and `runs`."""
    return report.details(Run(runtime, id))


def runs(runtime: Runtime, name: str | None = None, limit: int = 100) -> list[Json]:
    """Newest first: `id`, `name`, `session`, `status`, `reason`, `created`, `updated`, `cost`."""
    query = f"""{report.LISTING} where ?1 is null or workflow_runs.name = ?1 collate nocase
        order by sessions.id desc limit ?2"""
    rows = runtime.db.rows(query, name, limit)
    return [row | {"cost": runtime.sessions.get(row["session"]).total_cost()} for row in rows]


def history(runtime: Runtime, id: str, states: bool = False) -> list[Json]:
    """A run's steps in order; with `states`, each with the `state` after it."""
    return report.history(Run(runtime, id), states)


def trace(runtime: Runtime, id: str) -> list[Json]:
    """Every event of a run and of its nodes, in order."""
    return report.trace(Run(runtime, id))


async def prune(runtime: Runtime, days: float = 30) -> list[str]:
    """Delete the runs that ended more than `days` ago, with their nodes. Gives their ids."""
    from assistant.store.pruning import give_space_back

    query = """select workflow_runs.id, sessions.name from workflow_runs join sessions
        on sessions.id = session where state = 'idle' and updated <= ? and not exists
        (select 1 from sessions as above where above.name = sessions.profile ->> 'parent'
        and (above.state != 'idle' or above.profile ->> 'kind' = 'workflow'))"""
    rows = runtime.db.rows(query, runtime.now() - days * 86400)
    for row in rows:
        if session := runtime.sessions.find(row["name"]):
            await runtime.sessions.delete(session)
    await give_space_back(runtime.db)
    runtime.changed(TOPIC)
    return [row["id"] for row in rows]
