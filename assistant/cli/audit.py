"""List each call's decision, who made it, and where."""

import argparse

from assistant.cli.shared.output import add_json, listing, print_json
from assistant.daemon.client import ask
from assistant.rpc.permissions import PermissionsApi


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="NAME", help="default: all")
    parser.add_argument("--limit", type=int, default=50, metavar="N", help="default: 50")
    add_json(parser)


def main(args: argparse.Namespace) -> None:
    entries = ask(PermissionsApi.audit, session=args.session, limit=args.limit)
    if args.json:
        print_json(entries)
        return
    rows = [
        {
            "time": entry["time"],
            "session": entry["session"],
            "verdict": entry["verdict"],
            "by": entry["by"],
            "surface": entry["surface"],
            "call": entry["call"],
        }
        for entry in entries
    ]
    listing(rows, list(rows[0]) if rows else [], False, "No call was made yet.")
