"""Link your chat account: send the bot the code that this shows."""

import argparse
import sys

from assistant.cli.shared.output import say
from assistant.core.errors import YabbyError
from assistant.daemon.client import Client, ask, start_daemon
from assistant.home import Home
from gateways.api import GatewaysApi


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
    offer = None if paired else ask(GatewaysApi.pair)
    with Client(Home(), start_daemon(Home())()) as client:  # only a daemon listens to chats
        if not offer:
            say("Your account is already paired.")
            return 0
        say(f"Pairing code: {offer['code']}\nIt works once, for {offer['seconds'] // 60} minutes.")
        for name, bot in (bots or offer["bots"]).items():
            where = f"Send it to {bot or 'the bot'} on {name.title()} in a direct chat"
            if bot and name in offer["links"]:
                link = offer["links"][name].format(bot=bot.removeprefix("@"), code=offer["code"])
                say(f"{where}, or open {link}")
            else:
                say(f"{where}.")
        sys.stdout.flush()
        if not wait:
            return 0
        if not (who := client.call(GatewaysApi.paired, wait=True)):
            raise YabbyError("The code was not used in time. `yabby pair` makes a new one.")
    say(f"Paired with {who['name'] or who['user']} on {who['gateway'].title()}. Say hello.")
    return 0
