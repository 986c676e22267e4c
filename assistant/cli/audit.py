"""List each call's decision, who made it, and where."""

import argparse

from assistant.cli.shared.output import add_json, listing
from assistant.daemon.client import ask
from assistant.rpc.permissions import PermissionsApi


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="NAME", help="default: all")
    parser.add_argument("--limit", type=int, default=50, metavar="N", help="default: 50")
    add_json(parser)


def main(args: argparse.Namespace) -> None:
    entries = ask(PermissionsApi.audit, session=args.session, limit=args.limit)
    columns = ["time", "session", "verdict", "by", "surface", "call"]
    listing(entries, columns, args.json, "No call was made yet.")
