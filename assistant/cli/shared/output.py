"""Printing, the same way in every command."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from assistant.core.text import dollars, shorten, visible
from assistant.daemon.client import Client

_TIMES = ("time", "created", "updated")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def actions(
    parser: argparse.ArgumentParser, required: bool = True
) -> Callable[..., argparse.ArgumentParser]:
    """For a command group: each `add(function)` makes a subcommand, which `args.run(args)` runs."""
    group = parser.add_subparsers(required=required, metavar="ACTION")

    def add(function: Callable[[argparse.Namespace], object]) -> argparse.ArgumentParser:
        text = function.__doc__
        action = group.add_parser(function.__name__.strip("_"), help=text, description=text)
        action.set_defaults(run=function)
        return action

    return add


def say(text: str) -> None:
    """To standard output. A terminal gets control codes spelt out; a pipe gets the exact text."""
    print(visible(text) if sys.stdout.isatty() else text)


def print_json(value: object) -> None:
    print(_as_json(value))


def print_json_list(values: Iterable[object]) -> None:
    """As `print_json` would print them, with only one in memory at a time."""
    print("[", end="")
    for place, value in enumerate(values):
        print(", " if place else "", _as_json(value), sep="", end="")
    print("]")


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=sys.stdout.encoding != "utf-8")


def remark(text: str) -> None:
    print(visible(text), file=sys.stderr)


def when(timestamp: float) -> str:
    from datetime import datetime
    from zoneinfo import ZoneInfo

    zone = ZoneInfo(Client.zone) if Client.zone else None
    return datetime.fromtimestamp(timestamp, zone).strftime("%Y-%m-%d %H:%M")


def listing(
    rows: Sequence[Mapping[str, object]], columns: Sequence[str], as_json: bool, empty: str
) -> None:
    if as_json:
        print_json(rows)
    elif not rows:
        print(empty)
    else:
        table = [[name.upper() for name in columns]]
        table += [[_cell(name, row.get(name)) for name in columns] for row in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float) and name in (*_TIMES, "cost"):
        return dollars(value) if name == "cost" else when(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else visible(shorten(str(value), 100))
