"""Search, review, tidy and erase what Yabby remembers."""

import argparse
import sys

from assistant.cli._output import actions, add_json, listing, print_json, say
from assistant.core.errors import UsageError
from assistant.daemon.client import ask
from assistant.daemon.protocol import Json


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    parsers = {function: add(function) for function in (search, review, tidy, forget)}
    parsers[search].add_argument("query", nargs="+")
    for function in (search, review):
        add_json(parsers[function])
    for flag in ("--accept", "--reject"):
        parsers[review].add_argument(flag, type=int, nargs="+", default=[], metavar="ID")
    parsers[tidy].add_argument("--undo", action="store_true", help="take back the last tidy")
    parsers[forget].add_argument("text", nargs="+")
    parsers[forget].add_argument("--yes", action="store_true", help="do not ask first")
    parsers[forget].add_argument(
        "--keep-values", action="store_true", help="leave its numbers and codes in other sentences"
    )


def search(args: argparse.Namespace) -> None:
    """Print what Recall would give the model."""
    found = ask("memory.search", query=" ".join(args.query))
    if args.json:
        print_json(found["passages"])
    else:
        say(found["text"])


def review(args: argparse.Namespace) -> None:
    """Go through the notes that were written after reading outside text."""
    if both := set(args.accept) & set(args.reject):
        raise UsageError(f"Note {min(both)} cannot be both accepted and rejected.")
    for verdict in ("accept", "reject"):
        if ids := getattr(args, verdict):
            ask(f"memory.{verdict}", ids=ids)
    notes = ask("memory.unreviewed")
    if args.json or not notes:
        listing(notes, [], args.json, "Nothing waits for review.")
    elif args.accept or args.reject or not sys.stdin.isatty():
        say("\n".join(map(_describe, notes)))
        say("\nSettle them with `yabby memory review --accept ID` or `--reject ID`.")
    else:
        for note in notes:
            say(_describe(note))
            answer = _choose("Keep it in MEMORY.md? [y]es, [n]o, or Enter for later: ")
            if answer in ("y", "n"):
                ask("memory.accept" if answer == "y" else "memory.reject", ids=[note["id"]])


def tidy(args: argparse.Namespace) -> None:
    """Do the nightly tidy now."""
    if args.undo:
        say(ask("memory.undo"))
        return
    done = ask("memory.tidy")
    lines = [f"{kind.title()}: {line}" for kind in ("added", "retired") for line in done[kind]]
    say("\n".join(lines) or "Nothing to change.")


def forget(args: argparse.Namespace) -> None:
    """Erase every sentence that holds a phrase: from notes, history, the index and undo."""
    request = {"text": " ".join(args.text), "values": not args.keep_values}
    if not args.yes:
        say(ask("memory.forget", dry_run=True, **request))
        if not sys.stdin.isatty() or _choose("This cannot be undone. Go on? [y/N] ") != "y":
            raise UsageError("Nothing was erased. Answer y, or add --yes.")
    say(ask("memory.forget", **request))


def _describe(note: Json) -> str:
    replaces = f" (replaces: {note['replaces']})" if note["replaces"] else ""
    return f"{note['id']}. {note['text']}{replaces}"


def _choose(question: str) -> str:
    print(question, end="", flush=True)
    return sys.stdin.readline().strip().lower()[:1]
