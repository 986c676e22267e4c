"""A daemon's chat gateways: a link for each service, and a sender for each chat that is busy."""

import asyncio
import sqlite3
from contextlib import suppress

from msgspec.structs import replace

from assistant.core import events as e
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from gateways.config import gateways_of
from gateways.link import Link
from gateways.receiver import Receiver
from gateways.routing import Router
from gateways.sender import Sender
from gateways.service import ChatSettings
from gateways.store import Arrivals

DAY = 86400


class Hub(Plugin):
    def __init__(self, runtime: Runtime, router: Router, arrivals: Arrivals) -> None:
        self.runtime = runtime
        self.router = router
        self.receiver = Receiver(self, arrivals)
        self.links: dict[str, Link] = {}
        self.senders: dict[str, Sender] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        # The newest outbox row that an earlier process may have begun to send.
        self.inherited = 0
        with suppress(sqlite3.DatabaseError):
            self.inherited = runtime.outbox.newest_id()

    def start(self) -> None:
        self.runtime.plugins.add(self)
        self._connect()

    def on_settings_changed(self) -> None:
        self._connect()

    def on_outbox_item(self) -> None:
        self.wake()

    def health(self) -> list[Health]:
        return [link.health() for link in self.links.values()]

    def _connect(self) -> None:
        """Follow the settings. A change to who may talk needs no new connection."""
        chats = gateways_of(self.runtime.settings).chats()
        wanted = {name: _connection(settings) for name, settings in chats.items()}
        for name, link in list(self.links.items()):
            if link.settings != wanted.get(name):
                self._tasks.pop(name).cancel()
                del self.links[name]
        for name in wanted.keys() - self.links.keys():
            self.links[name] = Link(self, name, wanted[name])
            self._tasks[name] = self.runtime.spawn(self.links[name].run())
        self.runtime.changed("gateways")
        self.wake()

    def wake(self) -> None:
        """Send whatever waits."""
        with suppress(sqlite3.DatabaseError):  # damage, which the owner hears of another way
            for address in self.runtime.outbox.addresses():
                self._sender(address).wake()

    def warn(self, text: str, key: str, daily: bool = False) -> None:
        """Tell the owner once for each key or, with `daily`, once a day."""
        key += f":{self.runtime.now() // DAY:.0f}" if daily else ""
        with self.runtime.outbox.quietly():
            self.runtime.notify_owner(text, "gateways", key=f"gateways:{key}")

    def _sender(self, address: str) -> Sender:
        if address not in self.senders:
            self.senders[address] = Sender(self, address)
            self.runtime.spawn(self.senders[address].run())
        return self.senders[address]

    def on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        if not session:
            return
        starts_writing = isinstance(event, e.TextDelta) and len(session.draft) == 1
        if starts_writing or isinstance(event, e.MessageReceived | e.ToolStarted):
            for address in self.router.audience(session):
                self._sender(address).watch(session)
        elif isinstance(event, e.TurnEnded | e.TurnPaused):
            for sender in self.senders.values():
                if sender.session is session:
                    sender.watch(None)


def _connection(settings: ChatSettings) -> ChatSettings:
    """The settings without those that can change while a connection stays up."""
    return replace(
        settings, owner=[], guests=[], groups=[], private_groups=[], routes=[], stream=True
    )
