"""Stored runs. Each is a session, whose journal holds its steps, with one row beside it."""

import hashlib
from functools import cached_property, lru_cache

import msgspec
from msgspec.structs import replace

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.core.turn import new_id
from assistant.features.workflows.library import MAX_NESTING, Loader
from assistant.features.workflows.progress import RunProgress, StepOutcome
from assistant.features.workflows.spec import Graph, InvalidWorkflow, Spec
from assistant.features.workflows.store import RunRow, WorkflowStore
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.store.events import Events
from assistant.store.sessions import SessionRow, SessionStore

KIND = "workflow"
STEP = "workflow_step"
TOPIC = "workflows"


class WorkflowRun:
    def __init__(
        self, events: Events, session: Session, row: RunRow, specs: str, inputs: str
    ) -> None:
        self.events = events
        self.session = session
        self.row = row  # as it was when this object was made
        self.id = row.id
        self.name = row.name
        self.inputs: Json = msgspec.json.decode(inputs)
        self._specs = specs

    @property
    def specs(self) -> dict[str, Spec]:
        """Its workflow and those that it calls, as they were at its start."""
        return {name: graph.spec for name, graph in _graphs(self._specs).items()}

    @cached_property
    def graph(self) -> Graph:
        return _graphs(self._specs)[self.name]

    @cached_property
    def calls(self) -> dict[str, e.ToolFinished]:
        """The results of its commands and tools, by call id. The runner adds each new one."""
        finished = self.events.oldest_first(self.session.id, e.ToolFinished)
        return {stored.event.call.id: stored.event for stored in finished}

    def steps(self) -> list[StepOutcome]:
        return msgspec.convert(self.events.marks(self.session.id, STEP), list[StepOutcome])

    def progress(self) -> RunProgress:
        return RunProgress(self.graph, self.inputs, self.steps())

    async def start(self, source: str = "cli", outside: bool = False) -> int:
        """Set it going, once. Gives the queue item, for `session.outcome`."""
        text = f"Run the workflow {self.name}."
        message = e.MessageReceived(text, author="agent", source=source, outside=outside)
        return await self.session.submit(message, key=f"workflow:{self.id}")

    def resume(self) -> None:
        """Go on from the last saved state, unless it has come to its end."""
        if not self.session.conversation.turn and not self.row.status:
            self.session.record(e.TurnStarted())
        if self.session.conversation.turn:
            self.session.runtime.journal.set_state(self.session.id, "running")
            self.session.wake()


class WorkflowRuns:
    """Finds, makes, forks and deletes runs."""

    def __init__(
        self, runtime: Runtime, store: WorkflowStore, session_store: SessionStore, events: Events
    ) -> None:
        self.runtime = runtime
        self.store = store
        self.session_store = session_store
        self.events = events

    def get(self, id: str) -> WorkflowRun:
        if row := self.store.find(id.strip().lower()):
            return self._load(row)
        raise UsageError(f"There is no run {id}. `yabby workflow history` lists them.")

    def of_session(self, session: Session) -> WorkflowRun:
        if row := self.store.of_session(session.id):
            return self._load(row)
        raise UsageError("This is a copy of a run's session. Use `yabby workflow fork`.")

    def with_key(self, key: str | None) -> WorkflowRun | None:
        row = self.store.find(_id_for(key)) if key else None
        return self._load(row) if row else None

    def session_row(self, session: int) -> SessionRow:
        row = self.session_store.by_id(session)
        assert row, "a run is deleted with its session"
        return row

    def _load(self, row: RunRow) -> WorkflowRun:
        session = self.runtime.sessions.get(self.session_row(row.session).name)
        specs, inputs = self.store.specs_and_inputs(row.id)
        return WorkflowRun(self.events, session, row, specs, inputs)

    def open(
        self,
        source: str,
        inputs: Json,
        profile: Profile,
        key: str | None = None,
        *,
        session: str | None = None,
        report_to: str | None = None,
    ) -> WorkflowRun:
        """Check a workflow, given by name or absolute path, and store a run, once for each `key`.

        It starts with its `start`, or with any message to its session, whose turn then ends as the
        run does. Its nodes work under the profile's model, mode, tools, grants and job. Raises
        InvalidWorkflow.
        """
        if known := self.with_key(key):
            return known
        loader = Loader(self.runtime)
        graph = loader.load(source)
        if missing := [name for name in graph.spec.graph.inputs if name not in inputs]:
            raise InvalidWorkflow(
                "missing_input",
                f"{graph.name} needs the input {', '.join(missing)}. "
                f"Give it as {missing[0]}=VALUE.",
            )
        specs = {name: loaded.spec for name, loaded in loader.graphs.items()}
        return self.create(graph.name, specs, inputs, profile, key, session, report_to)

    def create(
        self,
        name: str,
        specs: dict[str, Spec],
        inputs: Json,
        profile: Profile,
        key: str | None = None,
        session: str | None = None,
        report_to: str | None = None,
    ) -> WorkflowRun:
        """Store a run of a workflow that has already been checked."""
        runtime = self.runtime
        ancestors = runtime.sessions.get(profile.parent).lineage if profile.parent else []
        if sum(ancestor.stored_profile.kind == KIND for ancestor in ancestors) >= MAX_NESTING:
            raise UsageError(f"Workflows nest at most {MAX_NESTING} deep.")
        id = _id_for(key or new_id(12))
        settings = specs[name].graph
        max_cost = settings.budget.cost_within(profile.max_cost)
        profile = replace(profile, kind=KIND, label=f"workflow {name}", max_cost=max_cost)
        used = {key: inputs[key] for key in settings.inputs if key in inputs}
        with runtime.db.atomic():
            opened = runtime.sessions.open(session or f"workflow-{id}", profile)
            self.store.add(
                id, opened.id, name, runtime.storable(specs), runtime.storable(used), report_to
            )
            runtime.changed(TOPIC)
        return self.get(id)

    def fork(
        self, run: WorkflowRun, after: int | None = None, key: str | None = None
    ) -> WorkflowRun:
        """A new run from the state after a step (default: the last before it was blocked)."""
        steps = run.steps()
        if after is None:
            after = _steps_before_stop(run, steps)
        if not 0 <= after <= len(steps):
            raise UsageError(f"Run {run.id} has the states 0 to {len(steps)}.")
        if known := self.with_key(key):
            return known
        profile = replace(run.session.stored_profile, parent=None, job=None, max_cost=None, data={})
        outside = run.session.conversation.outside
        copies = [
            replace(step, copied=True, outside=outside or step.outside) for step in steps[:after]
        ]
        with self.runtime.db.atomic():
            fork = self.create(run.name, run.specs, run.inputs, profile, key)
            fork.session.record(*map(step_event, copies))
            self.store.set_origin(fork.id, f"{run.id}:{after}")
        return self.get(fork.id)

    async def delete_ended(self, before: float) -> list[str]:
        """Delete the runs that ended before this time, with their nodes. Gives their ids."""
        sessions = self.runtime.sessions
        names: dict[str, str] = {}
        for row in reversed(self.store.newest()):
            stored = self.session_row(row.session)
            is_old = stored.state == "idle" and stored.updated <= before
            if is_old and not self._parent_needs(sessions.get(stored.name)):
                names[row.id] = stored.name
        for name in names.values():
            if session := sessions.find(name):  # it may have gone with an earlier one
                await sessions.delete(session)
        return list(names)

    def _parent_needs(self, session: Session) -> bool:
        """An inner run is deleted only with its outer one, and none while its caller works."""
        if not (parent := session.parent):
            return False
        return parent.stored_profile.kind == KIND or self.session_row(parent.id).state != "idle"


def _steps_before_stop(run: WorkflowRun, steps: list[StepOutcome]) -> int:
    progress = RunProgress(run.graph, run.inputs)
    for count, step in enumerate(steps):
        progress.apply(step)
        if progress.stop:
            return count
    return len(steps)


@lru_cache(maxsize=16)
def _graphs(stored: str) -> dict[str, Graph]:
    specs = msgspec.json.decode(stored, type=dict[str, Spec], dec_hook=lambda kind, raw: kind(raw))
    return {name: Graph(name, spec) for name, spec in specs.items()}


def step_event(step: StepOutcome) -> e.Marked:
    return e.Marked(STEP, msgspec.to_builtins(step))


def profile_under(session: Session) -> Profile:
    """For work that a session waits for: with all its limits, and none of its prompt."""
    given = session.profile
    return replace(
        given.limits(),
        parent=session.name,
        grants=given.grants,
        guest=given.guest,
        audience=given.audience,
        job=given.job,
    )


def _id_for(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:12]
