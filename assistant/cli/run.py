"""Run one turn: the answer goes to standard output, progress to standard error."""

import argparse
import json
import os
import select
import stat
import sys
from contextlib import suppress
from pathlib import Path

from assistant.cli.shared.follow import Follower, add_output_format
from assistant.cli.shared.output import remark
from assistant.core.errors import UsageError
from assistant.daemon.client import Client
from assistant.daemon.protocol import Json
from assistant.decoding import to_text
from assistant.rpc.sessions import SessionsApi
from assistant.rpc.turn import TurnApi

MODES = ["default", "plan", "acceptEdits", "dontAsk", "bypassPermissions"]
MAX_PIPED = 10_000_000
PIPE_TIMEOUT = 2  # seconds; a caller may leave a pipe open that it never writes to


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", nargs="*", help="the message; piped input is added to it")
    add("-p", "--print", action="store_true", help=argparse.SUPPRESS)
    add("--verbose", action="store_true", help=argparse.SUPPRESS)  # Claude Code's scripts pass it
    add("--session", metavar="NAME", help="use this session, made if new (default: a new one)")
    add("-c", "--continue", dest="latest", action="store_true", help="use the latest session")
    add("--fork", action="store_true", help="work in a copy of that session")
    add("--model", metavar="PROVIDER/MODEL", help="for this turn")
    add("--tools", metavar="A,B", help="the only tools that it may call in this turn")
    add(
        "--allowedTools",
        "--allowed-tools",
        "--allow",
        dest="allow",
        action="append",
        default=[],
        metavar="RULES",
        help="calls that need no approval in this turn",
    )
    add("--permission-mode", choices=MODES, help="for this turn")
    add("--max-turns", type=int, metavar="N", help="the most model calls in this turn")
    add("--json-schema", metavar="JSON_OR_FILE", help="answer with JSON that fits this schema")
    add("--attach", action="append", default=[], metavar="FILE", help="may be repeated")
    add_output_format(parser)


def main(args: argparse.Namespace) -> int:
    text = " ".join(args.prompt)
    piped = _piped(wait=not text)
    if not (text + piped).strip() and not args.attach:
        raise UsageError('Give a message: yabby run "What is in my notes?"')
    files = [os.path.abspath(file) for file in args.attach]
    options = _options(args)
    key = os.urandom(12).hex()  # so that sending it again after a lost connection is harmless
    cwd = "/"
    with suppress(OSError):  # the folder may have been deleted
        cwd = os.getcwd()
    with Client() as client:
        chosen = client.call(
            SessionsApi.choose, name=args.session, latest=args.latest, fork=args.fork
        )
        if fault := chosen.get("fault"):
            remark(f"yabby: warning: {fault} The daemon's last good settings apply.")
        follower = Follower(client, chosen["name"], chosen["after"], args.output_format)
        return follower.follow(
            lambda: client.call(
                TurnApi.send, chosen["name"], text, key, files, piped, options=options, cwd=cwd
            )
        )


def _options(args: argparse.Namespace) -> Json:
    if args.max_turns is not None and args.max_turns < 1:
        raise UsageError("--max-turns is at least 1.")
    tools = None if args.tools is None else _rules(args.tools)
    grants = [rule for text in args.allow for rule in _rules(text)]
    given = {
        "model": args.model,
        "mode": args.permission_mode,
        "max_steps": args.max_turns,
        "grants": grants or None,
        "tools": tools,
        "output_schema": args.json_schema and _schema(args.json_schema),
    }
    return {key: value for key, value in given.items() if value is not None}


def _rules(text: str) -> list[str]:
    from assistant.config.forms import split_rules  # it would make every run a third slower

    return split_rules(text, at_spaces=True)


def _schema(text: str) -> object:
    try:
        return json.loads(
            text if text.lstrip().startswith("{") else to_text(Path(text).read_bytes())
        )
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"--json-schema: {error}") from None


def _piped(wait: bool) -> str:
    if sys.stdin is None or stat.S_ISCHR(os.fstat(0).st_mode):  # a terminal, or /dev/null
        return ""
    if not wait and not select.select([0], [], [], PIPE_TIMEOUT)[0]:
        print(f"yabby: no input came in {PIPE_TIMEOUT} s; going on without.", file=sys.stderr)
        return ""
    if len(data := sys.stdin.buffer.read(MAX_PIPED + 1)) > MAX_PIPED:
        raise UsageError(f"Piped input is limited to {MAX_PIPED:,} bytes. Use --attach for more.")
    return to_text(data)
