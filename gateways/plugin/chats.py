"""Chat gateways. None of their code is loaded until one is configured or written to."""

from collections.abc import Iterator
from pathlib import Path

from assistant.core import events as e
from assistant.core.middleware import Middleware
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from gateways.audience import is_owners_chat
from gateways.config import gateways_of

_SHOWN_IN_CHATS = (
    e.ModelReplied,
    e.Notice,
    e.TurnEnded,
    e.ApprovalRequested,
    e.ApprovalAnswered,
    e.ApprovalCancelled,
)


class GatewaysPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def chat_services(self) -> list[str]:
        return list(gateways_of(self.runtime.settings).chats())

    def is_owners_chat(self, address: str) -> bool | None:
        return is_owners_chat(self.runtime.db, gateways_of(self.runtime.settings), address)

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, _SHOWN_IN_CHATS) and gateways_of(self.runtime.settings).chats():
            from gateways.routing import Router

            self.runtime.service(Router).route(session, event)

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        if gateways_of(self.runtime.settings).chats():
            from gateways.media_lines import MediaLines

            yield Stage.EXTEND, MediaLines(session)

    def on_outbox_item(self) -> None:
        if not self._is_paired():
            self.runtime.outbox.settle_all("owner")  # the inbox has them

    async def transcribe(self, file: Path) -> str:
        from gateways.voice import hearing

        return await hearing.transcribe(self.runtime, file)

    async def check(self) -> list[Health]:
        if self.runtime.is_daemon:
            return []
        gateways = gateways_of(self.runtime.settings)
        names = [*gateways.chats(), "http"] if gateways.http else [*gateways.chats()]
        detail = "It needs the daemon. Start that with `yabby` or `yabby daemon`."
        return [Health(kind="gateway", name=name, ok=False, detail=detail) for name in names]

    async def alert_owner(self, text: str) -> bool:
        if not self._is_paired():
            return True
        from gateways import alarm
        from gateways.hub import Hub

        send = alarm.send if self.runtime.is_daemon else alarm.connect_and_send
        return await send(self.runtime.service(Hub), text)

    def _is_paired(self) -> bool:
        return any(chat.owner for chat in gateways_of(self.runtime.settings).chats().values())
