"""Starting the HTTP gateway, once it is configured."""

import asyncio

from assistant.runtime.plugins import Wakeup
from assistant.runtime.runtime import Runtime


async def serve(runtime: Runtime) -> None:
    changed = asyncio.Event()
    runtime.plugins.add(Wakeup(changed))
    while not runtime.config.gateways.http:
        await changed.wait()
        changed.clear()
    from gateways.http.listener import Listener

    await runtime.service(Listener).serve(changed)
