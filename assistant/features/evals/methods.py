"""Evals, a trial at a time: a client that goes away leaves no series running."""

from pathlib import Path

from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.features.evals import cases
from assistant.features.evals.trial import Trial
from assistant.features.workflows.library import Loader
from assistant.features.workflows.spec import InvalidWorkflow
from assistant.runtime.runtime import Runtime


def plan(runtime: Runtime, path: str) -> Json:
    """A file's `runs`, `threshold` and `cases`, each with its `name` and `workflow`."""
    suite, loader = cases.read(Path(path)), Loader(runtime)
    for case in suite.cases:
        if case.expect.status != "invalid" and (source := case.source(Path(path).parent)):
            try:
                Loader(runtime).load(source)
            except InvalidWorkflow as error:
                if not case.files:  # they may hold the workflow, or an agent that it needs
                    raise ConfigError(f"{path}: case {case.name}: {error}") from None
        for tool in (*case.expect.calls, *case.expect.never_calls):
            if not loader.has_tool(tool):
                raise ConfigError(f"{path}: case {case.name}: there is no tool {tool}.")
    listed = [{"name": case.name, "workflow": case.workflow} for case in suite.cases]
    return {"runs": suite.runs, "threshold": suite.threshold, "cases": listed}


async def trial(
    runtime: Runtime, path: str, case: str, model: str | None = None, loop: bool = False
) -> Json:
    """Run one case once: `passed`, `faults`, `answer`, `calls`, `cost` and `seconds`."""
    suite = cases.read(Path(path))
    if not (found := next((own for own in suite.cases if own.name == case), None)):
        raise ConfigError(f"{path} has no case {case}.")
    return await Trial(suite, found, Path(path).parent, model).run(runtime, loop)
