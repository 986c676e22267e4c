"""List, read, search, export, rewind and delete conversations."""

import argparse
import json
from collections.abc import Iterator

from assistant.cli.shared.output import actions, add_json, listing, say, when
from assistant.core.text import for_owner, headline, shorten
from assistant.daemon.client import Client, ask
from assistant.rpc.sessions import HistoryEntry, SessionsApi
from assistant.rpc.undo import UndoApi

_IN_A_TRANSCRIPT = [
    *("message_received", "delivered", "model_replied", "tool_finished", "notice", "turn_ended")
]


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    functions = (list_, show, search, export, rename, fork, rewind, delete, prune)
    parsers = {function: add(function) for function in functions}
    for function in (show, export):
        parsers[function].add_argument("name", nargs="?", default="main", help="default: main")
    for function in (rename, fork, rewind, delete):
        parsers[function].add_argument("name")
    for function in (list_, show, search, prune):
        add_json(parsers[function])
    parsers[list_].add_argument("--all", action="store_true", help="jobs and subagents too")
    parsers[search].add_argument("query", nargs="+")
    parsers[export].add_argument("--format", choices=["markdown", "jsonl"], default="markdown")
    parsers[rename].add_argument("to")
    parsers[fork].add_argument("to", nargs="?")
    parsers[rewind].add_argument("turns", nargs="?", type=int, default=1)
    parsers[rewind].add_argument("--files", action="store_true", help="restore the files too")
    parsers[prune].add_argument("--older-than", default="90d", metavar="TIME", help="default: 90d")
    parsers[prune].add_argument("--dry-run", action="store_true", help="only list them")


def list_(args: argparse.Namespace) -> None:
    """List conversations, newest first."""
    columns = ["name", "state", "updated", "cost", "title"]
    listing(ask(SessionsApi.list_, all=args.all), columns, args.json, "No conversations yet.")


def show(args: argparse.Namespace) -> None:
    """Print a conversation's last 2,000 events, with tool results shortened."""
    history = ask(SessionsApi.history, name=args.name, limit=2000)
    say(json.dumps(history) if args.json else "\n\n".join(_transcript(history, whole=False)))


def search(args: argparse.Namespace) -> None:
    """Find messages that hold every word."""
    hits = ask(SessionsApi.search, query=" ".join(args.query))
    listing(hits, ["session", "time", "text"], args.json, "Nothing found.")


def export(args: argparse.Namespace) -> None:
    """Print a conversation whole."""
    with Client() as client:
        after = 0
        types = [] if args.format == "jsonl" else _IN_A_TRANSCRIPT
        while page := client.call(SessionsApi.export, args.name, after, types):
            after = page[-1]["seq"]
            if args.format == "jsonl":
                say("\n".join(map(json.dumps, page)))
            elif text := "\n\n".join(_transcript(page, whole=True)):
                say(f"{text}\n")


def rename(args: argparse.Namespace) -> None:
    """Give a conversation another name."""
    ask(SessionsApi.rename, name=args.name, to=args.to)


def fork(args: argparse.Namespace) -> None:
    """Copy a conversation, and print the copy's name."""
    say(ask(SessionsApi.fork, name=args.name, to=args.to))


def rewind(args: argparse.Namespace) -> None:
    """Take back the last turns."""
    if args.files:
        say(ask(UndoApi.rewind, name=args.name, turns=args.turns)["text"])
    else:
        ask(SessionsApi.rewind, name=args.name, turns=args.turns)


def delete(args: argparse.Namespace) -> None:
    """Delete a conversation for good."""
    ask(SessionsApi.delete, name=args.name)


def prune(args: argparse.Namespace) -> None:
    """Delete old conversations, but never main."""
    names = ask(SessionsApi.prune, older_than=args.older_than, dry_run=args.dry_run)
    listing([{"name": name} for name in names], ["name"], args.json, "Nothing is that old.")


def _transcript(history: list[HistoryEntry], whole: bool) -> Iterator[str]:
    for entry in history:
        event = entry["event"]
        time = entry["time"]
        match event["type"]:
            case "message_received":
                who = "You" if event["author"] == "owner" else event["author"]
                yield f"## {who} ({event['source']}, {when(time)})\n\n{event['text']}"
                if whole and event["attached"]:
                    yield event["attached"]
            case "delivered":
                yield f"## {event['source']} ({when(time)})\n\n{event['text']}"
            case "model_replied":
                blocks = event["reply"]["blocks"]
                texts = [block["text"] for block in blocks if block["type"] == "text"]
                yield from (f"## Yabby\n\n{text}" for text in texts)
            case "tool_finished":
                call = event["call"]
                text = event["result"]["text"]
                gist = shorten(for_owner(text, event["result"]["details"]), 200)
                body = f"{json.dumps(call['input'])}\n{text}" if whole else gist
                yield "\n    ".join(
                    [f"* {headline(call['name'], call['input'])}\n", *body.split("\n")]
                )
            case "notice" | "turn_ended" if said := event.get("reason", event["text"]):
                yield f"> {said}"
