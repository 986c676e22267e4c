"""Chat gateways. None of their code is loaded until one is configured or written to."""

import asyncio

from assistant.core import events as e
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

_SHOWN_IN_CHATS = (
    e.ModelReplied,
    e.Notice,
    e.TurnEnded,
    e.ApprovalRequested,
    e.ApprovalAnswered,
    e.ApprovalCancelled,
)


def install(runtime: Runtime) -> None:
    def route(session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, _SHOWN_IN_CHATS) and runtime.config.gateways.chats():
            from gateways.routing import Router

            runtime.part(Router).route(session, event)

    def settle_without_chats() -> None:
        if not any(chat.owner for chat in runtime.config.gateways.chats().values()):
            runtime.outbox.settle_all("owner")  # the inbox has them

    runtime.on_record.append(route)
    runtime.outbox.on_added.append(settle_without_chats)


async def serve(runtime: Runtime) -> None:
    stirred = asyncio.Event()
    runtime.on_settings.append(stirred.set)
    runtime.outbox.on_added.append(stirred.set)
    while not (runtime.config.gateways.chats() or runtime.outbox.addresses()):
        await stirred.wait()
        stirred.clear()
    from gateways.hub import Hub

    runtime.part(Hub).start()
