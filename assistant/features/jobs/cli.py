"""List, add, run, skip, pause and remove jobs and reminders, and see how they went."""

import argparse

from assistant.cli.shared.output import actions, add_json, listing, print_json, remark, say
from assistant.daemon.client import Client, ask
from assistant.features.jobs.api import JobsApi, RunStatus

_KEYS = {
    "cron": 'such as "30 7 * * 1-5"',
    "every": "such as 2h",
    "at": "such as 2027-03-01T09:00, 18:00 or 10m",
    "watch": "files, such as '~/Scans/*.pdf'",
    "mail": "an account",
    "calendar": "how long before each event, such as 15m",
    "match": "with --mail: a search that a message must match, such as from:kim",
    "until": "when it ends, such as 2027-03-31 or Friday",
    "timezone": "default: yours",
    "kind": "prompt (the default), reminder, command or workflow",
    "gate": "a command; if it prints nothing, the job does nothing",
    "deliver": "a gateway, GATEWAY:CHAT or inbox",
    "missed": "run (the default), skip or a limit such as 30m",
    "model": "PROVIDER/NAME",
    "timeout": "default: 10m",
}
_EXIT_CODES: dict[RunStatus, int] = {"ok": 0, "quiet": 0, "waiting": 3}


def configure(parser: argparse.ArgumentParser) -> None:
    action = actions(parser)
    named = (add, run, retry, skip, pause, resume, remove, history, next_)
    parsers = {function: action(function) for function in (list_, *named)}
    for function in named:
        parsers[function].add_argument("name")
    for function in (list_, run, retry, history, next_):
        add_json(parsers[function])
    parsers[add].add_argument("text", help="the prompt, reminder, command or workflow's name")
    for key, help in _KEYS.items():
        parsers[add].add_argument(f"--{key}", help=help)
    parsers[add].add_argument("--allow", action="append", metavar="RULE", help="a grant")
    for flag in ("--webhook", "--paused"):
        parsers[add].add_argument(flag, action="store_const", const=True)
    parsers[add].add_argument(
        "--once", action="store_const", const=True, help="end after the first delivery"
    )
    parsers[run].add_argument("--input", default="", help="in place of its trigger's event")
    parsers[history].add_argument("--limit", type=int, default=100)
    parsers[next_].add_argument("--from", dest="start", metavar="TIME", help="default: now")
    parsers[next_].add_argument("--count", type=int, default=5)


def list_(args: argparse.Namespace) -> None:
    """List the jobs, and when each is next due."""
    with Client() as client:
        jobs = client.call(JobsApi.list_)
        warning = client.call(JobsApi.warning)
    listing(jobs, ["name", "kind", "schedule", "next", "paused", "last"], args.json, "No jobs yet.")
    for job in jobs:
        if job["fault"]:
            remark(job["fault"])
    if warning and not args.json:
        remark(warning)


def add(args: argparse.Namespace) -> None:
    """Write a job's file."""
    keys = {key: getattr(args, key) for key in (*_KEYS, "allow", "webhook", "paused", "once")}
    with Client() as client:
        say(client.call(JobsApi.add, name=args.name, text=args.text, keys=keys)["confirmation"])
        if warning := client.call(JobsApi.warning):
            remark(warning)


def run(args: argparse.Namespace) -> int:
    """Run a job now, and wait for it."""
    done = ask(JobsApi.run, name=args.name, input=args.input)
    if args.json:
        print_json(done)
    elif done["status"] == "ok":
        say(done["output"])
    else:
        hint = " `yabby approvals` shows the question." if done["status"] == "waiting" else ""
        remark((done["output"] or "It had nothing to say.") + hint)
    return _EXIT_CODES.get(done["status"], 1)


def retry(args: argparse.Namespace) -> int:
    """Run a job again for each event that a failed run was given."""
    runs = ask(JobsApi.retry, name=args.name)
    listing(runs, ["status", "output"], args.json, "There is nothing to try again.")
    return max((_EXIT_CODES.get(run["status"], 1) for run in runs), default=0)


def skip(args: argparse.Namespace) -> None:
    """Leave out a job's next run."""
    say(ask(JobsApi.skip, name=args.name)["confirmation"])


def pause(args: argparse.Namespace) -> None:
    """Stop a job from running until it is resumed."""
    say(ask(JobsApi.pause, name=args.name)["confirmation"])


def resume(args: argparse.Namespace) -> None:
    """Let a paused job run again from now on, or take back a skip."""
    say(ask(JobsApi.resume, name=args.name)["confirmation"])


def remove(args: argparse.Namespace) -> None:
    """Delete a job's file."""
    ask(JobsApi.remove, name=args.name)


def history(args: argparse.Namespace) -> None:
    """List a job's runs, newest first."""
    runs = ask(JobsApi.history, name=args.name, limit=args.limit)
    columns = ["time", "status", "late", "delivery", "output"]
    if any(run["delivery_reason"] for run in runs):
        columns.insert(-1, "delivery_reason")
    listing(runs, columns, args.json, "No runs yet.")


def next_(args: argparse.Namespace) -> None:
    """Print the times at which a job is due."""
    due = ask(JobsApi.next_, name=args.name, start=args.start, count=args.count)
    if args.json:
        print_json(due)
    else:
        for moment in due:
            print(moment)
