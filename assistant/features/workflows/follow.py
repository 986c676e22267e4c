"""Following a run from the command line, until it ends or waits for the owner."""

import argparse
import sys
from collections.abc import Callable

from assistant.cli.shared.approval import ask_at_terminal, describe
from assistant.cli.shared.follow import MAX_RECONNECTS
from assistant.cli.shared.output import print_json, remark, say
from assistant.core.text import dollars, shorten
from assistant.daemon.client import Client
from assistant.daemon.protocol import Disconnected, Json
from assistant.features.workflows.api import NotStarted, RunResult, Values, WorkflowsApi
from assistant.rpc.approvals import ApprovalsApi, Card, grouped, how_to_answer
from assistant.rpc.connection import ConnectionApi

EXIT_CODES = {"completed": 0, "valid": 0, "blocked": 1, "invalid": 2, "waiting": 3}
STOPS = ("turn_ended", "turn_paused")

Begin = Callable[[Client], RunResult | NotStarted]


class StoppedRun(RunResult):
    approvals: list[Card]  # those that it waits for


def follow_run(args: argparse.Namespace, begin: Begin) -> int:
    """Show the run that `begin` starts or resumes. Gives the exit code."""
    with Client() as client:
        run = _to_next_stop(client, args, begin)
    if args.json:
        print_json(run)
    elif run["status"] == "invalid":
        remark(f"yabby: {why_invalid(run)}")
    else:
        if run["text"]:
            show = say if run["status"] == "completed" else remark
            show(run["text"])
        if run["node"] and run["reason"] != "rejected":
            remark(f"`yabby workflow fork {run['id']}` tries again from there.")
        remark(f"[{footer(run)}]")
    return EXIT_CODES[run["status"]]


def _to_next_stop(
    client: Client, args: argparse.Namespace, begin: Begin
) -> StoppedRun | NotStarted:
    """`begin` is called again if the connection is lost before it has answered."""
    id = None
    for _ in range(MAX_RECONNECTS):
        try:
            client.call(ConnectionApi.watch)  # from before it starts, since tokens are not kept
            run = client.call(WorkflowsApi.resume, id=id) if id else begin(client)
            if run["status"] == "invalid":
                return run
            id = run["id"]
            client.call(ConnectionApi.watch, session=run["session"])
            return _watch(client, args, run)
        except Disconnected:
            client.reconnect()
        except KeyboardInterrupt:
            if id:
                client.call(WorkflowsApi.cancel, id=id)
                remark(f"\nCancelled. `yabby workflow resume {id}` goes on from here.")
            raise
    raise Disconnected


def _watch(client: Client, args: argparse.Namespace, run: RunResult) -> StoppedRun:
    session = run["session"]
    printer = _EventPrinter(session, args.stream)
    is_running = run["status"] == "running"
    while True:
        while is_running:
            entry = client.next_event()
            printer.show(entry)
            is_running = entry["session"] != session or entry["event"]["type"] not in STOPS
        run = client.call(WorkflowsApi.result, id=run["id"])
        for entry in client.take_events():  # what it did before this result and is not yet shown
            printer.show(entry)
        cards = client.call(ApprovalsApi.list_, session=session)
        if run["status"] == "waiting" and cards:
            is_running = _get_answer(client, args, cards)
        else:
            is_running = run["status"] == "running"
        if not is_running:
            return StoppedRun(**run, approvals=cards)


def _get_answer(client: Client, args: argparse.Namespace, cards: list[Card]) -> bool:
    """Ask at the terminal, or else say how to answer later. True if the owner has answered."""
    is_attended = not args.json and sys.stdin.isatty() and sys.stderr.isatty()
    if not is_attended:
        remark(f"{describe(cards)}\nWaiting for your answer.")
        return False
    if ask_at_terminal(client, grouped(cards)[0]):
        return True
    remark(f"Waiting for you: {how_to_answer(cards)}.")
    return False


class _EventPrinter:
    def __init__(self, session: str, stream: bool) -> None:
        self.session = session
        self.stream = stream
        self.family = {session}  # it and those that work for it
        self.lines: dict[str, str] = {}  # nodes stream side by side, so whole lines are shown

    def show(self, entry: Json) -> None:
        event = entry["event"]
        name = entry["session"]
        is_own = name == self.session
        if not is_own and entry["parent"] not in self.family:
            return
        self.family.add(name)
        if is_own and event["type"] == "marked" and event["name"] == "workflow_step":
            step = event["data"]
            text = outcome(step["status"], step.get("verdict"), step.get("error", ""))
            remark(f"* {unit(step['node'], step['item'])}: {shorten(text, 200)}")
        elif event["type"] == "notice":
            remark(f"! {event['text']}")
        elif self.stream and not is_own and event["type"] in ("text_delta", "model_replied"):
            *whole, rest = (self.lines.pop(name, "") + event.get("text", "\n")).split("\n")
            self.lines[name] = rest
            for line in filter(None, whole):
                remark(f"  {name.rpartition(':')[2].partition('@')[0]} | {line}")


def unit(node: str, item: int | None) -> str:
    return f"{node}[{item}]" if item else node


def outcome(status: str, verdict: Values | None, error: str) -> str:
    """How a step ended, in words."""
    if verdict:
        said = verdict.get("comment") or "; ".join(map(str, verdict.get("issues", [])))
        return f"{'passed' if verdict['passed'] else 'not passed'}. {said}".strip(". ")
    return f"{status}. {error}".strip(". ")


def why_invalid(workflow: NotStarted) -> str:
    return f"invalid ({workflow['reason']}). {workflow['detail']}"


def footer(run: RunResult) -> str:
    reason = f" ({run['reason']})" if run["reason"] else ""
    return f"{run['status']}{reason} | {dollars(run['cost'])} | run {run['id']}"
