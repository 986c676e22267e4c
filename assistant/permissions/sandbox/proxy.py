"""A sandboxed command's only way out: an HTTP proxy that reaches just the hosts it was given."""

import asyncio
import contextlib
import ipaddress
import re
import socket
from collections.abc import AsyncIterator, Sequence
from urllib.parse import urlsplit

from assistant.permissions import addresses
from assistant.permissions.rules import host_of

MAX_CONNECTIONS = 64
CONNECT_SECONDS = 15


class Proxy:
    def __init__(self, hosts: Sequence[str]) -> None:
        self.allowed = {(host_of(host), urlsplit(f"//{host}").port) for host in hosts}
        self.refused: list[str] = []
        self._clients: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def serving(self, door: socket.socket) -> AsyncIterator[None]:
        task = asyncio.create_task(self._serve(door))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _serve(self, door: socket.socket) -> None:
        """Until cancelled."""
        if door.family == socket.AF_UNIX:
            door = await _receive_socket(door)
        door.setblocking(False)
        try:
            while True:
                client, _ = await asyncio.get_running_loop().sock_accept(door)
                task = asyncio.create_task(self._attend(client))
                self._clients.add(task)
                task.add_done_callback(self._clients.discard)
                if len(self._clients) >= MAX_CONNECTIONS:
                    await asyncio.wait(self._clients, return_when=asyncio.FIRST_COMPLETED)
        finally:
            door.close()
            for task in self._clients:
                task.cancel()

    async def _attend(self, client: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=client)
        faults = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)
        with contextlib.closing(writer), contextlib.suppress(*faults):
            first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
            method, target, version = first.split(" ")
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            try:
                far_reader, far_writer = await self._connect(host_of(target), url.port or 80)
            except OSError as error:
                status = (
                    "403 Forbidden" if isinstance(error, PermissionError) else "502 Bad Gateway"
                )
                writer.write(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{error}\n".encode())
                return
            with contextlib.closing(far_writer):
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:  # one request to a connection, since the next may be for another host
                    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
                    own = [h for h in headers if not re.match(r"(?i)proxy-|connection:|host:", h)]
                    head = [f"{method} {path} {version}", f"Host: {url.netloc.rpartition('@')[2]}"]
                    far_writer.write(
                        "\r\n".join([*head, "Connection: close", *own]).encode("latin-1")
                    )
                sending = asyncio.create_task(_copy(reader, far_writer))
                try:
                    await _copy(far_reader, writer)
                finally:
                    sending.cancel()

    async def _connect(
        self, host: str, port: int
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not self.allowed & {(host, None), (host, port)}:
            self.refused.append(host)
            raise PermissionError(f"The sandbox may not reach {host}.")
        failure: OSError = PermissionError(f"{host} leads to this machine, which was not allowed.")
        async with asyncio.timeout(CONNECT_SECONDS):
            for address in await addresses.resolve(host):
                # A name may well be on the owner's network, but its server must not aim it here.
                ip = ipaddress.ip_address(address.ip)
                ip = getattr(ip, "ipv4_mapped", None) or ip
                here = ip.is_loopback or ip.is_link_local or ip.is_unspecified
                if address.public or not here or addresses.is_plainly_private(host):
                    try:
                        return await asyncio.open_connection(address.ip, port)
                    except OSError as error:
                        failure = error
        raise failure


async def _receive_socket(pair: socket.socket) -> socket.socket:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    loop.add_reader(fd := pair.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(fd)
    listener = socket.socket(fileno=socket.recv_fds(pair, 1, 1)[1][0])
    listener.set_inheritable(False)
    return listener


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
