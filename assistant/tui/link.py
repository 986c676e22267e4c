"""The app's connection to the daemon, kept up across the daemon's restarts."""

import asyncio
import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from assistant import rpc
from assistant.daemon import protocol
from assistant.daemon.client import start_daemon
from assistant.daemon.protocol import Disconnected, Json
from assistant.home import Home
from assistant.rpc import P, R
from assistant.tui.updates import Update, decode

REPORT_USE_EVERY = 30  # seconds


class RuntimeLink:
    def __init__(
        self, home: Home, on_update: Callable[[Update], None], on_connection: Callable[[bool], None]
    ) -> None:
        self.home = home
        self.on_update = on_update
        self.on_connection = on_connection  # told whether the daemon is there
        self._writer: asyncio.StreamWriter | None = None
        self._up = asyncio.Event()
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._ids = count(1)
        self._wanted = False
        self._report_use_at = 0.0
        self.is_away = False

    def revive(self) -> None:
        """Start the daemon if it is away. Nothing else does, so `yabby stop` means stop."""
        self._wanted = self.is_away

    def note_use(self) -> None:
        """Tell the daemon that the owner is here, so that a card need not go to their phone."""
        if self._writer and self._up.is_set() and time.monotonic() >= self._report_use_at:
            self._report_use_at = time.monotonic() + REPORT_USE_EVERY
            self._writer.write(protocol.request(0, "in_use", {}))

    async def call(self, method: rpc.Method[P, R], /, *args: P.args, **params: P.kwargs) -> R:
        """Waits while the daemon is away. Raises Disconnected if it goes before answering."""
        name, arguments = rpc.on_the_wire(method, args, params)
        while not self._up.is_set():
            await self._up.wait()
        assert self._writer
        id = next(self._ids)
        self._writer.write(protocol.request(id, name, arguments))
        self._answers[id] = answer = asyncio.Future[Json]()
        result: R = protocol.result(await answer)
        return result

    async def keep_up(self, connect: Callable[[], socket.socket]) -> None:
        """Pass on every event, and connect again whenever the daemon comes back."""
        link: socket.socket | None = await asyncio.to_thread(connect)
        while True:
            if link:
                await self._serve(link)
            await asyncio.sleep(0.25)
            if self._wanted:
                link = await asyncio.to_thread(start_daemon(self.home))
            else:
                link = protocol.dial(self.home.daemon_socket)

    async def _serve(self, link: socket.socket) -> None:
        reader, self._writer = await asyncio.open_unix_connection(sock=link, limit=2**30)
        self._writer.write(protocol.request(0, "watch", {}))
        self._up.set()
        self._report_use_at = 0.0
        self.is_away = self._wanted = False
        self.on_connection(True)
        try:
            with suppress(ConnectionError):
                while (raw := await reader.readline()).endswith(b"\n"):
                    line = json.loads(raw)
                    if "event" in line:
                        self.on_update(decode(line))
                    elif (answer := self._answers.pop(line["id"], None)) and not answer.done():
                        answer.set_result(line)
                        await asyncio.sleep(0)  # its caller sees it before any later event
        finally:
            self._up.clear()
            self.is_away = True
            self._writer.close()
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(Disconnected())
        self._answers.clear()
        self.on_connection(False)
