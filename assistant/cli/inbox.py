"""Show what was delivered in the background."""

import argparse

from assistant.cli.shared.output import add_json, print_json, say, when
from assistant.daemon.client import Client
from assistant.rpc.inbox import InboxApi


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--new", action="store_true", help="only what you have not seen")
    parser.add_argument("--limit", type=int, help="default: the newest 20, or all with --json")


def main(args: argparse.Namespace) -> None:
    with Client() as client:
        limit = args.limit or (-1 if args.json else 20)
        items = client.call(InboxApi.list_, limit=limit, unseen=args.new)
        if args.json:
            print_json(items)
            return
        shown = (
            f"{when(item['time'])}  {item['source']}{'' if item['seen'] else '  (new)'}\n"
            + item["text"]
            for item in items
        )
        say("\n\n".join(shown) or "Nothing here.")
        client.call(InboxApi.mark_seen, ids=[item["id"] for item in items])
