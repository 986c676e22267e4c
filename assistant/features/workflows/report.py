"""A run as clients and the owner see it."""

from assistant.core.events import TurnEnded
from assistant.features.workflows import api
from assistant.features.workflows.progress import RunProgress, StepOutcome
from assistant.features.workflows.runs import WorkflowRun, WorkflowRuns
from assistant.features.workflows.spec import Graph, InvalidWorkflow, Node
from assistant.features.workflows.store import RunRow
from assistant.features.workflows.values import as_text
from assistant.store.events import Events
from assistant.store.queue import Queue
from assistant.store.sessions import SessionRow
from assistant.store.usage import UsageStore

# Why a run stopped short of its end, by the status of its session's last turn.
_STOP_REASONS = {"stopped": "cancelled", "budget": "budget_exhausted"}


class RunSummaries:
    def __init__(self, runs: WorkflowRuns, events: Events, queue: Queue, usage: UsageStore) -> None:
        self.runs = runs
        self.events = events
        self.queue = queue
        self.usage = usage

    def summary(self, row: RunRow) -> api.RunSummary:
        session = self.runs.session_row(row.session)
        status, reason = self._status_and_reason(row, session)
        return api.RunSummary(
            id=row.id,
            name=row.name,
            session=session.name,
            origin=row.origin,
            created=session.created,
            updated=session.updated,
            status=status,
            reason=reason,
            cost=self.usage.family_cost(row.session),
        )

    def _status_and_reason(
        self, row: RunRow, session: SessionRow
    ) -> tuple[api.RunStatus, str | None]:
        """Until the runner has stored how a run ended, its session tells."""
        if row.status:
            return row.status, row.reason
        if session.state != "idle":
            return session.state, None
        if self.queue.count(row.session):
            return "running", None
        ended = self.events.latest(row.session, TurnEnded)
        return "blocked", _STOP_REASONS.get(ended.event.status if ended else "", "interrupted")

    def result(self, id: str) -> api.RunResult:
        run = self.runs.get(id)
        return self._result(run, run.progress())

    def _result(self, run: WorkflowRun, progress: RunProgress) -> api.RunResult:
        summary = self.summary(run.row)
        stop = progress.stop
        detail = stop.detail if stop else None
        text = ""
        if stop or summary["status"] == "completed":
            text = final_text(run, progress)
        elif summary["status"] == "blocked":
            ended = self.events.latest(run.session.id, TurnEnded)
            detail = ended.event.reason if ended else ""
            text = stopped_text(run, detail)
        return {
            **summary,
            "state": progress.state(),
            "detail": detail,
            "node": stop.node if stop else None,
            "failure": stop.failure if stop else None,
            "steps": progress.spent_steps,
            "text": text,
        }

    def details(self, run: WorkflowRun) -> api.RunDetails:
        steps = run.steps()
        progress = RunProgress(run.graph, run.inputs, steps)
        result = self._result(run, progress)
        values = result["state"]
        is_under_way = result["status"] in ("running", "waiting")
        due = {unit.node for unit in progress.due()} if is_under_way else set()
        waiting = self._waiting_nodes(run)
        steps_of: dict[str, list[StepOutcome]] = {id: [] for id in run.graph.nodes}
        for step in steps:
            steps_of[step.node].append(step)

        def state_of(id: str) -> api.NodeState:
            if id == result["node"]:
                return "failed"
            if id in progress.finished:
                was_skipped = all(step.status == "skipped" for step in steps_of[id])
                return "skipped" if was_skipped else "done"
            if id in due:
                return "waiting" if id in waiting else "running"
            return "pending"

        nodes: list[api.NodeReport] = [
            {
                **node,
                "state": state_of(node["id"]),
                "cost": sum((step.cost for step in steps_of[node["id"]]), 0.0),
                "output": {key: values[key] for key in node["writes"] if key in values},
                "runs": sum(step.status in ("done", "failed") for step in steps_of[node["id"]]),
            }
            for node in outline(run.graph)
        ]
        return {**result, "goal": run.graph.spec.graph.goal, "nodes": nodes}

    def _waiting_nodes(self, run: WorkflowRun) -> set[str]:
        """Those that wait for the owner. An attempt's key, and its session's name, hold the id."""
        questions = run.session.conversation.approvals
        keys = [key for key, question in questions.items() if not question.answer]
        children = self.runs.session_store.children(run.session.name)
        keys += [child.name.partition(":")[2] for child in children if child.state == "waiting"]
        return {key.partition("@")[0].partition("[")[0] for key in keys}

    def trace(self, run: WorkflowRun) -> list[api.TraceEntry]:
        """Every stored event of the run and of the sessions that worked for it, in order."""
        return [
            api.TraceEntry(session=name, seq=stored.seq, time=stored.time, event=stored.event)
            for name, stored in self.events.of_family(run.session.id)
        ]


def not_started(error: InvalidWorkflow) -> api.NotStarted:
    return api.NotStarted(
        id=None, status="invalid", state={}, reason=error.reason, detail=str(error)
    )


def stopped_text(run: WorkflowRun, why: str) -> str:
    """For a run that stopped short of its end."""
    offer = f"`yabby workflow resume {run.id}` goes on from there."
    return f"Workflow {run.name} (run {run.id}) has stopped. {why}\n{offer}"


def final_text(run: WorkflowRun, progress: RunProgress) -> str:
    """Why it is blocked, or else what its last nodes wrote."""
    title = f"Workflow {run.name} (run {run.id})"
    if stop := progress.stop:
        label = f", {stop.failure}" if stop.failure else ""
        return f"{title} is blocked ({stop.reason}{label}). {stop.detail}"
    texts = [as_text(progress.values[key]) for key in run.graph.results if key in progress.values]
    return "\n\n".join(filter(None, texts)) or f"{title} is complete."


def outline(graph: Graph) -> list[api.NodeOutline]:
    """The nodes, each after those that it depends on."""
    return [_node_outline(graph, graph.nodes[id]) for id in graph.order]


def _node_outline(graph: Graph, node: Node) -> api.NodeOutline:
    return api.NodeOutline(
        id=node.id,
        kind=node.kind,
        inputs=node.inputs,
        writes=node.writes,
        for_each=node.for_each,
        when=node.when,
        requires=node.requires,
        workflow=node.workflow,
        depends_on=graph.before[node.id],
        retry=node.on_fail.retry if node.on_fail else [],
        max_rounds=node.on_fail.max_rounds if node.on_fail else None,
    )


def history(run: WorkflowRun, with_states: bool) -> list[api.StepRecord]:
    progress = RunProgress(run.graph, run.inputs)
    records: list[api.StepRecord] = []
    for step in run.steps():
        had_stopped = progress.stop is not None
        progress.apply(step)
        stop = None if had_stopped else progress.stop
        record = api.StepRecord(
            step=progress.count,
            node=step.node,
            item=step.item,
            status=step.status,
            writes=step.writes,
            verdict=step.verdict,
            error=step.error,
            reason=stop.reason if stop else None,
            failure=stop.failure if stop else None,
            cost=float(step.cost),
            seconds=step.seconds,
            session=step.session,
            outside=step.outside,
            copied=step.copied,
        )
        if with_states:
            record = api.StepWithState(**record, state=progress.state())
        records.append(record)
    return records
