"""Roll dice."""

import argparse

from assistant.daemon.client import ask
from yabby_dice.api import DiceApi


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("count", type=int, nargs="?", default=1)


def main(args: argparse.Namespace) -> None:
    print(*ask(DiceApi.roll, count=args.count))
