"""Start the daemon at login, so that jobs and gateways survive a reboot."""

import argparse
import os
import re

from assistant.cli.shared.output import actions, remark, say
from assistant.daemon.client import stop_daemon
from assistant.features.jobs import service
from assistant.home import Home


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
    warning = service.install(home)
    stop_daemon(home)  # the service's takes over
    service.start(home)
    say(f"Yabby now starts by itself: {service.definition(home)}")
    needed = re.compile(r"_(API_KEY|BASE_URL)$|^(?i:(https?|all|no)_proxy)$|^SSL_CERT_|^TZ$")
    keys = filter(needed.search, os.environ)
    if unseen := sorted({*keys, *settings.referenced} - set(settings.dotenv) - {"HOME", "USER"}):
        remark(f"The service cannot see this shell's {', '.join(unseen)}. Put them in {home.env}.")
    if warning:
        remark(warning)


def uninstall(args: argparse.Namespace) -> None:
    """Stop the service and remove it."""
    if installed := service.installed(home := Home()):
        service.uninstall(home)
    say("Removed the service." if installed else "No service is installed.")
