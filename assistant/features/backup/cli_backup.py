"""Save the home folder and the workspace as one file. It is safe while the daemon runs."""

import argparse
import time
from pathlib import Path

from assistant.cli.shared.output import remark
from assistant.home import Home


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", help="default: yabby-DATE.tar.gz here")
    parser.add_argument("--secrets", action="store_true", help="include keys, tokens and logins")


def main(args: argparse.Namespace) -> None:
    from assistant.features.backup.create import back_up

    target = Path(args.file or ".")
    if target.is_dir():
        target /= time.strftime("yabby-%Y%m%d-%H%M%S.tar.gz")
    for line in back_up(Home(), target, args.secrets):
        remark(line)
    print(target)
