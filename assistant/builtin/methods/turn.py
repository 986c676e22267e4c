"""Sending messages and stopping turns."""

from collections.abc import Sequence

from msgspec.structs import replace

from assistant.builtin.plugin.surroundings import note_folder
from assistant.config.rule_syntax import check_rules
from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from assistant.core.messages import Json
from assistant.rpc.turn import Sent, SlashCommandInfo, TurnApi
from assistant.runtime import slash
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.sessions import Sessions


class TurnMethods(TurnApi):
    def __init__(self, runtime: Runtime, sessions: Sessions) -> None:
        self.runtime = runtime
        self.sessions = sessions

    async def send(
        self,
        session: str,
        text: str,
        key: str | None = None,
        files: Sequence[str] = (),
        piped: str = "",
        steers: bool = True,
        source: str = "cli",
        options: Json | None = None,
        cwd: str = "",
    ) -> Sent:
        target = self.sessions.open(session)
        _check_options(target, options or {})
        message = MessageReceived(
            text, source=source, attached=piped, outside=bool(piped), options=options or {}
        )
        if cwd:
            note_folder(target, cwd)
            message.header = "In the terminal app." if source == "app" else "In a shell."
        if piped and not text.strip():
            # It is the whole message, but the owner may not have typed it.
            message = replace(message, text=piped, attached="", author="piped input")
        elif (reply := await slash.run(target, message)) is not None:
            return Sent(item=None, reply=reply)
        item = await target.submit(message, files=files, key=key, steers=steers)
        return Sent(item=item, reply=None)

    async def stop(self, session: str) -> list[str]:
        return await self.sessions.open(session).stop()

    async def wake(self, session: str) -> None:
        self.sessions.get(session).wake()

    async def warm_up(self, session: str) -> None:
        self.runtime.warm_up(self.sessions.open(session).profile.model)

    async def slash_commands(self) -> list[SlashCommandInfo]:
        return [
            SlashCommandInfo(name=command.name, usage=command.usage, help=command.help)
            for command in slash.available(self.runtime).values()
        ]


def _check_options(session: Session, options: Json) -> None:
    for name in options.get("tools") or ():
        if name.isalnum() and name not in session.runtime.tools.all(session):  # no pattern or MCP's
            raise UsageError(f"There is no tool {name}. Names are as in Read, Bash or WebFetch.")
    try:
        check_rules(options.get("grants", ()))
    except ValueError as error:
        raise UsageError(f"{error}.") from None
