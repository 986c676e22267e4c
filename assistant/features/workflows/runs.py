"""Stored runs. Each is a session, whose journal holds its steps, with one row beside it."""

from __future__ import annotations

import hashlib
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.core.turn import new_id
from assistant.features.workflows.library import MAX_NESTING, Loader
from assistant.features.workflows.progress import RunProgress, Step
from assistant.features.workflows.spec import Graph, InvalidWorkflow, Spec
from assistant.runtime.profile import Profile

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

KIND = "workflow"
STEP = "workflow_step"
TOPIC = "workflows"


class Run:
    def __init__(self, runtime: Runtime, id: str) -> None:
        query = """select workflow_runs.*, sessions.name as session_name from workflow_runs
            join sessions on sessions.id = session where workflow_runs.id = ?"""
        if not (row := runtime.db.row(query, id.strip().lower())):
            raise UsageError(f"There is no run {id}. `yabby workflow history` lists them.")
        self.runtime, self.row = runtime, row
        self.id: str = row["id"]
        self.name: str = row["name"]
        self.session = runtime.sessions.get(row["session_name"])
        self.inputs: Json = msgspec.json.decode(row["inputs"])

    @classmethod
    def of(cls, session: Session) -> Run:
        db = session.runtime.db
        if not (id := db.value("select id from workflow_runs where session = ?", session.id)):
            raise UsageError("This is a copy of a run's session. Use `yabby workflow fork`.")
        return cls(session.runtime, id)

    @property
    def specs(self) -> dict[str, Spec]:
        """It and those that it calls, as they were at its start: an edit changes no run."""
        return {name: graph.spec for name, graph in _graphs(self.row["specs"]).items()}

    @cached_property
    def graph(self) -> Graph:
        return _graphs(self.row["specs"])[self.name]

    @cached_property
    def calls(self) -> dict[str, e.ToolFinished]:
        """The results of its commands and tools, by call id. The runner adds each new one."""
        query = "select body from events where session = ? and type = 'tool_finished'"
        rows = self.runtime.db.run(f"{query} and rewound = 0", self.session.id)
        results = (msgspec.json.decode(body, type=e.ToolFinished) for (body,) in rows)
        return {finished.call.id: finished for finished in results}

    def steps(self) -> list[Step]:
        query = """select body -> 'data' from events where session = ? and rewound = 0
            and type = 'marked' and body ->> 'name' = ? order by id"""
        rows = self.runtime.db.run(query, self.session.id, STEP)
        return [msgspec.json.decode(data, type=Step) for (data,) in rows]

    def progress(self) -> RunProgress:
        return RunProgress(self.graph, self.inputs, self.steps())

    async def start(self, source: str = "cli", outside: bool = False) -> int:
        """Set it going, once. Gives the queue item, for `session.outcome`."""
        text = f"Run the workflow {self.name}."
        message = e.MessageReceived(text, author="agent", source=source, outside=outside)
        return await self.session.submit(message, key=f"workflow:{self.id}")

    def resume(self) -> None:
        """Go on from the last saved state, unless it has come to its end."""
        if not self.session.conversation.turn and not self.row["status"]:
            self.session.record(e.TurnStarted())
        if self.session.conversation.turn:
            self.runtime.journal.set_state(self.session.id, "running")
            self.session.wake()

    def fork(self, after: int | None = None, key: str | None = None) -> Run:
        """A new run from the state after a step (default: the last before it was blocked)."""
        steps = self.steps()
        if after is None:
            progress = RunProgress(self.graph, self.inputs)
            for step in steps:
                progress.apply(step)
                if progress.stop:
                    break
            after = progress.count - bool(progress.stop)
        if not 0 <= after <= len(steps):
            raise UsageError(f"Run {self.id} has the states 0 to {len(steps)}.")
        if known := find(self.runtime, key):
            return known
        profile = replace(
            self.session.stored_profile, parent=None, job=None, max_cost=None, data={}
        )
        with self.runtime.db.atomic():
            fork = create(self.runtime, self.name, self.specs, self.inputs, profile, key)
            copies = (
                replace(s, copied=True, outside=self.session.conversation.outside or s.outside)
                for s in steps[:after]
            )
            fork.session.record(*map(mark, copies))
            origin = "update workflow_runs set origin = ? where id = ?"
            self.runtime.db.run(origin, f"{self.id}:{after}", fork.id)
        return fork


@lru_cache(maxsize=16)
def _graphs(stored: str) -> dict[str, Graph]:
    specs = msgspec.json.decode(stored, type=dict[str, Spec], dec_hook=lambda kind, raw: kind(raw))
    return {name: Graph(name, spec) for name, spec in specs.items()}


def mark(step: Step) -> e.Marked:
    return e.Marked(STEP, msgspec.to_builtins(step))


def profile_under(session: Session) -> Profile:
    """For work that a session waits for: with all its limits, and none of its prompt."""
    plain = Profile(parent=session.name)
    kept = (
        "model",
        "mode",
        "tools",
        "without",
        "grants",
        "deny",
        "only",
        "guest",
        "audience",
        "job",
    )
    return replace(plain, **{name: getattr(session.profile, name) for name in kept})


def _id(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:12]


def find(runtime: Runtime, key: str | None) -> Run | None:
    known = key and runtime.db.value("select id from workflow_runs where id = ?", _id(key))
    return Run(runtime, known) if known else None


def open_run(
    runtime: Runtime,
    source: str,
    inputs: Json,
    profile: Profile | None = None,
    key: str | None = None,
    *,
    session: str | None = None,
    report_to: str | None = None,
) -> Run:
    """Check a workflow, given by name or absolute path, and store a run of it, once for each `key`.

    It starts with `Run.start`, or with any message to its session, whose turn then ends as the run
    does. Its nodes work under the profile's model, mode, tools, grants and job. Raises InvalidWorkflow.
    """
    if known := find(runtime, key):
        return known
    loader = Loader(runtime)
    graph = loader.load(source)
    if missing := [name for name in graph.spec.graph.inputs if name not in inputs]:
        text = f"{graph.name} needs the input {', '.join(missing)}. Give it as {missing[0]}=VALUE."
        raise InvalidWorkflow("missing_input", text)
    specs = {name: own.spec for name, own in loader.graphs.items()}
    return create(runtime, graph.name, specs, inputs, profile or Profile(), key, session, report_to)


def create(
    runtime: Runtime,
    name: str,
    specs: dict[str, Spec],
    inputs: Json,
    profile: Profile,
    key: str | None = None,
    session: str | None = None,
    report_to: str | None = None,
) -> Run:
    above = runtime.sessions.get(profile.parent).lineage if profile.parent else []
    if sum(own.stored_profile.kind == KIND for own in above) >= MAX_NESTING:
        raise UsageError(f"Workflows nest at most {MAX_NESTING} deep.")
    id, header = _id(key or new_id(12)), specs[name].graph
    caps = [cap for cap in (header.budget.max_cost, profile.max_cost) if cap is not None]
    profile = replace(
        profile, kind=KIND, label=f"workflow {name}", max_cost=min(caps, default=None)
    )
    given = {key: inputs[key] for key in header.inputs if key in inputs}
    with runtime.db.atomic():
        own = runtime.sessions.open(session or f"workflow-{id}", profile)
        runtime.db.run(
            """insert into workflow_runs (id, session, name, specs, inputs, report_to)
            values (?, ?, ?, ?, ?, ?)""",
            *(id, own.id, name, runtime.storable(specs).decode()),
            *(runtime.storable(given).decode(), report_to),
        )
        runtime.changed(TOPIC)
    return Run(runtime, id)
