"""Checking workflows, and starting, steering and reading their runs."""

from assistant.features.workflows import api, library, report
from assistant.features.workflows.report import RunSummaries
from assistant.features.workflows.runs import TOPIC, WorkflowRuns
from assistant.features.workflows.spec import InvalidWorkflow
from assistant.features.workflows.store import WorkflowStore
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.store.pruning import DAY, give_space_back


class WorkflowsMethods(api.WorkflowsApi):
    def __init__(
        self, runtime: Runtime, runs: WorkflowRuns, store: WorkflowStore, reports: RunSummaries
    ) -> None:
        self.runtime = runtime
        self._runs = runs
        self.store = store
        self.reports = reports

    async def list_(self) -> list[api.WorkflowFile]:
        files: list[api.WorkflowFile] = []
        for name, path in library.files(library.folder_of(self.runtime)).items():
            checked = await self.check(str(path))
            if checked["status"] == "valid":
                files.append(api.ValidFile(**checked, path=str(path)))
            else:
                files.append(api.InvalidFile(**checked, name=name, path=str(path)))
        return files

    async def check(self, source: str) -> api.PassedCheck | api.FailedCheck:
        try:
            graph = library.Loader(self.runtime).load(source)
        except InvalidWorkflow as error:
            return api.FailedCheck(**report.not_started(error), goal="", inputs=[], nodes=[])
        return api.PassedCheck(
            name=graph.name,
            status="valid",
            reason=None,
            detail=None,
            goal=graph.spec.graph.goal,
            inputs=graph.spec.graph.inputs,
            nodes=report.outline(graph),
        )

    async def start(
        self,
        source: str,
        inputs: api.Values | None = None,
        key: str | None = None,
        model: str | None = None,
        outside: bool = False,
        report_to: str | None = None,
    ) -> api.StartedRun | api.NotStarted:
        after = self.runtime.journal.last_seq()
        inputs = inputs or {}
        try:
            run = self._runs.open(source, inputs, Profile(model=model), key, report_to=report_to)
        except InvalidWorkflow as error:
            return report.not_started(error)
        await run.start(outside=outside)
        unused = [name for name in inputs if name not in run.inputs]
        await self.runtime.db.sync()
        return api.StartedRun(**self.reports.result(run.id), after=after, unused=unused)

    async def resume(self, id: str) -> api.ResumedRun:
        after = self.runtime.journal.last_seq()
        self._runs.get(id).resume()
        return api.ResumedRun(**self.reports.result(id), after=after)

    async def fork(
        self, id: str, step: int | None = None, key: str | None = None
    ) -> api.ResumedRun:
        fork = self._runs.fork(self._runs.get(id), step, key)
        return await self.resume(fork.id)

    async def cancel(self, id: str) -> api.RunResult:
        await self._runs.get(id).session.stop("The run was cancelled.")
        self.runtime.changed(TOPIC)
        return self.reports.result(id)

    async def wait(self, id: str) -> api.RunResult:
        session = self._runs.get(id).session
        while session.busy:
            await session.settled()
        session.checkpoint()
        return self.reports.result(id)

    async def result(self, id: str) -> api.RunResult:
        return self.reports.result(id)

    async def show(self, id: str) -> api.RunDetails:
        return self.reports.details(self._runs.get(id))

    async def runs(self, name: str | None = None, limit: int = 100) -> list[api.RunSummary]:
        return [self.reports.summary(row) for row in self.store.newest(name, limit)]

    async def history(self, id: str, states: bool = False) -> list[api.StepRecord]:
        return report.history(self._runs.get(id), states)

    async def trace(self, id: str) -> list[api.TraceEntry]:
        return self.reports.trace(self._runs.get(id))

    async def prune(self, days: float = 30) -> list[str]:
        deleted = await self._runs.delete_ended(before=self.runtime.now() - days * DAY)
        await give_space_back(self.runtime.db)
        self.runtime.changed(TOPIC)
        return deleted
