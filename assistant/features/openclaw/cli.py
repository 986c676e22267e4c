"""Move in from OpenClaw. Nothing of OpenClaw's is changed, and it is safe to run again."""

import argparse
import json
import os
from pathlib import Path

from assistant.cli.shared.output import add_json, say
from assistant.daemon.client import ask
from assistant.features.openclaw.api import ImportStatus, OpenClawApi

HEADINGS: dict[ImportStatus, str] = {
    "brought": "Brought over",
    "kept": "Here already, and left as it is",
    "started": "Switched on",
    "left": "Could not be brought",
    "todo": "For you to do",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", choices=["openclaw"])
    parser.add_argument("dir", nargs="?", help="its folder; default: ~/.openclaw")
    parser.add_argument("--dry-run", action="store_true", help="only say what would happen")
    parser.add_argument(
        "--take-over", action="store_true", help="OpenClaw is stopped: start its bots and jobs here"
    )
    add_json(parser)


def main(args: argparse.Namespace) -> None:
    folder = str(_folder(args.dir).expanduser().resolve())
    rows = ask(
        OpenClawApi.import_,
        folder=folder,
        env=dict(os.environ),
        dry_run=args.dry_run,
        take_over=args.take_over,
    )
    if args.json:
        print(json.dumps(rows, ensure_ascii=False))
        return
    say(f"From {folder} (a dry run: nothing was changed)" if args.dry_run else f"From {folder}")
    for status, heading in HEADINGS.items():
        if some := [row for row in rows if row["status"] == status]:
            would = args.dry_run and status in ("brought", "started")
            say(f"\nWould be {heading.lower()}:" if would else f"\n{heading}:")
        for row in some:
            say(f"  {row['kind']} {row['name']}: {row['detail']}".removesuffix(": "))


def _folder(given: str | None) -> Path:
    if given := given or os.environ.get("OPENCLAW_STATE_DIR"):
        return Path(given)
    profile = os.environ.get("OPENCLAW_PROFILE", "default")
    names = [".openclaw", ".clawdbot"] if profile == "default" else [f".openclaw-{profile}"]
    places = [Path.home() / name for name in names]
    return next((place for place in places if place.exists()), places[0])
