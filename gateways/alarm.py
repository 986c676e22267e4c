"""Reaching the owner's chat while nothing can be stored, and so without the outbox."""

import sqlite3
from contextlib import suppress

from assistant.core.errors import YabbyError
from assistant.core.turn import new_id
from gateways.adapter import Adapter
from gateways.config import gateways_of
from gateways.hub import Hub
from gateways.link import Link
from gateways.markdown import TextRun

TIMEOUT = 15  # seconds for each service


async def send(hub: Hub, text: str) -> bool:
    """Say it on one service, if possible the one last used. Returns whether one took it."""
    last = None
    with suppress(sqlite3.DatabaseError):
        last = hub.runtime.db.get("gateways.last")
    for link in sorted(hub.links.values(), key=lambda link: link.name != last):
        if link.adapter and link.access.owner:
            with suppress(YabbyError):
                await _say(link, link.adapter, text)
                return True
    return False


async def connect_and_send(hub: Hub, text: str) -> bool:
    """The same for a daemon that cannot start. It connects, but takes no message in."""
    for name, settings in gateways_of(hub.runtime.settings).chats().items():
        if settings.owner:
            link = Link(hub, name, settings)
            with suppress(YabbyError):
                async with link.opened() as adapter:
                    await _say(link, adapter, text)
                    return True
    return False


async def _say(link: Link, adapter: Adapter, text: str) -> None:
    async with link.calling(adapter, TIMEOUT):
        chat = await adapter.direct_chat(link.owner_account())
        await adapter.send(chat, [TextRun(text)], (), new_id(12))
