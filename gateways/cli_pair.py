"""Link your chat account: send the bot the code that this shows."""

import argparse
import sys

from assistant.cli._output import say
from assistant.core.errors import YabbyError
from assistant.daemon.client import Client, ask, start_daemon
from assistant.home import Home


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wait",
        action=argparse.BooleanOptionalAction,
        default=sys.stdout.isatty(),
        help="stay until the code is used; the default at a terminal, unless --no-wait",
    )


def main(args: argparse.Namespace) -> int:
    return run({}, args.wait)


def run(bots: dict[str, str], wait: bool, paired: bool = False) -> int:
    offer = None if paired else ask("gateways.pair")
    with Client(Home(), start_daemon(Home())()) as client:  # only a daemon listens to chats
        if not offer:
            say("Your account is already paired.")
            return 0
        say(f"Pairing code: {offer['code']}\nIt works once, for {offer['seconds'] // 60} minutes.")
        for name, bot in (bots or offer["bots"]).items():
            link = f", or open https://t.me/{bot[1:]}?start={offer['code']}"
            where = f"Send it to {bot or 'the bot'} on {name.title()} in a direct chat"
            say(f"{where}{link if name == 'telegram' and bot else '.'}")
        sys.stdout.flush()
        if not wait:
            return 0
        if not (who := client.call("gateways.paired", wait=True)):
            raise YabbyError("The code was not used in time. `yabby pair` makes a new one.")
    say(f"Paired with {who['name'] or who['user']} on {who['gateway'].title()}. Say hello.")
    return 0
