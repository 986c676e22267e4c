"""Check, run and look into workflows."""

import argparse
import os
import re
from pathlib import Path

from assistant.cli.shared.output import actions, add_json, listing, print_json, remark, say
from assistant.core.errors import UsageError
from assistant.core.text import shorten
from assistant.daemon.client import Client, ask
from assistant.features.workflows import drawing
from assistant.features.workflows.api import NotStarted, StartedRun, WorkflowsApi
from assistant.features.workflows.follow import (
    EXIT_CODES,
    follow_run,
    footer,
    outcome,
    unit,
    why_invalid,
)
from assistant.files import read_owner_file

MAX_INPUT_BYTES = 10_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    parsers = {
        action: add(action)
        for action in (list_, check, run, resume, history, graph, fork, cancel, export, prune)
    }
    for action in (check, run, graph):
        parsers[action].add_argument("source", metavar="FILE_OR_NAME")
    for action in (resume, fork, cancel, export):
        parsers[action].add_argument("id", help="from `yabby workflow history`")
    for action in (list_, check, run, resume, history, fork, cancel):
        add_json(parsers[action])
    for action in (run, resume, fork):
        parsers[action].add_argument("--stream", action="store_true", help="show the nodes' tokens")
    option = parsers[run].add_argument
    option("--input", action="append", default=[], metavar="KEY=VALUE", help="may be repeated")
    option("--input-file", action="append", default=[], metavar="KEY=FILE", help="- is stdin")
    option("--model", metavar="PROVIDER/MODEL", help="for nodes that name none")
    parsers[history].add_argument("id", nargs="?", help="a run, or a workflow's name")
    parsers[graph].add_argument("--mermaid", action="store_true", help="as a Mermaid flowchart")
    parsers[fork].add_argument(
        "--step", type=int, metavar="N", help="default: before it was blocked"
    )
    parsers[prune].add_argument(
        "--days", type=float, default=30, help="keep newer ones (default: 30)"
    )


def list_(args: argparse.Namespace) -> None:
    """The workspace's workflows."""
    files = ask(WorkflowsApi.list_)
    if args.json:
        print_json(files)
        return
    rows = [
        {
            "name": file["name"],
            "status": file["status"],
            "inputs": ", ".join(file["inputs"]),
            "goal": file["detail"] or file["goal"],
        }
        for file in files
    ]
    listing(rows, ["name", "status", "inputs", "goal"], False, "There are no workflows.")


def check(args: argparse.Namespace) -> int:
    """Look for faults without running anything."""
    checked = ask(WorkflowsApi.check, source=_source(args.source))
    if args.json:
        print_json(checked)
    elif checked["status"] == "invalid":
        remark(f"yabby: {why_invalid(checked)}")
    else:
        say(f"{checked['name']} is valid.")
    return EXIT_CODES[checked["status"]]


def run(args: argparse.Namespace) -> int:
    """Run one until it ends or waits for you."""
    inputs = dict(map(_pair, args.input))
    inputs |= {name: _read(file) for name, file in map(_pair, args.input_file)}
    if args.model is not None and "/" not in args.model:
        raise UsageError(f"--model is PROVIDER/MODEL, not {args.model!r}.")
    source = _source(args.source)
    key = _new_key()

    def start(client: Client) -> StartedRun | NotStarted:
        started = client.call(
            WorkflowsApi.start, source, inputs, key, args.model, outside=bool(args.input_file)
        )
        if started["status"] != "invalid":
            for name in started["unused"]:
                remark(f"yabby: warning: {started['name']} has no input {name}.")
        return started

    return follow_run(args, start)


def resume(args: argparse.Namespace) -> int:
    """Go on with a run from its last saved state."""
    return follow_run(args, lambda client: client.call(WorkflowsApi.resume, id=args.id))


def fork(args: argparse.Namespace) -> int:
    """Start a new run from one of a run's states."""
    key = _new_key()
    return follow_run(args, lambda client: client.call(WorkflowsApi.fork, args.id, args.step, key))


def cancel(args: argparse.Namespace) -> None:
    """Stop a run, its commands and its questions."""
    result = ask(WorkflowsApi.cancel, id=args.id)
    if args.json:
        print_json(result)
    else:
        say(f"Run {result['id']} is {result['status']} ({result['reason'] or 'it had ended'}).")


def history(args: argparse.Namespace) -> None:
    """The runs, or the states of one."""
    name = Path(args.id).stem if args.id else None
    with Client() as client:
        runs = client.call(WorkflowsApi.runs, name=name)
        if not runs and name and re.fullmatch("[0-9a-fA-F]{12}", name):
            _show_steps(client, args.id, args.json)
            return
    columns = ["id", "name", "status", "reason", "cost", "created"]
    listing(runs, columns, args.json, f"No runs of {name}." if name else "No runs.")


def _show_steps(client: Client, id: str, as_json: bool) -> None:
    steps = client.call(WorkflowsApi.history, id=id, states=as_json)
    if as_json:
        print_json(steps)
        return
    rows = [
        {
            "step": step["step"],
            "node": unit(step["node"], step["item"]),
            "cost": step["cost"],
            "seconds": step["seconds"],
            "outcome": outcome(step["status"], step["verdict"], step["error"]),
        }
        for step in steps
    ]
    listing(rows, ["step", "node", "cost", "seconds", "outcome"], False, "No step has ended.")
    result = client.call(WorkflowsApi.result, id=id)
    say(f"\n{footer(result)} {result['detail'] or ''}".rstrip())


def graph(args: argparse.Namespace) -> None:
    """Draw one."""
    checked = ask(WorkflowsApi.check, source=_source(args.source))
    if checked["status"] == "invalid":
        raise UsageError(why_invalid(checked))
    draw = drawing.mermaid if args.mermaid else drawing.text
    say(draw(checked["nodes"]))


def export(args: argparse.Namespace) -> None:
    """Print all that happened in a run, as JSON Lines."""
    for entry in ask(WorkflowsApi.trace, id=args.id):
        print_json(entry)


def prune(args: argparse.Namespace) -> None:
    """Delete old runs that have ended."""
    if not args.days >= 0:
        raise UsageError("--days is 0 or more.")
    print(f"Runs deleted: {len(ask(WorkflowsApi.prune, days=args.days))}.")


def _new_key() -> str:
    """A request that is sent again with the same key starts no second run."""
    return os.urandom(12).hex()


def _source(text: str) -> str:
    is_file = "/" in text or (text.lower().endswith((".yaml", ".yml")) and os.path.isfile(text))
    return os.path.abspath(os.path.expanduser(text)) if is_file else text


def _pair(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise UsageError(f"An input is KEY=VALUE, not {shorten(text)!r}.")
    return key.strip(), value


def _read(name: str) -> str:
    path = Path("/dev/stdin" if name == "-" else name).expanduser()
    return read_owner_file(path, MAX_INPUT_BYTES)
