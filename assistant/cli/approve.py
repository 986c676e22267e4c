"""Allow a call that waits, and follow its turn."""

import argparse

from assistant.cli.shared.follow import add_output_format, answer_and_follow


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", help="from `yabby approvals`")
    parser.add_argument("--all", action="store_true", help="and the other calls on its card")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--share", action="store_true", help="and share its folder, for changes too")
    scope.add_argument("--always", action="store_true", help="and from now on, as its card says")
    scope.add_argument("--turn", action="store_true", help="and more of the same, for this turn")
    parser.add_argument("--message", default="", metavar="TEXT", help="a comment")
    add_output_format(parser)


def main(args: argparse.Namespace) -> int:
    if args.share:
        return answer_and_follow(args, allow=True, scope="share")
    if args.always:
        return answer_and_follow(args, allow=True, scope="always")
    return answer_and_follow(args, allow=True, scope="turn" if args.turn else "once")
