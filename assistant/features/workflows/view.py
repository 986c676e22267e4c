"""Workflows and their runs, each drawn as its graph."""

import json
from collections.abc import Iterator

from rich.console import Group as Stack

from assistant.core.errors import UsageError
from assistant.core.text import counted, dollars, shorten
from assistant.daemon.protocol import Json
from assistant.features.workflows.drawing import edges
from assistant.tui.dialogs import Field, Form, Notice
from assistant.tui.draw import Line, joined, mark, text
from assistant.tui.views.base import Details, Group, Row, View, act, tiles

MAX_OUTPUT_CHARS = 20_000


def graph(nodes: list[Json]) -> Iterator[Line]:
    """Two lines a node: its state, and the start of its output."""
    for node, (row, below) in zip(nodes, edges(nodes), strict=True):
        state = node.get("state", "")
        left, _, right = row.partition("●")
        lanes = text((left, "muted"), mark(state or "pending"), (right, "muted"))
        retry = f", may send back to {', '.join(node['retry'])}" if node["retry"] else ""
        name = text(lanes, (node["id"], "bold"), (f"  {node['kind']}{retry}", "muted"))
        times = counted(node["runs"], "run") if node.get("runs", 0) > 1 else ""
        cost = dollars(node["cost"]) if node.get("cost") else ""
        yield Line(name, joined([times, cost, state and (state, mark(state)[1])], style="muted"))
        yield Line((below + shorten(_output(node), 200), "muted"))


def _output(node: Json) -> str:
    values = (node.get("output") or {}).values()
    return "\n".join(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)


class Workflows(View):
    about = """A workflow is a graph of steps with checks between them, for work that needs
        guarantees. Each is a file in the workspace's workflows folder."""
    topics = {"workflows", "marked", "turn_ended", "turn_paused"}

    async def load(self, query: str) -> list[Group]:
        files, runs = await self.call("workflows.list"), await self.call("workflows.runs", limit=50)
        states = [run["status"] for run in runs]
        self.summary.show(
            tiles(
                ("workflows", str(len(files))),
                ("running", str(states.count("running"))),
                ("waiting for you", (str(n := states.count("waiting")), "warn" if n else "")),
                ("blocked", (str(n := states.count("blocked")), "bad" if n else "")),
            )
        )
        empty = "None yet. Ask in the chat for one, or put a file in workflows/."
        return [
            Group("Runs", map(self._run, runs)),
            Group("Workflows", map(self._file, files), empty),
        ]

    def _file(self, file: Json) -> Row:
        note = (self.brief(file["detail"]), "bad") if file["reason"] else file["goal"]
        size = counted(len(file["nodes"]), "node") if file["nodes"] else ""
        return Row(file["status"], file["name"], file, file["name"], note, size, file["status"])

    def _run(self, run: Json) -> Row:
        note = f"{run['reason'] or run['status']} · {dollars(run['cost'])}"
        row = Row(
            run["status"], "", run, run["name"], note, self.when(run["created"]), run["status"]
        )
        row.key = "run", run["id"]
        return row

    async def describe(self, row: Row) -> Details:
        is_run = row.key[0] == "run"
        item = await self.call("workflows.show", id=row.data["id"]) if is_run else row.data
        return (
            Line((item["name"], "title"), (f"run {item['id']}" if is_run else "", "muted")),
            text(item["goal"]) if item.get("goal") else None,
            text((item["detail"], "bad")) if item.get("detail") else None,
            Stack(*graph(item["nodes"])),
        )

    @act("enter", "Read the outputs", "running", "waiting", "completed", "blocked")
    async def outputs(self, row: Row) -> None:
        run = await self.call("workflows.show", id=row.data["id"])
        parts = [
            text((f"{node['id']}\n", "key"), _output(node)[:MAX_OUTPUT_CHARS])
            for node in run["nodes"]
            if node["output"]
        ]
        await self.yabby.ask(Notice(run["name"], *(parts or [text("No node has finished yet.")])))

    @act("r", "Run", "valid")
    async def run(self, row: Row) -> None:
        async def start(**inputs: str) -> None:
            run = await self.call("workflows.start", source=row.data["path"], inputs=inputs)
            if run["status"] == "invalid":
                raise UsageError(run["detail"])
            self.wanted = "run", run["id"]

        if fields := [Field(name, name) for name in row.data["inputs"]]:
            await self.yabby.ask(Form(f"Run {row.data['name']}", fields, start))
        else:
            await start()

    @act("a", "Answer", "waiting")
    async def answer(self, row: Row) -> None:
        if cards := await self.call("approvals.list", session=row.data["session"]):
            await self.yabby.show_question(cards[0]["id"])
        else:
            await self.call("workflows.resume", id=row.data["id"])

    @act("f", "Retry from where it stopped", "blocked")
    async def retry(self, row: Row) -> None:
        self.wanted = "run", (await self.call("workflows.fork", id=row.data["id"]))["id"]

    @act("x", "Cancel", "running", "waiting")
    async def cancel(self, row: Row) -> None:
        if await self.confirm(
            f"Cancel this run of {row.data['name']}?", "Finished steps are kept."
        ):
            await self.call("workflows.cancel", id=row.data["id"])
