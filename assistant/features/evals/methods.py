"""Checking a file of cases, and trying one of them."""

from pathlib import Path

from assistant.core.errors import ConfigError
from assistant.features.evals import cases
from assistant.features.evals.api import EvalPlan, EvalsApi, PlannedCase, TrialResult
from assistant.features.evals.trial import Trial
from assistant.features.workflows.library import Loader
from assistant.features.workflows.spec import InvalidWorkflow
from assistant.runtime.runtime import Runtime


class EvalsMethods(EvalsApi):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def plan(self, path: str) -> EvalPlan:
        suite = cases.read(Path(path))
        for case in suite.cases:
            if problem := self._problem_with(case, Path(path).parent):
                raise ConfigError(f"{path}: case {case.name}: {problem}")
        listed = [PlannedCase(name=case.name, workflow=case.workflow) for case in suite.cases]
        return EvalPlan(runs=suite.runs, threshold=suite.threshold, cases=listed)

    def _problem_with(self, case: cases.Case, folder: Path) -> str | None:
        loader = Loader(self.runtime)
        source = case.source(folder)
        # A case's own files may hold the workflow, or an agent that it needs.
        if source and case.expect.status != "invalid" and not case.files:
            try:
                loader.load(source)
            except InvalidWorkflow as error:
                return str(error)
        for tool in (*case.expect.calls, *case.expect.never_calls):
            if not loader.has_tool(tool):
                return f"there is no tool {tool}."
        return None

    async def trial(
        self, path: str, case: str, model: str | None = None, loop: bool = False
    ) -> TrialResult:
        suite = cases.read(Path(path))
        for candidate in suite.cases:
            if candidate.name == case:
                trial = Trial(suite, candidate, Path(path).parent, model)
                return await trial.run(self.runtime, loop)
        raise ConfigError(f"{path} has no case {case}.")
