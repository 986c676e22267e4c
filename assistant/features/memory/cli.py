"""Search, review, tidy and erase what Yabby remembers."""

import argparse
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from assistant.cli.shared.output import actions, add_json, listing, print_json, remark, say
from assistant.core.errors import UsageError, YabbyError
from assistant.core.text import counted
from assistant.daemon.client import Client, ask
from assistant.daemon.protocol import dial
from assistant.features.memory.api import NOT_WHOLLY_FORGOTTEN, MemoryApi, describe_note

ASK_EVERY = 1.0  # seconds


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
    with _showing_progress() as client:
        found = client.call(MemoryApi.search, " ".join(args.query), wait=True)
    if args.json:
        print_json(found["passages"])
    else:
        say(found["text"])


def review(args: argparse.Namespace) -> None:
    """Go through the notes that were written after reading outside text."""
    if both := set(args.accept) & set(args.reject):
        raise UsageError(f"Note {min(both)} cannot be both accepted and rejected.")
    if args.accept:
        ask(MemoryApi.accept, ids=args.accept)
    if args.reject:
        ask(MemoryApi.reject, ids=args.reject)
    for verb, ids in (("Saved", args.accept), ("Dropped", args.reject)):
        if ids and not args.json:
            say(f"{verb} {counted(len(ids), 'note')}.")
    notes = ask(MemoryApi.unreviewed)
    if args.json or not notes:
        listing(notes, [], args.json, "Nothing waits for review.")
    elif args.accept or args.reject or not sys.stdin.isatty():
        say("\n".join(map(describe_note, notes)))
        say("\nSettle them with `yabby memory review --accept ID` or `--reject ID`.")
    else:
        for note in notes:
            say(describe_note(note))
            answer = _choose("Keep it in MEMORY.md? [y]es, [n]o, or Enter for later: ")
            if answer == "y":
                ask(MemoryApi.accept, ids=[note["id"]])
            elif answer == "n":
                ask(MemoryApi.reject, ids=[note["id"]])


def tidy(args: argparse.Namespace) -> None:
    """Do the nightly tidy now."""
    if args.undo:
        say(ask(MemoryApi.undo))
        return
    done = ask(MemoryApi.tidy)
    lines = [f"Added: {line}" for line in done["added"]]
    lines += [f"Retired: {line}" for line in done["retired"]]
    say("\n".join(lines) or "Nothing to change.")


def forget(args: argparse.Namespace) -> int:
    """Erase each statement that holds a phrase: from notes, history, the index and undo."""
    text = " ".join(args.text)
    values = not args.keep_values
    if not args.yes:
        with _showing_progress() as client:
            say(client.call(MemoryApi.forget, text, dry_run=True, values=values))
        if not sys.stdin.isatty() or _choose("This cannot be undone. Go on? [y/N] ") != "y":
            raise UsageError("Nothing was erased. Answer y, or add --yes.")
    with _showing_progress() as client:
        answer = client.call(MemoryApi.forget, text, values=values)
    say(answer)
    return 1 if answer.startswith(NOT_WHOLLY_FORGOTTEN) else 0


@contextmanager
def _showing_progress() -> Iterator[Client]:
    """A client for a call that may take long. Each new step of it goes to standard error."""
    done = threading.Event()

    def watch() -> None:
        shown = ""
        with suppress(YabbyError):  # the call itself reports a daemon that has gone
            while not done.wait(ASK_EVERY):
                if not (link := dial(home.daemon_socket) or dial(home.host_socket)):
                    continue
                with Client(home, link) as other:
                    step = other.call(MemoryApi.progress)
                if step and step != shown:
                    remark(shown := step)

    with Client() as client:
        home = client.home
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield client
        finally:
            done.set()


def _choose(question: str) -> str:
    print(question, end="", flush=True)
    return sys.stdin.readline().strip().lower()[:1]
