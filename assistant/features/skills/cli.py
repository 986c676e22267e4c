"""List and install skills."""

import argparse
import os

from assistant.cli.shared.output import actions, add_json, listing, print_json, say
from assistant.core.text import shorten
from assistant.daemon.client import ask
from assistant.features.skills.api import InstallReport, SkillsApi

MAX_SHOWN = 30  # files of one skill


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    add_json(add(list_))
    new = add(install)
    add_json(new)
    new.add_argument("source", help="a folder, a zip, or the address of a git repository")
    new.add_argument("--only", action="append", default=[], metavar="NAME", help="just this skill")
    new.add_argument("--replace", action="store_true", help="replace skills of the same name")
    new.add_argument("--dry-run", action="store_true", help="only show what it holds")


def list_(args: argparse.Namespace) -> None:
    """List the skills, and why any cannot be used."""
    rows = ask(SkillsApi.list_)
    listing(rows, ["name", "available", "description"], args.json, "No skills yet.")
    if args.json:
        return
    for row in rows:
        if row["reason"]:
            say(f"\n{row['name']}: {row['reason']}")
        elif row["ignored"]:
            say(f"\n{row['name']}: Its {' and '.join(row['ignored'])} have no effect here.")


def install(args: argparse.Namespace) -> int:
    """Copy skills into the workspace and show what they hold. Nothing in them is run."""
    is_path = os.path.exists(args.source) or ":" not in args.source
    source = os.path.abspath(os.path.expanduser(args.source)) if is_path else args.source
    reports = ask(SkillsApi.install, source, args.only, args.replace, args.dry_run)
    if args.json:
        print_json(reports)
    else:
        say("\n\n".join(map(_describe, reports)))
    return 0 if args.dry_run or any(report["installed"] for report in reports) else 1


def _describe(report: InstallReport) -> str:
    lines = [
        f"{report['name']}: {'installed' if report['installed'] else 'not installed'}",
        shorten(report["description"], 300),
        _labelled("files", report["files"]),
        _labelled("scripts", report["scripts"]),
        _labelled("requires", report["requires"]),
        _labelled("ignored", report["ignored"]),
        report["reason"],
    ]
    return "\n  ".join(filter(None, lines))


def _labelled(label: str, names: list[str]) -> str:
    if not names:
        return ""
    more = f" and {len(names) - MAX_SHOWN} more" if len(names) > MAX_SHOWN else ""
    return f"{label}: {', '.join(names[:MAX_SHOWN])}{more}"
