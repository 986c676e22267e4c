"""Starting the HTTP gateway, once it is configured."""

import asyncio

from assistant.runtime.plugins import Wakeup
from assistant.runtime.runtime import Runtime
from gateways.config import gateways_of


async def serve(runtime: Runtime) -> None:
    changed = asyncio.Event()
    runtime.plugins.add(Wakeup(changed))
    while not gateways_of(runtime.settings).http:
        await changed.wait()
        changed.clear()
    from gateways.http.listener import Listener

    await runtime.service(Listener).serve(changed)
