"""Workflows and their runs, each drawn as its graph."""

import json
from collections.abc import Callable, Iterator, Sequence

from rich.console import Group as Stack

from assistant.core.errors import UsageError
from assistant.core.text import counted, dollars, shorten
from assistant.features.workflows.api import (
    NodeOutline,
    NodeReport,
    RunDetails,
    RunStatus,
    RunSummary,
    WorkflowFile,
    WorkflowsApi,
)
from assistant.features.workflows.drawing import edges
from assistant.rpc.approvals import ApprovalsApi
from assistant.tui.dialogs import Field, FormDialog, NoticeDialog
from assistant.tui.draw import Line, Part, joined, mark, text
from assistant.tui.views.base import Details, Group, Row, View, act, tiles

MAX_OUTPUT_CHARS = 20_000


def graph(nodes: Sequence[NodeOutline], reports: Sequence[NodeReport] = ()) -> Iterator[Line]:
    """Two lines for each node. In a run, they also show its state and the start of its output."""
    report_of = {report["id"]: report for report in reports}
    for node, (row, below) in zip(nodes, edges(nodes), strict=True):
        report = report_of.get(node["id"])
        left, _, right = row.partition("●")
        state = report["state"] if report else "pending"
        lanes = text((left, "muted"), mark(state), (right, "muted"))
        retry = f", may send back to {', '.join(node['retry'])}" if node["retry"] else ""
        name = text(lanes, (node["id"], "bold"), (f"  {node['kind']}{retry}", "muted"))
        yield Line(name, _figures(report) if report else "")
        output = shorten(_output(report), 200) if report else ""
        yield Line((below + output, "muted"))


def _figures(node: NodeReport) -> Part:
    times = counted(node["runs"], "run") if node["runs"] > 1 else ""
    cost = dollars(node["cost"]) if node["cost"] else ""
    _, style = mark(node["state"])
    return joined([times, cost, (node["state"], style)], style="muted")


def _output(node: NodeReport) -> str:
    values = node["output"].values()
    return "\n".join(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)


def _details(
    item: WorkflowFile | RunDetails, label: str = "", reports: Sequence[NodeReport] = ()
) -> Details:
    return (
        Line((item["name"], "title"), (label, "muted")),
        text(item["goal"]) if item["goal"] else None,
        text((item["detail"], "bad")) if item["detail"] else None,
        Stack(*graph(item["nodes"], reports)),
    )


class WorkflowRow(Row[WorkflowFile]):
    async def details(self, view: View) -> Details:
        return _details(self.data)


class RunRow(Row[RunSummary]):
    async def details(self, view: View) -> Details:
        run = await view.call(WorkflowsApi.show, id=self.data["id"])
        return _details(run, f"run {run['id']}", run["nodes"])


def _is(*statuses: RunStatus) -> Callable[[RunRow], bool]:
    return lambda row: row.data["status"] in statuses


class Workflows(View):
    about = """A workflow is a graph of steps with checks between them, for work that needs
        guarantees. Each is a file in the workspace's workflows folder."""
    topics = {"workflows", "marked", "turn_ended", "turn_paused"}

    async def load(self, query: str) -> list[Group]:
        files = await self.call(WorkflowsApi.list_)
        runs = await self.call(WorkflowsApi.runs, limit=50)
        states = [run["status"] for run in runs]
        waiting = states.count("waiting")
        blocked = states.count("blocked")
        self.summary.show(
            tiles(
                ("workflows", str(len(files))),
                ("running", str(states.count("running"))),
                ("waiting for you", (str(waiting), "warn" if waiting else "")),
                ("blocked", (str(blocked), "bad" if blocked else "")),
            )
        )
        empty = "None yet. Ask in the chat for one, or put a file in workflows/."
        return [
            Group("Runs", map(self._run, runs)),
            Group("Workflows", map(self._file, files), empty),
        ]

    def _file(self, file: WorkflowFile) -> WorkflowRow:
        note = (self.brief(file["detail"]), "bad") if file["detail"] else file["goal"]
        size = counted(len(file["nodes"]), "node") if file["nodes"] else ""
        return WorkflowRow(file["name"], file, file["name"], note, size, file["status"])

    def _run(self, run: RunSummary) -> RunRow:
        note = f"{run['reason'] or run['status']} · {dollars(run['cost'])}"
        return RunRow(run["id"], run, run["name"], note, self.when(run["created"]), run["status"])

    @act("enter", "Read the outputs", RunRow)
    async def outputs(self, row: RunRow) -> None:
        run = await self.call(WorkflowsApi.show, id=row.data["id"])
        parts = [
            text((f"{node['id']}\n", "key"), _output(node)[:MAX_OUTPUT_CHARS])
            for node in run["nodes"]
            if node["output"]
        ]
        await self.yabby.ask(
            NoticeDialog(run["name"], *(parts or [text("No node has finished yet.")]))
        )

    @act("r", "Run", WorkflowRow, when=lambda row: row.data["status"] == "valid")
    async def run(self, row: WorkflowRow) -> None:
        async def start(**inputs: str) -> None:
            run = await self.call(WorkflowsApi.start, source=row.data["path"], inputs=inputs)
            if run["status"] == "invalid":
                raise UsageError(run["detail"])
            self.wanted = RunRow, run["id"]

        if fields := [Field(name, name) for name in row.data["inputs"]]:
            await self.yabby.ask(FormDialog(f"Run {row.data['name']}", fields, start))
        else:
            await start()

    @act("a", "Answer", RunRow, when=_is("waiting"))
    async def answer(self, row: RunRow) -> None:
        if cards := await self.call(ApprovalsApi.list_, session=row.data["session"]):
            await self.yabby.show_question(cards[0]["id"])
        else:
            await self.call(WorkflowsApi.resume, id=row.data["id"])

    @act("f", "Retry from where it stopped", RunRow, when=_is("blocked"))
    async def retry(self, row: RunRow) -> None:
        self.wanted = RunRow, (await self.call(WorkflowsApi.fork, id=row.data["id"]))["id"]

    @act("x", "Cancel", RunRow, when=_is("running", "waiting"))
    async def cancel(self, row: RunRow) -> None:
        if await self.confirm(
            f"Cancel this run of {row.data['name']}?", "Finished steps are kept."
        ):
            await self.call(WorkflowsApi.cancel, id=row.data["id"])
