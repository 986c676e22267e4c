"""List background tasks, see how far one has got, steer it or stop it."""

import argparse

from assistant.cli.shared.output import actions, add_json, listing, print_json, remark, say
from assistant.daemon.client import ask
from assistant.features.agents.api import TasksApi


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.set_defaults(run=list_)
    action = actions(parser, required=False)
    parsers = {function: action(function) for function in (list_, show, send, stop)}
    for function in (show, send, stop):
        parsers[function].add_argument("id")
    for function in (list_, show):
        add_json(parsers[function])
    parsers[send].add_argument("text", nargs="+", help="the message")


def list_(args: argparse.Namespace) -> None:
    """List the tasks, the unfinished first."""
    tasks = ask(TasksApi.list_)
    listing(tasks, ["id", "status", "title"], args.json, "No background tasks.")
    if any(task["status"] == "paused" for task in tasks):
        remark("No daemon is running. Paused tasks wait for one: `yabby daemon` starts it.")


def show(args: argparse.Namespace) -> None:
    """Show a task's progress, or its result."""
    task = ask(TasksApi.show, id=args.id)
    if args.json:
        print_json(task)
    else:
        say(task["text"])


def send(args: argparse.Namespace) -> None:
    """Give a task a message. One that has ended goes on."""
    say(ask(TasksApi.send, id=args.id, text=" ".join(args.text)))


def stop(args: argparse.Namespace) -> None:
    """Stop a task, with its commands and its approvals."""
    say(ask(TasksApi.stop, id=args.id))
