"""The browser's only way out: a SOCKS5 proxy that holds each connection to `WebFetch`'s rules.

Frames, scripts, redirects, workers and WebSockets all need a connection, so none gets past it.
The browser hands over names, which are looked up here once and reached at just that address.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import closing, suppress

from assistant import network
from assistant.permissions import addresses

CONNECT_SECONDS = 15
NOWHERE = "off.invalid"  # playwright.json sends there what Chromium has no switch to turn off
# The protocol's numbers, from RFC 1928.
_NO_LOGIN = b"\5\0"
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_SUCCEEDED, _UNREACHABLE = 0, 4

# Gets a host, a port and whether it is known to be private. True if it may be reached.
Check = Callable[[str, int, bool], bool]
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Proxy:
    def __init__(self, check: Check) -> None:
        self._check = check
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._clients: set[asyncio.StreamWriter] = set()
        self.url = f"socks5://127.0.0.1:{self._listener.getsockname()[1]}"
        self.failures: dict[str, str] = {}  # why a host could not be reached

    async def serve(self) -> None:
        """Until cancelled."""
        try:
            with closing(await asyncio.start_server(self._attend, sock=self._listener)):
                await asyncio.Event().wait()
        finally:
            self.hang_up()

    def hang_up(self) -> None:
        """End the open connections, so that each is judged again."""
        for client in self._clients:
            client.transport.abort()

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        try:
            with suppress(OSError, EOFError, ValueError):
                far = await self._connect(*await _read_request(reader, writer))
                writer.write(bytes([5, _SUCCEEDED if far else _UNREACHABLE, 0, _IPV4]) + bytes(6))
                if far:
                    await asyncio.gather(_copy(reader, far[1]), _copy(far[0], writer))
        finally:
            self._clients.discard(writer)
            writer.close()

    async def _connect(self, host: str, port: int) -> Streams | None:
        if host == NOWHERE:
            return None
        # First by its name, since a look-up already tells the name's server something.
        if not self._check(host, port, addresses.is_plainly_private(host)):
            return None
        try:
            found = await addresses.resolve(host)
        except OSError as error:
            self.failures[host] = str(error)
            return None
        if not all(address.public for address in found) and not self._check(host, port, True):
            return None
        for address in found:
            scheme = "http" if port == 80 else "https"
            url = f"{scheme}://{addresses.place(host, port)}"
            try:
                proxy = None if addresses.is_plainly_private(address.ip) else network.proxy_for(url)
                async with asyncio.timeout(CONNECT_SECONDS):
                    return await network.open_connection(address.ip, port, proxy)
            except OSError as error:
                self.failures[host] = str(error) or "it did not answer"
        return None


async def _read_request(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> tuple[str, int]:
    version, methods = await reader.readexactly(2)
    if version != 5:
        raise ValueError("not SOCKS5")
    await reader.readexactly(methods)
    writer.write(_NO_LOGIN)
    _, command, _, kind = await reader.readexactly(4)
    if command != _CONNECT or kind not in (_IPV4, _NAME, _IPV6):
        raise ValueError("not a request to connect")
    if kind == _NAME:
        (length,) = await reader.readexactly(1)
        host = (await reader.readexactly(length)).decode("ascii")
    elif kind == _IPV4:
        host = socket.inet_ntop(socket.AF_INET, await reader.readexactly(4))
    else:
        host = socket.inet_ntop(socket.AF_INET6, await reader.readexactly(16))
    return host.lower().strip("[]").rstrip("."), int.from_bytes(await reader.readexactly(2))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
