"""A program that speaks JSON-RPC in lines, behind the relay."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections import deque
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any, Self

from assistant import network
from assistant.core.messages import Json

MAX_LINE = 2**24  # bytes; files travel by their paths
STOP_GRACE = 4  # seconds


class Ended(Exception):
    """The program is no longer running. The text is the last that it logged."""


class CallFailed(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error.get("message") or "no cause was given")
        self.code = error.get("code")
        self.data = error.get("data") or {}


def spool_of(folder: Path) -> Path:
    return folder / "spool"


class Program:
    def __init__(
        self,
        input: asyncio.WriteTransport,
        output: asyncio.ReadTransport,
        lines: asyncio.StreamReader,
    ) -> None:
        self._input = input
        self._output = output
        self._lines = lines
        self._ids = count(time.time_ns() // 1000)  # a killed Yabby's calls may still be answered
        self._calls: dict[int, asyncio.Future[Json | None]] = {}
        self._log: deque[str] = deque(maxlen=30)
        self._notices: asyncio.Queue[Json | None] = asyncio.Queue()
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, folder: Path, command: list[str], cache: str = "") -> Self:
        """`relay.py` explains `cache`."""
        script = Path(__file__).with_name("relay.py")
        # Not asyncio's own subprocess, which is killed when its pipes are closed.
        relay = subprocess.Popen(
            [sys.executable, "-I", "-S", str(script), str(spool_of(folder)), cache, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=os.environ | network.variables(),
            start_new_session=True,  # so that Ctrl+C does not cut it off with a message in hand
        )
        Thread(target=relay.wait, daemon=True).start()
        loop = asyncio.get_running_loop()
        lines = asyncio.StreamReader(MAX_LINE)
        reading = asyncio.StreamReaderProtocol(lines)
        output, _ = await loop.connect_read_pipe(lambda: reading, relay.stdout)
        input, _ = await loop.connect_write_pipe(asyncio.Protocol, relay.stdin)
        return cls(input, output, lines)

    @property
    def is_running(self) -> bool:
        return not self._reading.done()

    async def call(self, method: str, **params: Any) -> Any:
        if not self.is_running:
            raise self._ended()
        id = next(self._ids)
        self._calls[id] = asyncio.get_running_loop().create_future()
        request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        try:
            self._input.write(json.dumps(request).encode() + b"\n")
            response = await self._calls[id]
        finally:
            del self._calls[id]
        if response is None:
            raise self._ended()
        if response.get("error"):
            raise CallFailed(response["error"])
        return response.get("result")

    async def notice(self) -> tuple[str, str]:
        """The method and text of the next notification."""
        if (notice := await self._notices.get()) is None:
            self._notices.put_nowait(None)
            raise self._ended()
        return notice["method"], notice.get("params", {}).get("text", "")

    async def stop(self) -> None:
        """An empty line tells the relay to leave. With a message in hand, it stays on alone."""
        if not self._input.is_closing():
            self._input.write(b"\n")
        self._input.close()
        try:
            await asyncio.wait([self._reading], timeout=STOP_GRACE)
        finally:
            self._output.close()

    def _ended(self) -> Ended:
        return Ended("".join(self._log).strip())

    async def _read(self) -> None:
        try:
            async for line in self._lines:
                self._take(line)
        finally:
            self._notices.put_nowait(None)
            for call in self._calls.values():
                if not call.done():
                    call.set_result(None)

    def _take(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except ValueError:  # the relay itself has failed
            self._log.append(line.decode(errors="replace"))
            return
        if message.get("method") == "log":
            self._log.append(message["params"]["text"])
        if "method" in message:
            self._notices.put_nowait(message)
        elif (call := self._calls.get(message.get("id"))) and not call.done():
            call.set_result(message)
