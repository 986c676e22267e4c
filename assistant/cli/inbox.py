"""Show what was delivered in the background."""

import argparse

from assistant.cli.shared.output import add_json, print_json_list, say, when
from assistant.daemon.client import Client
from assistant.rpc.inbox import InboxApi, InboxItem

PAGE = 100  # items in one request


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--new", action="store_true", help="only what you have not seen")
    parser.add_argument("--limit", type=int, help="default: the newest 20, or all with --json")


def main(args: argparse.Namespace) -> None:
    with Client() as client:
        limit = args.limit or (-1 if args.json else 20)
        ids = client.call(InboxApi.ids, limit=limit, unseen=args.new)
        pages = (ids[start : start + PAGE] for start in range(0, len(ids), PAGE))
        if args.json:
            print_json_list(item for page in pages for item in client.call(InboxApi.items, page))
            return
        if not ids:
            say("Nothing here.")
        gap = ""
        for page in pages:
            say(gap + "\n\n".join(map(_describe, client.call(InboxApi.items, page))))
            client.call(InboxApi.mark_seen, ids=page)
            gap = "\n"


def _describe(item: InboxItem) -> str:
    mark = "" if item["seen"] else "  (new)"
    return f"{when(item['time'])}  {item['source']}{mark}\n{item['text']}"
