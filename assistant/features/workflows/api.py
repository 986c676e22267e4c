"""Workflows and their runs. The topic `workflows` changes when a run does.

A run is a session: watch its `session` for live events. Those of the run itself include `marked`
events named `workflow_node_started` and `workflow_step` (with `node` and `item`), and it stops at
`turn_paused` or `turn_ended`. Tokens come as `text_delta` from sessions whose `parent` it is, named
`workflow-RUN:NODE@N` or `workflow-RUN:NODE[ITEM]@N`. Its approvals are listed under its session,
and are answered like any other.
"""

from typing import Any, Literal, Protocol, TypedDict

from assistant import rpc

Values = dict[str, Any]  # by key; a value is anything that JSON can hold
NodeKind = Literal["worker", "verifier", "human", "deterministic", "workflow"]
NodeState = Literal["pending", "running", "waiting", "done", "skipped", "failed"]
RunStatus = Literal["running", "waiting", "completed", "blocked"]
StepStatus = Literal["done", "failed", "skipped", "blocked"]


class NodeOutline(TypedDict):
    id: str
    kind: NodeKind
    inputs: list[str]
    writes: list[str]
    for_each: str | None
    when: list[str]
    requires: list[str]
    workflow: str | None
    depends_on: list[str]
    retry: list[str]  # the nodes to which it may send work back
    max_rounds: int | None


class NodeReport(NodeOutline):
    state: NodeState
    cost: float
    output: Values
    runs: int


class Outline(TypedDict):
    goal: str
    inputs: list[str]
    nodes: list[NodeOutline]  # each after those that it depends on


class NotStarted(TypedDict):
    """Why a workflow cannot run."""

    id: None
    status: Literal["invalid"]
    state: Values
    reason: str
    detail: str


class PassedCheck(Outline):
    name: str
    status: Literal["valid"]
    reason: None
    detail: None


class FailedCheck(NotStarted, Outline):
    """Its outline is empty."""


class ValidFile(PassedCheck):
    path: str


class InvalidFile(FailedCheck):
    name: str
    path: str


WorkflowFile = ValidFile | InvalidFile


class RunSummary(TypedDict):
    id: str
    name: str
    session: str
    origin: str | None  # RUN:STEP, for a fork
    created: float
    updated: float
    status: RunStatus
    reason: str | None
    cost: float


class RunResult(RunSummary):
    state: Values
    detail: str | None  # why it is blocked, in words
    node: str | None  # where it is blocked
    failure: str | None  # that node's label for it
    steps: int
    text: str  # what to tell the owner, once it has stopped


class ResumedRun(RunResult):
    after: int  # the event to watch from


class StartedRun(ResumedRun):
    unused: list[str]  # inputs that the workflow does not take


class RunDetails(RunResult):
    goal: str
    nodes: list[NodeReport]


class StepRecord(TypedDict):
    step: int  # from 1
    node: str
    item: int | None
    status: StepStatus
    writes: Values
    verdict: Values | None
    error: str
    reason: str | None  # why the run stopped here
    failure: str | None
    cost: float
    seconds: float
    session: str | None
    outside: bool
    copied: bool


class StepWithState(StepRecord):
    state: Values  # after this step


class TraceEntry(TypedDict):
    session: str
    seq: int
    time: float
    event: object


@rpc.group("workflows")
class WorkflowsApi(Protocol):
    async def list_(self) -> list[WorkflowFile]:
        """The workspace's files."""

    async def check(self, source: str) -> PassedCheck | FailedCheck:
        """`source` is a name or an absolute path."""

    async def start(
        self,
        source: str,
        inputs: Values | None = None,
        key: str | None = None,
        model: str | None = None,
        outside: bool = False,
        report_to: str | None = None,
    ) -> StartedRun | NotStarted:
        """Start a run, once for each `key`, and do not wait. `report_to` is a session to tell."""

    async def resume(self, id: str) -> ResumedRun:
        """Go on with a run that waits, was cut off, was cancelled or met a spending cap."""

    async def fork(self, id: str, step: int | None = None, key: str | None = None) -> ResumedRun:
        """Start a new run from the state after `step` (default: just before it was blocked)."""

    async def cancel(self, id: str) -> RunResult:
        """Stop its nodes, commands and approvals."""

    async def wait(self, id: str) -> RunResult:
        """Answers once the run has ended or waits for the owner."""

    async def result(self, id: str) -> RunResult:
        """As it stands now."""

    async def show(self, id: str) -> RunDetails:
        """The result, with each node's state."""

    async def runs(self, name: str | None = None, limit: int = 100) -> list[RunSummary]:
        """Newest first."""

    async def history(self, id: str, states: bool = False) -> list[StepRecord]:
        """A run's steps in order. With `states`, each is a `StepWithState`."""

    async def trace(self, id: str) -> list[TraceEntry]:
        """Every event of a run and of its nodes, in order."""

    async def prune(self, days: float = 30) -> list[str]:
        """Delete the runs that ended more than `days` ago, with their nodes. Gives their ids."""
