"""Evals, a trial at a time, so that a client that goes away leaves no series running."""

from typing import Protocol, TypedDict

from assistant import rpc


class PlannedCase(TypedDict):
    name: str
    workflow: str | None


class EvalPlan(TypedDict):
    runs: int  # of each case
    threshold: float
    cases: list[PlannedCase]


class TrialResult(TypedDict):
    passed: bool
    faults: list[str]
    answer: str
    calls: list[str]  # the tools that it tried, in order
    cost: float
    seconds: float


@rpc.group("evals")
class EvalsApi(Protocol):
    async def plan(self, path: str) -> EvalPlan:
        """Check a file of cases, and say what it holds."""

    async def trial(
        self, path: str, case: str, model: str | None = None, loop: bool = False
    ) -> TrialResult:
        """Run one case once. With `loop`, a workflow's task goes to a single agent instead."""
