"""Starting the chat gateways, once one is configured or written to."""

import asyncio

from assistant.runtime.plugins import Wakeup
from assistant.runtime.runtime import Runtime
from gateways.config import gateways_of


async def serve(runtime: Runtime) -> None:
    changed = asyncio.Event()
    runtime.plugins.add(Wakeup(changed))
    runtime.outbox.on_added.append(changed.set)
    while not (gateways_of(runtime.settings).chats() or runtime.outbox.addresses()):
        await changed.wait()
        changed.clear()
    from gateways.hub import Hub

    runtime.service(Hub).start()
