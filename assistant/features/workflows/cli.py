"""Check, run and look into workflows."""

import argparse
import json
import os
import re
from pathlib import Path

from assistant.cli._output import actions, add_json, listing, print_json, remark, say
from assistant.core.errors import UsageError
from assistant.core.text import shorten
from assistant.daemon.client import Client, ask
from assistant.features.workflows.follow import EXIT_CODES, follow_run, footer, outcome, unit

MAX_INPUT_BYTES = 10_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    own = {
        action: add(action)
        for action in (list_, check, run, resume, history, graph, fork, cancel, export, prune)
    }
    for action in (check, run, graph):
        own[action].add_argument("source", metavar="FILE_OR_NAME")
    for action in (resume, fork, cancel, export):
        own[action].add_argument("id", help="from `yabby workflow history`")
    for action in (list_, check, run, resume, history, fork, cancel):
        add_json(own[action])
    for action in (run, resume, fork):
        own[action].add_argument("--stream", action="store_true", help="show the nodes' tokens")
    option = own[run].add_argument
    option("--input", action="append", default=[], metavar="KEY=VALUE", help="may be repeated")
    option("--input-file", action="append", default=[], metavar="KEY=FILE", help="- is stdin")
    option("--model", metavar="PROVIDER/MODEL", help="for nodes that name none")
    own[history].add_argument("id", nargs="?", help="a run, or a workflow's name")
    own[graph].add_argument("--mermaid", action="store_true", help="as a Mermaid flowchart")
    own[fork].add_argument("--step", type=int, metavar="N", help="default: before it was blocked")
    own[prune].add_argument("--days", type=float, default=30, help="keep newer ones (default: 30)")


def list_(args: argparse.Namespace) -> None:
    """The workspace's workflows."""
    rows = ask("workflows.list")
    if not args.json:
        rows = [
            r | {"inputs": ", ".join(r["inputs"]), "goal": r["detail"] or r["goal"]} for r in rows
        ]
    listing(rows, ["name", "status", "inputs", "goal"], args.json, "There are no workflows.")


def check(args: argparse.Namespace) -> int:
    """Look for faults without running anything."""
    found = ask("workflows.check", source=_source(args.source))
    if args.json:
        print_json(found)
    elif found["reason"]:
        remark(f"yabby: invalid ({found['reason']}). {found['detail']}")
    else:
        say(f"{found['name']} is valid.")
    return EXIT_CODES[found["status"]]


def run(args: argparse.Namespace) -> int:
    """Run one until it ends or waits for you."""
    inputs = dict(map(_pair, args.input)) | {k: _read(v) for k, v in map(_pair, args.input_file)}
    if args.model is not None and "/" not in args.model:
        raise UsageError(f"--model is PROVIDER/MODEL, not {args.model!r}.")
    given = {"source": _source(args.source), "inputs": inputs, "model": args.model}
    return follow_run(
        args, "start", outside=bool(args.input_file), key=os.urandom(12).hex(), **given
    )


def resume(args: argparse.Namespace) -> int:
    """Go on with a run from its last saved state."""
    return follow_run(args, "resume", id=args.id)


def fork(args: argparse.Namespace) -> int:
    """Start a new run from one of a run's states."""
    return follow_run(args, "fork", id=args.id, step=args.step, key=os.urandom(12).hex())


def cancel(args: argparse.Namespace) -> None:
    """Stop a run, its commands and its questions."""
    found = ask("workflows.cancel", id=args.id)
    said = f"Run {found['id']} is {found['status']} ({found['reason'] or 'it had ended'})."
    print(json.dumps(found, ensure_ascii=False) if args.json else said)


def history(args: argparse.Namespace) -> None:
    """The runs, or the states of one."""
    with Client() as client:
        name = args.id and Path(args.id).stem
        runs = client.call("workflows.runs", name=name)
        if runs or not name or not re.fullmatch("[0-9a-fA-F]{12}", name):
            columns = ["id", "name", "status", "reason", "cost", "created"]
            return listing(runs, columns, args.json, f"No runs of {name}." if name else "No runs.")
        steps = client.call("workflows.history", id=args.id, states=args.json)
        found = client.call("workflows.result", id=args.id)
    if args.json:
        return print_json(steps)
    rows = [step | {"node": unit(step), "outcome": outcome(step)} for step in steps]
    listing(rows, ["step", "node", "cost", "seconds", "outcome"], False, "No step has ended.")
    return say(f"\n{footer(found)} {found['detail'] or ''}".rstrip())


def graph(args: argparse.Namespace) -> None:
    """Draw one."""
    from assistant.features.workflows import drawing

    found = ask("workflows.check", source=_source(args.source))
    if found["reason"]:
        raise UsageError(f"invalid ({found['reason']}). {found['detail']}")
    say((drawing.mermaid if args.mermaid else drawing.text)(found["nodes"]))


def export(args: argparse.Namespace) -> None:
    """Print all that happened in a run, as JSON Lines."""
    for entry in ask("workflows.trace", id=args.id):
        print_json(entry)


def prune(args: argparse.Namespace) -> None:
    """Delete old runs that have ended."""
    if not args.days >= 0:
        raise UsageError("--days is 0 or more.")
    print(f"Runs deleted: {len(ask('workflows.prune', days=args.days))}.")


def _source(text: str) -> str:
    is_file = "/" in text or (text.lower().endswith((".yaml", ".yml")) and os.path.isfile(text))
    return os.path.abspath(os.path.expanduser(text)) if is_file else text


def _pair(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise UsageError(f"An input is KEY=VALUE, not {shorten(text)!r}.")
    return key.strip(), value


def _read(name: str) -> str:
    from assistant.files import read_owner_file

    path = Path("/dev/stdin" if name == "-" else name).expanduser()
    return read_owner_file(path, MAX_INPUT_BYTES)
