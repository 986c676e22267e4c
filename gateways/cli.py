"""Reach Yabby from a chat app: Telegram, Discord, Slack, Matrix, Signal or WhatsApp."""

import argparse
import sys
from getpass import getpass

from assistant.cli.shared.output import actions, add_json, listing, say
from assistant.core.errors import UsageError
from assistant.daemon.client import Client, ask, start_daemon
from assistant.home import Home
from gateways import cli_pair as pair
from gateways.api import GatewaysApi


def configure(parser: argparse.ArgumentParser) -> None:
    action = actions(parser)
    add_json(action(list_))
    new = action(add)
    new.add_argument("name", type=str.lower, help="a chat service, such as telegram, or http")
    new.add_argument("--base-url", help="the address of the service's API, if not the usual one")
    pair.configure(new)
    listing_groups = action(groups)
    listing_groups.add_argument("name", type=str.lower, help="signal or whatsapp")
    add_json(listing_groups)


def list_(args: argparse.Namespace) -> None:
    """Show each chat service, and whether it is connected."""
    rows = ask(GatewaysApi.list_)
    listing([dict(row) for row in rows], ["name", "ok", "detail"], args.json, "")


def add(args: argparse.Namespace) -> int:
    """Set a service up, check its token and pair your account. Answers may be piped in."""
    if args.name == "http":
        return _add_http()
    guides = {row["name"]: row for row in ask(GatewaysApi.list_)}
    if args.name not in guides:
        raise UsageError(f"The gateways are {', '.join(guides)} and http.")
    for number, step in enumerate(guides[args.name]["steps"], 1):
        say(f"{number}. {step}")
    if guides[args.name]["linked"]:
        return _link(args.name)
    fields = guides[args.name]["fields"]
    values = {field["key"]: _read(field["label"], field["secret"]) for field in fields}
    values["base_url"] = args.base_url or ""
    added = ask(GatewaysApi.add, args.name, **values)
    say(f"Connected as {added['bot']}.")
    return pair.run({args.name: added["bot"]}, args.wait, paired=added["paired"])


def groups(args: argparse.Namespace) -> None:
    """Show the groups that your Signal or WhatsApp number is in, with their ids."""
    rows = [dict(row) for row in ask(GatewaysApi.groups, args.name)]
    listing(rows, ["id", "name", "listed"], args.json, "You are in no group.")


def _link(name: str) -> int:
    with Client(Home(), start_daemon(Home())()) as client:  # it is the daemon that must find it
        step = client.call(GatewaysApi.link, name, start=True)
        while not step["account"]:
            say("\nScan this code. If a new one appears, scan that.")
            for line in step["qr"].splitlines():  # white on black, whatever the terminal's theme
                print(f"\x1b[97;40m{line}\x1b[0m" if sys.stdout.isatty() else line, flush=True)
            step = client.call(GatewaysApi.link, name, start=False)
    say(f"Linked to {step['account']}. Say hello in your chat with yourself.")
    return 0


def _add_http() -> int:
    added = ask(GatewaysApi.add_http)
    with Client(Home(), start_daemon(Home())()):  # only a daemon listens
        say(f"Point your client at {added['url']}. `yabby status` shows whether it listens.")
    where = f"YABBY_HTTP_TOKEN in {Home().env}" if added["new"] else "gateways.http.token"
    say(f"Its API key is {where}.")
    return 0


def _read(label: str, secret: bool) -> str:
    try:
        return (getpass if secret and sys.stdin.isatty() else input)(f"{label}: ")
    except EOFError:
        raise UsageError(f"No answer was given for: {label}.") from None
