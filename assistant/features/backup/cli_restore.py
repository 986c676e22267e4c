"""Make a backup the home folder. What was there is moved aside, and its secrets are kept."""

import argparse
from pathlib import Path

from assistant.cli.shared.output import say
from assistant.home import Home


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)


def main(args: argparse.Namespace) -> None:
    from assistant.features.backup.restore import restore

    say("\n".join([f"Restored {Home().root}.", *restore(Home(), args.file)]))
