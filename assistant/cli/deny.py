"""Refuse a call that waits, and follow its turn."""

import argparse

from assistant.cli.shared.follow import add_output_format, answer_and_follow


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", help="from `yabby approvals`")
    parser.add_argument("--all", action="store_true", help="and the other calls on its card")
    parser.add_argument("--message", default="", metavar="TEXT", help="what to tell the model")
    add_output_format(parser)


def main(args: argparse.Namespace) -> int:
    return answer_and_follow(args, allow=False)
