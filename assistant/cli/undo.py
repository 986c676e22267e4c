"""Take back the last turn that changed anything."""

import argparse

from assistant.cli.shared.output import add_json, listing, print_json, say
from assistant.daemon.client import ask
from assistant.rpc.undo import UndoApi, UndoResult

SKIP_HELP = "go past a turn that keeps failing"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="NAME", help="default: whichever made a change last")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="list the changes, newest first")
    choice.add_argument("--change", type=int, metavar="ID", help="undo just this one")
    choice.add_argument("--skip", action="store_true", help=SKIP_HELP)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    if args.list:
        _list_changes(args)
        return 0
    if args.change is None:
        report = ask(UndoApi.turn, session=args.session, skip=args.skip)
    else:
        report = ask(UndoApi.change, id=args.change)
    return show(report, args.json)


def _list_changes(args: argparse.Namespace) -> None:
    changes = ask(UndoApi.list_, session=args.session)
    columns = ["id", "time", "session", "kind", "label", "undone"]
    listing(changes, columns, args.json, "Nothing was changed.")


def show(report: UndoResult, as_json: bool) -> int:
    if as_json:
        print_json([report])
    else:
        say(report["text"])
    return 1 if report["kept"] else 0
