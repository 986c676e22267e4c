"""Reverse the last undo."""

import argparse

from assistant.cli.shared.output import add_json
from assistant.cli.undo import SKIP_HELP, show
from assistant.daemon.client import ask
from assistant.rpc.undo import UndoApi


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="NAME", help="default: whichever was undone last")
    parser.add_argument("--skip", action="store_true", help=SKIP_HELP)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    return show(ask(UndoApi.redo, session=args.session, skip=args.skip), args.json)
