"""A run as clients and the owner see it."""

import msgspec

from assistant.core.messages import Json
from assistant.features.workflows.progress import RunProgress, Step
from assistant.features.workflows.runs import Run
from assistant.features.workflows.spec import Graph, InvalidWorkflow, Node
from assistant.features.workflows.values import as_text
from assistant.store.sessions import FAMILY

# Until the runner has stored how a run ended, its session tells.
LISTING = """select workflow_runs.id, workflow_runs.name, sessions.name as session, origin,
    created, updated, coalesce(status, iif(state != 'idle', state, iif(queued, 'running',
    'blocked'))) as status, iif(status is null and state = 'idle' and not queued,
    case ending when 'stopped' then 'cancelled' when 'budget' then 'budget_exhausted'
    else 'interrupted' end, reason) as reason
    from workflow_runs join (select *,
        exists (select 1 from queue where session = sessions.id and queue.state = 'waiting')
        as queued,
        (select body ->> 'status' from events where session = sessions.id and rewound = 0
        and type = 'turn_ended' order by id desc limit 1) as ending
    from sessions) as sessions on sessions.id = workflow_runs.session"""


def invalid(error: InvalidWorkflow) -> Json:
    said = {"reason": error.reason, "detail": str(error)}
    return {"id": None, "status": "invalid", "state": {}, **said}


def result(run: Run, progress: RunProgress | None = None) -> Json:
    progress = progress or run.progress()
    row = run.runtime.db.row(f"{LISTING} where workflow_runs.id = ?", run.id) or {}
    stop, detail, text = progress.stop, None, ""
    if stop or row["status"] == "completed":
        detail, text = stop and stop.detail, summary(run, progress)
    elif row["status"] == "blocked":
        detail = _last_reason(run)
        text = held(run, detail)
    return row | {
        "state": progress.state(),
        "detail": detail,
        "node": stop and stop.node,
        "failure": stop and stop.failure,
        "steps": progress.spent_steps,
        "cost": run.session.total_cost(),
        "text": text,
    }


def _last_reason(run: Run) -> str:
    query = """select body ->> 'reason' from events where session = ? and rewound = 0
        and type = 'turn_ended' order by id desc limit 1"""
    return run.runtime.db.value(query, run.session.id) or ""


def held(run: Run, why: str) -> str:
    """For a run that stopped short of its end."""
    offer = f"`yabby workflow resume {run.id}` goes on from there."
    return f"Workflow {run.name} (run {run.id}) has stopped. {why}\n{offer}"


def summary(run: Run, progress: RunProgress) -> str:
    """Why it is blocked, or else what its last nodes wrote."""
    title, graph = f"Workflow {run.name} (run {run.id})", run.graph
    if stop := progress.stop:
        label = f", {stop.failure}" if stop.failure else ""
        return f"{title} is blocked ({stop.reason}{label}). {stop.detail}"
    texts = [as_text(progress.values[key]) for key in graph.results if key in progress.values]
    return "\n\n".join(filter(None, texts)) or f"{title} is complete."


def outline(graph: Graph) -> list[Json]:
    """The nodes, each after those that it depends on."""
    return [_node(graph, graph.nodes[id]) for id in graph.order]


def _node(graph: Graph, node: Node) -> Json:
    shown = ("id", "kind", "inputs", "writes", "for_each", "when", "requires", "workflow")
    return {name: getattr(node, name) for name in shown} | {
        "depends_on": graph.before[node.id],
        "retry": node.on_fail.retry if node.on_fail else [],
        "max_rounds": node.on_fail and node.on_fail.max_rounds,
    }


def details(run: Run) -> Json:
    steps = run.steps()
    progress = RunProgress(run.graph, run.inputs, steps)
    found, nodes = result(run, progress), outline(run.graph)
    due, asked = {unit.node for unit in progress.due()}, _asking(run)
    own: dict[str, list[Step]] = {id: [] for id in run.graph.nodes}
    for step in steps:
        own[step.node].append(step)
    for node in nodes:
        id, state = node["id"], "pending"
        if id == found["node"]:
            state = "failed"
        elif id in progress.finished:
            state = "skipped" if all(step.status == "skipped" for step in own[id]) else "done"
        elif id in due and found["status"] in ("running", "waiting"):
            state = "waiting" if id in asked else "running"
        node["state"], node["cost"] = state, sum((step.cost for step in own[id]), 0.0)
        node["output"] = {
            key: found["state"][key] for key in node["writes"] if key in found["state"]
        }
        node["runs"] = sum(step.status in ("done", "failed") for step in own[id])
    return found | {"goal": run.graph.spec.graph.goal, "nodes": nodes}


def _asking(run: Run) -> set[str]:
    """The nodes that wait for the owner. An attempt's key, and its session's name, hold the id."""
    keys = [
        id for id, question in run.session.conversation.questions.items() if not question.answer
    ]
    query = "select name from sessions where profile ->> 'parent' = ? and state = 'waiting'"
    keys += [name.partition(":")[2] for (name,) in run.runtime.db.run(query, run.session.name)]
    return {key.partition("@")[0].partition("[")[0] for key in keys}


def history(run: Run, states: bool) -> list[Json]:
    progress, rows = RunProgress(run.graph, run.inputs), []
    for step in run.steps():
        going = not progress.stop
        progress.apply(step)
        stop = progress.stop if going else None
        row = msgspec.structs.asdict(step) | {"step": progress.count, "cost": float(step.cost)}
        row |= {"reason": stop and stop.reason, "failure": stop and stop.failure}
        rows.append(row | ({"state": progress.state()} if states else {}))
    return rows


def trace(run: Run) -> list[Json]:
    """Every stored event of the run and of the sessions that worked for it, in order."""
    query = f"""{FAMILY} select name, events.id, time, body from family
        cross join events on events.session = family.id order by events.id"""
    rows = run.runtime.db.run(query, run.session.id)
    return [
        {"session": name, "seq": seq, "time": time, "event": msgspec.Raw(body)}
        for name, seq, time, body in rows
    ]
