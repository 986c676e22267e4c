"""The HTTP gateway. Nothing of it is loaded unless it is configured."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from assistant.core import events as e

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


def install(runtime: Runtime) -> None:
    runtime.on_record.append(_report)


async def serve(runtime: Runtime) -> None:
    changed = asyncio.Event()
    runtime.on_settings.append(changed.set)
    while not runtime.config.gateways.http:
        await changed.wait()
        changed.clear()
    from gateways.http.listener import Listener

    await runtime.part(Listener).serve(changed)


def _report(session: Session, event: e.Fact, seq: int) -> None:
    """A request cannot wait for an approval, so the owner gets the question and then the result."""
    if not isinstance(event, e.TurnPaused | e.TurnEnded) or not (turn := session.chat.turn):
        return
    if session.stored_profile.kind != "http" or not turn.messages:
        return
    runtime, key = session.runtime, f"http-waits:{turn.messages[0].item}"
    if isinstance(event, e.TurnPaused):
        text = "An HTTP request is waiting for your approval. `yabby approvals` shows it."
        runtime.tell(text, "http", key=key, to="inbox")
    elif event.status != "stopped" and runtime.db.value("select 1 from inbox where key = ?", key):
        runtime.tell(event.text or event.reason or "The HTTP request is done.", "http")
