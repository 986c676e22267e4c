"""Holding a home's runtime, as the daemon or for the length of one command."""

import asyncio
import contextlib
import copy
import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from pathlib import Path

from assistant import rpc
from assistant.core.errors import YabbyError
from assistant.daemon import installation, protocol
from assistant.daemon.logs import start_logging
from assistant.daemon.server import Server
from assistant.home import Home
from assistant.providers import lazy
from assistant.rpc.connection import ConnectionApi
from assistant.runtime.runtime import Runtime
from assistant.store.faults import CannotOpen

STOP_GRACE = 2  # seconds that running steps get when the daemon is told to stop
POLL_SECONDS = 20  # between checks that the home is still there and the code is current


@contextlib.asynccontextmanager
async def _serving(home: Home, is_daemon: bool) -> AsyncIterator[Server]:
    """Listens within the block, and after it until the server is told to leave."""
    lazy.allowed = True
    runtime = Runtime(home, is_daemon=is_daemon)
    start_logging(runtime)
    for warning in runtime.settings.warnings:
        print(f"yabby: warning: {warning}", file=sys.stderr)
    server = Server(runtime)
    path = home.daemon_socket if is_daemon else home.host_socket
    await runtime.recover()
    listener = await _listen(server, path)
    runtime.start_background()
    yield server
    while not runtime.db.is_gone() and not server.leave.done():
        if not path.exists() and not runtime.db.is_gone():
            listener.close()
            listener = await _listen(server, path)
        await asyncio.wait([server.leave], timeout=POLL_SECONDS)
    if not runtime.db.is_gone():
        path.unlink(missing_ok=True)
    else:  # or it would answer chats from a deleted home, beside the daemon of the new one
        print(f"yabby: {home.database} was deleted or replaced; stopping.", file=sys.stderr)
        server.stop(0)
    listener.close()
    await runtime.close(server.leave.result())
    await server.hang_up()


async def _listen(server: Server, path: Path) -> asyncio.Server:
    with protocol.address(path) as name:
        return await asyncio.start_unix_server(server.serve, name, limit=protocol.MAX_LINE)


def run_daemon(home: Home, ready: Callable[[], None]) -> None:
    """Holds its locks until the process ends, or starts again with newly installed code."""
    home.create()
    for _ in range(20):  # a client that only looks at the lock holds it for an instant
        if protocol.try_lock(home.daemon_lock) is not None:
            break
        time.sleep(0.01)
    else:
        raise YabbyError(f"A daemon is already running for {home.root}.")
    running = installation.describe()
    home.daemon_lock.write_bytes(os.fsencode(running))
    while protocol.try_lock(home.runtime_lock) is None:
        if link := protocol.dial(home.host_socket):
            with link, contextlib.suppress(OSError):
                link.sendall(protocol.request(1, *rpc.on_the_wire(ConnectionApi.leave, [None], {})))
                link.recv(1024)
        time.sleep(0.01)

    start_again = asyncio.Event()

    def stop(server: Server) -> None:
        start_again.clear()
        server.stop(STOP_GRACE)

    async def leave_once_upgraded(server: Server) -> None:
        await _wait_for_upgrade(running)
        if not server.leave.done():
            start_again.set()
            server.stop(None)

    async def serve() -> None:
        async with _serving(home, is_daemon=True) as server:
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, stop, server)
            server.runtime.spawn(leave_once_upgraded(server))
            gc.freeze()
            gc.enable()
            ready()

    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(serve())
    except CannotOpen as error:
        with contextlib.suppress(OSError, YabbyError):
            loop.run_until_complete(_raise_alarm(home, f"⚠️ Yabby cannot start. {error}"))
        raise
    if start_again.is_set():
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


async def _wait_for_upgrade(running: str) -> None:
    """Until other code is installed, has stopped changing, and loads.

    Modules are imported on use, so a daemon that stayed would mix old code with new.
    """
    seen = running
    broken = None
    while True:
        await asyncio.sleep(POLL_SECONDS)
        installed = installation.describe()
        if installed == seen and installed not in (running, broken):
            if await asyncio.to_thread(installation.loads):
                return
            broken = installed
        seen = installed


async def _raise_alarm(home: Home, text: str) -> None:
    """Once for each state of the file, since a service starts the daemon again and again."""
    from tempfile import TemporaryDirectory  # not needed for a start that succeeds

    told = home.root / "start-failed"
    if told.exists() and told.stat().st_mtime >= home.database.stat().st_mtime:
        return
    with TemporaryDirectory() as folder:
        stand_in = copy.copy(home)  # the real settings, with an empty database
        stand_in.database = Path(folder, home.database.name)
        runtime = Runtime(stand_in)
        try:
            if all([await plugin.alert_owner(text) for plugin in runtime.plugins]):
                told.touch()
        finally:
            await runtime.close()


def host_in_thread(home: Home, lock: int) -> tuple[socket.socket, Callable[[], None]]:
    """Takes over the lock. Returns a connection to the runtime, and a function that ends it."""
    ours, theirs = socket.socketpair()
    started: Future[None] = Future()

    async def serve() -> None:
        async with _serving(home, is_daemon=False) as server:
            started.set_result(None)
            own = asyncio.create_task(server.adopt(theirs))
            # Other commands may have joined; their turns go on in whichever hosts next.
            own.add_done_callback(lambda _: server.stop(None if server.writers else STOP_GRACE))

    def run() -> None:
        try:
            asyncio.new_event_loop().run_until_complete(serve())
        except Exception as error:
            if started.done():
                logging.getLogger(__name__).exception("The runtime crashed")
                theirs.close()
            else:
                started.set_exception(error)
        finally:
            os.close(lock)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    started.result()
    for number in (signal.SIGTERM, signal.SIGHUP):  # leave in order, so that no command runs on
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    gc.freeze()
    gc.enable()
    return ours, thread.join
