"""Sign in to sites for the browser, list those logins and delete them."""

import argparse
import os
import sys

from assistant.cli.shared.output import actions, add_json, listing, say
from assistant.core.errors import UsageError
from assistant.daemon.client import Client, ask
from assistant.features.browser.api import BrowserApi

_SCREEN = ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "XDG_SESSION_TYPE")


def configure(parser: argparse.ArgumentParser) -> None:
    action = actions(parser)
    action(login).add_argument("site")
    add_json(action(logins))
    action(logout).add_argument("site")


def login(args: argparse.Namespace) -> None:
    """Sign in to a site in a window. The browser uses that login for this site alone."""
    screen = {name: os.environ[name] for name in _SCREEN if os.environ.get(name)}
    if sys.platform != "darwin" and not screen.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        raise UsageError("There is no screen for a window. Run this at a desktop, or with ssh -X.")
    with Client() as client:
        client.call(BrowserApi.open_window, address=args.site, screen=screen)
        say("Sign in in the window. Then, with the window still open, press Enter here.")
        sys.stdout.flush()
        is_done = False
        try:
            is_done = bool(sys.stdin.readline())
        finally:
            site = client.call(BrowserApi.close_window, save=is_done)
    say(f"Saved your login for {site}." if is_done else "Nothing was saved.")


def logins(args: argparse.Namespace) -> None:
    """List the sites that have a saved login."""
    rows = [{"site": site} for site in ask(BrowserApi.logins)]
    listing(rows, ["site"], args.json, "No logins yet.")


def logout(args: argparse.Namespace) -> None:
    """Delete a site's login."""
    ask(BrowserApi.logout, address=args.site)
    say(f"Deleted the login for {args.site}.")
