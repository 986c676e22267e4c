"""A command's end of the socket. Standard library only, so that a command starts at once."""

import json
import os
import socket
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self

from assistant import rpc
from assistant.core.errors import ConfigError, YabbyError
from assistant.daemon import installation, protocol
from assistant.daemon.protocol import Disconnected, Json, dial, is_locked, try_lock
from assistant.home import Home
from assistant.rpc import P, R
from assistant.rpc.connection import ConnectionApi

CONNECT_TIMEOUT = 660  # seconds; a command that hands over finishes its step first


class Client:
    """Talks to the daemon or, if there is none, hosts the runtime until it is closed."""

    zone: ClassVar[str | None] = None  # the owner's time zone, as of the last answer

    def __init__(self, home: Home | None = None, link: socket.socket | None = None) -> None:
        self.home = home or Home()
        self._stop_hosting: Callable[[], None] | None = None
        self._events: deque[Json] = deque()
        self._count = 0
        self._use(link or self._connect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def call(self, method: rpc.Method[P, R], /, *args: P.args, **params: P.kwargs) -> R:
        result: R = self.request(*rpc.on_the_wire(method, args, params))
        return result

    def request(self, method: str, params: Json) -> Any:
        """A call by its name on the wire."""
        self._count += 1
        try:
            self._link.sendall(protocol.request(self._count, method, params))
        except OSError:
            raise Disconnected from None
        while (line := self._read()).get("id") != self._count:
            if "event" in line:
                self._events.append(line)
        Client.zone = line.get("zone")
        return protocol.result(line)

    def next_event(self) -> Json:
        while not self._events:
            if "event" in (line := self._read()):
                return line
        return self._events.popleft()

    def take_events(self) -> list[Json]:
        """Those that have been read already, without waiting for more."""
        events = list(self._events)
        self._events.clear()
        return events

    def reconnect(self) -> None:
        self.close()
        self._events.clear()
        self._use(self._connect())

    def close(self) -> None:
        self._lines.close()
        self._link.close()
        if self._stop_hosting:
            self._stop_hosting()
            self._stop_hosting = None

    def _use(self, link: socket.socket) -> None:
        self._link = link
        self._lines = link.makefile("rb")

    def _read(self) -> Json:
        try:
            line: Json = json.loads(self._lines.readline())
        except (OSError, ValueError):
            raise Disconnected from None
        return line

    def _connect(self) -> socket.socket:
        home = self.home
        deadline = time.monotonic() + CONNECT_TIMEOUT
        if _is_outdated(home):
            return start_daemon(home)()
        while not (link := dial(home.daemon_socket) or dial(home.host_socket)):
            home.create()
            lock = None if is_locked(home.daemon_lock) else try_lock(home.runtime_lock)
            if lock is not None:
                from assistant.daemon.hosting import host_in_thread

                link, self._stop_hosting = host_in_thread(home, lock)
                break
            if time.monotonic() > deadline:
                raise YabbyError(f"Another process holds {home.root} and does not answer.")
            time.sleep(0.01)
        return link


def ask(method: rpc.Method[P, R], /, *args: P.args, **params: P.kwargs) -> R:
    """One request on a connection of its own."""
    with Client() as client:
        return client.call(method, *args, **params)


def start_daemon(home: Home) -> Callable[[], socket.socket]:
    """Start a daemon unless one is there. The result waits for it, and raises its error."""
    import subprocess

    home.create()
    if _is_outdated(home):
        print("yabby: replacing the daemon, since other code is installed.", file=sys.stderr)
        stop_daemon(home, grace=None)

    def launch() -> "subprocess.Popen[bytes] | None":
        if is_locked(home.daemon_lock):
            return None
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "assistant", "daemon", "--detached", str(home.root)],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    process = launch()

    def connect() -> socket.socket:
        nonlocal process
        while not (link := dial(home.daemon_socket)):
            process = process or launch()  # the one that was there may have been leaving
            if process and process.poll() is not None and not is_locked(home.daemon_lock):
                output = process.communicate()[1].decode(errors="replace").strip()
                kind = ConfigError if process.returncode == 2 else YabbyError
                raise kind(output.removeprefix("yabby: ") or "The daemon has stopped.")
            time.sleep(0.005)
        if process and process.stderr:
            process.stderr.close()
        return link

    return connect


def stop_daemon(home: Home, grace: float | None = 2) -> bool:
    """Ask it to leave, giving running steps `grace` seconds (None: to their end), and wait.

    Returns False if none was running.
    """
    if not (link := dial(home.daemon_socket)):
        return False
    with Client(home, link) as client, suppress(Disconnected):
        client.call(ConnectionApi.leave, grace)
        client.next_event()  # there are none: this waits until it hangs up
    deadline = time.monotonic() + 5  # a service manager may start the next one at once
    while is_locked(home.daemon_lock) and time.monotonic() < deadline:
        time.sleep(0.005)
    return True


def dial_daemon(home: Home) -> socket.socket | None:
    """A connection to the daemon, if one is running. It is replaced first if its code is old."""
    return start_daemon(home)() if _is_outdated(home) else dial(home.daemon_socket)


def _is_outdated(home: Home) -> bool:
    try:
        description = os.fsdecode(home.daemon_lock.read_bytes())
    except OSError:
        return False
    if not description or not is_locked(home.daemon_lock):
        return False
    return installation.is_outdated(description)
