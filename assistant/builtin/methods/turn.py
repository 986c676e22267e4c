"""Sending messages and stopping turns."""

from collections.abc import Sequence

from msgspec.structs import replace

from assistant.config.rule_syntax import check_rules
from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from assistant.core.messages import Json
from assistant.runtime import slash
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


async def send(
    runtime: Runtime,
    session: str,
    text: str,
    key: str | None = None,
    files: Sequence[str] = (),
    piped: str = "",
    steers: bool = True,
    source: str = "cli",
    options: Json | None = None,
) -> Json:
    """The owner's message. Gives its queue `item`, or a slash command's `reply` in Markdown."""
    target = runtime.sessions.open(session)
    _check_options(target, options or {})
    message = MessageReceived(
        text, source=source, attached=piped, outside=bool(piped), options=options or {}
    )
    if piped and not text.strip():  # it is the whole message, but the owner may not have typed it
        message = replace(message, text=piped, attached="", author="piped input")
    elif (reply := await slash.run(target, message)) is not None:
        return {"item": None, "reply": reply}
    return {
        "item": await target.submit(message, files=files, key=key, steers=steers),
        "reply": None,
    }


def _check_options(session: Session, options: Json) -> None:
    for name in options.get("tools") or ():
        if name.isalnum() and name not in session.runtime.tools.all(session):  # no pattern or MCP's
            raise UsageError(f"There is no tool {name}. Names are as in Read, Bash or WebFetch.")
    try:
        check_rules(options.get("grants", ()))
    except ValueError as error:
        raise UsageError(f"{error}.") from None


async def stop(runtime: Runtime, session: str) -> list[str]:
    """Gives back the texts that were still queued."""
    return await runtime.sessions.open(session).stop()


def wake(runtime: Runtime, session: str) -> None:
    runtime.sessions.get(session).wake()


def warm_up(runtime: Runtime, session: str) -> None:
    """Say that a message is likely soon."""
    runtime.warm_up(runtime.sessions.open(session).profile.model)


def slash_commands(runtime: Runtime) -> list[Json]:
    return [
        {"name": command.name, "usage": command.usage, "help": command.help}
        for command in slash.available(runtime).values()
    ]
