"""List and install skills."""

import argparse
import json
import os

from assistant.cli._output import actions, add_json, listing, say
from assistant.core.text import shorten
from assistant.daemon.client import ask
from assistant.daemon.protocol import Json

MAX_SHOWN = 30  # files of one skill


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    add_json(add(list_))
    add_json(new := add(install))
    new.add_argument("source", help="a folder, or the address of a git repository")
    new.add_argument("--only", action="append", default=[], metavar="NAME", help="just this skill")
    new.add_argument("--replace", action="store_true", help="replace skills of the same name")
    new.add_argument("--dry-run", action="store_true", help="only show what it holds")


def list_(args: argparse.Namespace) -> None:
    """List the skills, and why any cannot be used."""
    rows = ask("skills.list")
    listing(rows, ["name", "available", "description"], args.json, "No skills yet.")
    for row in [] if args.json else rows:
        keys = " and ".join(row["ignored"])
        ignored = f"Its {keys} have no effect here." if keys else ""
        if note := row["reason"] or ignored:
            say(f"\n{row['name']}: {note}")


def install(args: argparse.Namespace) -> int:
    """Copy skills into the workspace and show what they hold. Nothing in them is run."""
    is_path = os.path.exists(args.source) or ":" not in args.source
    source = os.path.abspath(os.path.expanduser(args.source)) if is_path else args.source
    options = {"only": args.only, "replace": args.replace, "dry_run": args.dry_run}
    rows = ask("skills.install", source=source, **options)
    say(json.dumps(rows, ensure_ascii=False) if args.json else "\n\n".join(map(_card, rows)))
    return 0 if args.dry_run or any(row["installed"] for row in rows) else 1


def _card(row: Json) -> str:
    lines = [f"{row['name']}: {'installed' if row['installed'] else 'not installed'}"]
    lines += filter(None, [shorten(row["description"], 300)])
    for key in ("files", "scripts", "requires", "ignored"):
        more = f" and {len(row[key]) - MAX_SHOWN} more" if len(row[key]) > MAX_SHOWN else ""
        lines += [f"{key}: {', '.join(row[key][:MAX_SHOWN])}{more}"] if row[key] else []
    return "\n  ".join([*lines, *filter(None, [row["reason"]])])
