"""Open the terminal app. This is what plain `yabby` does."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from assistant.core.errors import UsageError
from assistant.core.text import visible
from assistant.daemon.client import start_daemon
from assistant.home import Home

# asyncio and Textual load these if they can, at 5 MiB. The app talks only to the daemon, so it
# needs no TLS, and it highlights nothing in an input box.
UNUSED = ("ssl", "tree_sitter")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", default="main", metavar="NAME", help="default: main")


def main(args: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError('The app needs a terminal. In a script, use: yabby run "MESSAGE"')
    home = Home()
    connect = start_daemon(home)  # first, so that it starts while Textual loads
    os.environ.setdefault("TEXTUAL_FPS", "240")  # a key waits for the next frame to be drawn
    with _without(UNUSED):
        from assistant.tui.app import YabbyApp

    app = YabbyApp(home, args.session, connect)
    gc.freeze()
    gc.enable()
    app.run()
    if app.unsent:
        print(
            f"This did not reach the daemon, and is not saved:\n{visible(app.unsent)}",
            file=sys.stderr,
        )
    if app.failure:
        raise app.failure
    return app.return_code or 0


@contextmanager
def _without(modules: tuple[str, ...]) -> Iterator[None]:
    """What is imported meanwhile finds these missing. Later code can import them as usual."""
    hidden = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
