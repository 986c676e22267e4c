"""List what waits for your answer."""

import argparse

from assistant.cli.shared.approval import describe
from assistant.cli.shared.output import add_json, listing
from assistant.core.text import visible
from assistant.daemon.client import ask
from assistant.rpc.approvals import ApprovalsApi

configure = add_json


def main(args: argparse.Namespace) -> None:
    cards = ask(ApprovalsApi.list_)
    if args.json or not cards:
        listing(cards, [], args.json, "Nothing waits for you.")
    else:
        print(visible(describe(cards)))
