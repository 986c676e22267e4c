"""Show what the models have cost: by day, and the top spenders."""

import argparse

from assistant.cli.shared.output import add_json, listing, say
from assistant.daemon.client import ask
from assistant.features.cost.api import CostApi
from assistant.features.cost.report_text import report_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", type=int, default=14, help="default: 14")
    parser.add_argument(
        "--by", choices=["day", "job", "model", "session", "purpose"], help="a table, with tokens"
    )
    add_json(parser)


def main(args: argparse.Namespace) -> None:
    if args.by or args.json:
        rows = ask(CostApi.list_, by=args.by or "day", days=args.days)
        columns = ["name", "cost", "calls", "input", "cache_read", "cache_write", "output"]
        listing(rows, columns, args.json, "Nothing was spent.")
    else:
        say("\n".join(report_lines(ask(CostApi.report, days=args.days))))
