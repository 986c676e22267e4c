"""Start the daemon at login, so that jobs and gateways survive a reboot."""

import argparse
import os
import re
from collections.abc import Mapping

from assistant.cli.shared.output import actions, remark, say
from assistant.daemon.client import stop_daemon
from assistant.features.jobs import service
from assistant.home import Home

_CARRIED = re.compile(r"(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|TZ")


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    add(install)
    add(uninstall)


def install(args: argparse.Namespace) -> None:
    """Install and start a systemd user unit, or a launchd agent."""
    from assistant.config.settings import Settings

    home = Home()
    home.create()
    settings = Settings(home)  # a service that cannot start would only restart for ever
    carried = _carry_over(home, settings.dotenv)
    warning = service.install(home)
    stop_daemon(home)  # the service's takes over
    service.start(home)
    say(f"Yabby now starts by itself: {service.definition(home)}")
    if carried:
        say(f"This shell's {', '.join(carried)} now also stand in {home.env}, for the service.")
    keys = (name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL")))
    seen = {*settings.dotenv, *carried, "HOME", "USER"}
    if unseen := sorted({*keys, *settings.referenced} - seen):
        remark(f"The service cannot see this shell's {', '.join(unseen)}. Put them in {home.env}.")
    if warning:
        remark(warning)


def _carry_over(home: Home, dotenv: Mapping[str, str]) -> list[str]:
    """Save the shell's proxies, certificates and time zone. Keys are the owner's to put on disk."""
    from assistant.config.edit import set_secret

    saved = {name.upper() for name in dotenv}
    shell = {name.upper(): os.environ[name] for name in sorted(os.environ)}  # lower case wins
    names = [name for name in shell if _CARRIED.fullmatch(name) and name not in saved]
    names = sorted(name for name in names if shell[name].strip())
    for name in names:
        set_secret(home, name, shell[name])
    return names


def uninstall(args: argparse.Namespace) -> None:
    """Stop the service and remove it."""
    if installed := service.installed(home := Home()):
        service.uninstall(home)
    say("Removed the service." if installed else "No service is installed.")
