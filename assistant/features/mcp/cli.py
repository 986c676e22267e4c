"""Add, list and remove MCP servers, and sign in to them."""

import argparse
import os
import re
import select
import shlex
import sys
import webbrowser

from assistant.cli.shared.output import actions, add_json, listing, remark, say
from assistant.cli.shared.parser import Parser
from assistant.core.errors import UsageError, YabbyError
from assistant.daemon.client import Client, ask
from assistant.features.mcp.api import McpApi, ServerInfo


def configure(parser: argparse.ArgumentParser) -> None:
    action = actions(parser)
    add_json(action(list_))
    new = action(add)
    new.add_argument("name", help="`browser`, with nothing after it, sets up Playwright's server")
    new.add_argument("target", nargs=argparse.REMAINDER, help="an address, or -- COMMAND ...")
    _options(new)
    action(remove).add_argument("name")
    action(login).add_argument("name")


def _options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    parser.add_argument("-t", "--transport", choices=["stdio", "http", "sse"])
    parser.add_argument("--trusted", action="store_true", help="its read-only tools do not ask")


def list_(args: argparse.Namespace) -> None:
    """Start each server, and list it with its health."""
    rows = ask(McpApi.list_, check=True)
    shown = rows if args.json else [{**row, "tools": len(row["tools"])} for row in rows]
    listing(shown, ["name", "state", "tools", "target"], args.json, "No MCP servers yet.")
    for row in rows:
        if row["reason"] and not args.json:
            say(f"\n{row['name']}: {row['reason']}")


def add(args: argparse.Namespace) -> None:
    """Add a server, and check that it starts."""
    target = _target(args)
    with Client() as client:
        row = client.call(
            McpApi.add,
            name=args.name,
            target=target,
            env=_pairs(args.env, "="),
            headers=_pairs(args.header, ":"),
            trusted=args.trusted,
            sse=args.transport == "sse",
        )
        if "yabby mcp login" in (row["reason"] or "") and sys.stdin.isatty():
            row = _sign_in(client, args.name)
    if row["reason"]:
        raise YabbyError(f"{args.name} is saved, but does not work yet. {row['reason']}")
    say(f"Added {args.name}, with {len(row['tools'])} tools.")


def _target(args: argparse.Namespace) -> list[str]:
    """Our options may follow the name or an address; what follows a command is the command's."""
    parser = Parser("yabby mcp add NAME")
    _options(parser)
    parser.add_argument("target", nargs=argparse.REMAINDER)
    words: list[str] = parser.parse_args(args.target, args).target
    if words[:1] == ["--"]:
        words = words[1:]
    if words and "://" in words[0]:
        return [words[0], *parser.parse_args(words[1:], args).target]
    if words and words[0].startswith("{"):
        raise UsageError("Give its command or address. An entry in JSON goes in config.yaml.")
    if len(words) == 1 and not os.path.exists(words[0]):  # all of it in one pair of quotes
        try:
            words = shlex.split(words[0])
        except ValueError as error:
            raise UsageError(f"The command cannot be read: {error}.") from None
    while words and re.match(r"\w+=", words[0]):  # as a shell takes `KEY=1 COMMAND`
        args.env.append(words.pop(0))
    # The server will not start in this folder.
    return [os.path.abspath(word) if _is_local_path(word) else word for word in words]


def _is_local_path(word: str) -> bool:
    return ("/" in word or "." in word) and os.path.exists(word)


def _pairs(items: list[str], mark: str) -> dict[str, str]:
    if any(mark not in item for item in items):
        raise UsageError(f"Give each as NAME{mark}VALUE.")
    return {name.strip(): value.strip() for name, value in (i.split(mark, 1) for i in items)}


def remove(args: argparse.Namespace) -> None:
    """Remove a server and its sign-in."""
    ask(McpApi.remove, name=args.name)
    say(f"Removed {args.name}.")


def login(args: argparse.Namespace) -> None:
    """Sign in to a server with OAuth. The browser may be on another machine."""
    with Client() as client:
        row = _sign_in(client, args.name)
    if row["reason"]:
        raise YabbyError(f"Signed in, but {args.name} does not work. {row['reason']}")
    say(f"Signed in to {args.name}, which has {len(row['tools'])} tools.")


def _sign_in(client: Client, name: str) -> ServerInfo:
    address = client.call(McpApi.login, name=name)
    say(f"Open this address and sign in:\n\n{address}\n")
    say(
        "If the browser is on another machine, its last page will not load. Paste its address here."
    )
    sys.stdout.flush()
    has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if sys.stdin.isatty() and has_screen and address.startswith("https://"):
        webbrowser.open(address)
    while True:
        pasted = sys.stdin.readline() if select.select([sys.stdin], [], [], 0)[0] else ""
        try:
            row = client.call(McpApi.finish_login, name=name, address=pasted.strip(), wait=0.3)
        except UsageError as error:
            if not pasted:
                raise
            remark(str(error))
        else:
            if row:
                return row
