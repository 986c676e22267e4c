"""Keeping the configured port open, through changes of the settings and failures to bind."""

from __future__ import annotations

import asyncio
import os
import socket
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin
from gateways.config import gateways_of

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

RETRY_SECONDS = 10.0


class Listener(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.fault = ""
        runtime.plugins.add(self)

    def health(self) -> list[Health]:
        if not (address := self._address()):
            return []
        detail = self.fault or "listening on {}:{}".format(*address)
        return [{"kind": "gateway", "name": "http", "ok": not self.fault, "detail": detail}]

    def _address(self) -> tuple[str, int] | None:
        config = gateways_of(self.runtime.settings).http
        return (config.host, config.port) if config else None

    async def serve(self, changed: asyncio.Event) -> None:
        while True:
            address = self._address()
            # Bound before the server is loaded, so that a request waits rather than fails.
            if address and (port := self._bind(address)):
                with port:
                    app = await asyncio.to_thread(import_module, "gateways.http.app")
                    async with app.serving(self.runtime, port):
                        while self._address() == address:
                            await changed.wait()
                            changed.clear()
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(RETRY_SECONDS if address else None):
                        await changed.wait()
                changed.clear()

    def _bind(self, address: tuple[str, int]) -> socket.socket | None:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            port = socket.create_server(address, family=family)
            self.fault = ""
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            fault = f"The HTTP gateway cannot listen on {address[0]}:{address[1]}: {why}."
            if fault != self.fault:
                self.runtime.notify_owner(f"{fault} Check gateways.http in config.yaml.", "http")
            self.fault = fault
            return None
        port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # its connections inherit it
        return port
