"""Slash commands, defined once for every surface. A feature's are in its `slash.py`."""

from __future__ import annotations

import inspect
import re
import shlex
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

MAX_QUOTED = 20_000  # characters; longer arguments are a pasted text, and shlex is slow on them

# Gets the session, the text after the name, and the whole message. Returns the reply in Markdown,
# or None to have the message, which it may have rewritten, sent to the model.
Handler = Callable[["Session", str, MessageReceived], Awaitable[str | None] | str | None]


class Command(Struct, frozen=True):
    name: str
    handler: Handler
    help: str
    usage: str = ""
    for_guests: bool = False


def command(name: str, usage: str = "", for_guests: bool = False) -> Callable[[Handler], Command]:
    return lambda handler: Command(name, handler, inspect.getdoc(handler) or "", usage, for_guests)


def split_arguments(text: str) -> list[str]:
    """As a shell would, so that quotes keep words together."""
    try:
        return shlex.split(text) if len(text) < MAX_QUOTED else text.split()
    except ValueError:  # an apostrophe
        return text.split()


def available(runtime: Runtime) -> dict[str, Command]:
    commands = [command for plugin in runtime.plugins for command in plugin.slash_commands()]
    for feature in runtime.features:
        commands += feature.instances("slash", Command)
    found = {command.name: command for command in commands}
    return dict(sorted(found.items()))


async def run(session: Session, message: MessageReceived) -> str | None:
    """The reply, if the message is a command that needs no model. Commands skip the queue."""
    if not (found := re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", message.text.strip(), re.DOTALL)):
        return None
    known = available(session.runtime)
    command = known.get(found[1]) or known.get(found[1].lower())
    if command is None:
        if found[2]:  # a sentence may well start with a path: "/tmp is full"
            return None
        raise UsageError(f"There is no command /{found[1]}. /help lists them.")
    if not command.for_guests and (session.profile.guest or message.author != "owner"):
        raise UsageError(f"/{command.name} is for the owner, in their own chat.")
    reply = command.handler(session, found[2] or "", message)
    return await reply if inspect.isawaitable(reply) else reply
