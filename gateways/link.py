"""The connection to one service: loading its adapter, keeping it up, and saying how it is."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

from assistant.core.errors import YabbyError
from assistant.core.events import MessageReceived
from assistant.core.text import how_to_install, shorten
from assistant.rpc.health import Health
from assistant.runtime import slash
from gateways import cards, pairing
from gateways.adapter import Adapter, Incoming, Refused, Retry
from gateways.config import gateways_of
from gateways.rate_limit import RateLimiter, backoff
from gateways.service import ChatService, ChatSettings

if TYPE_CHECKING:
    from gateways.hub import Hub

log = logging.getLogger(__name__)
T = TypeVar("T")
MAX_RETRIES = 7
BURST = 4  # messages that one chat may get at once
STEADY = 10  # seconds of connection that end a run of failures
DOWN_AFTER = 300  # seconds
LAST_SENDS = 3  # seconds that closing waits for sends that are under way


class Link:
    def __init__(self, hub: Hub, name: str, settings: ChatSettings) -> None:
        self.hub = hub
        self.runtime = hub.runtime
        self.name = name
        self.settings = settings
        self.service = gateways_of(hub.runtime.settings).services[name]
        self.adapter: Adapter | None = None  # once its token has been accepted
        self.bot = ""
        self.fault: str | None = "connecting"
        self.changed_at = self.runtime.now()  # when it last came up or went down
        self._refused = False  # whether the fault needs the owner
        self._limiters: dict[str | None, RateLimiter] = {}
        self._sending: set[asyncio.Task[Any]] = set()

    # For the adapter

    async def receive(self, messages: Sequence[Incoming]) -> None:
        """When this returns they are on disk, and may be acknowledged."""
        if self.hub.receiver.store(self, messages):
            await self.runtime.db.sync()

    async def press(self, user: str, data: str) -> str:
        """Take the press of a button. Returns a line for whoever pressed."""
        if user not in self.access.owner:
            return "Only the owner can answer this."
        if data.startswith("/"):
            said = await self._run_command(data)
        else:
            said = cards.answer(self.runtime, self.name, data)
        await self.runtime.db.sync()
        return said

    async def _run_command(self, command: str) -> str:
        """A button under a delivery stands for a slash command."""
        message = MessageReceived(command, source=self.name)
        try:
            return await slash.run(self.runtime.sessions.open("main"), message) or ""
        except YabbyError as error:
            return str(error)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around one message, so that a malformed one cannot hold up those behind it."""
        try:
            yield
        except (LookupError, TypeError, AttributeError, ValueError):
            log.exception("A message from %s is malformed", self.name)
            text = f"A message on {self.name} was malformed and skipped. The log has more."
            self.hub.warn(text, f"malformed:{self.name}", daily=True)

    def report(self, fault: str | None) -> None:
        """Say that the connection is up or, with a fault, down."""
        if (fault is None) != (self.fault is None):
            self.changed_at = self.runtime.now()
        if fault != self.fault:
            self.fault = fault
            self.runtime.changed("gateways")

    def recall(self, what: str, default: Any = None) -> Any:
        """A value that `remember` stored for this bot, such as a cursor."""
        return self.runtime.db.get(f"gateways.{self.name}.{self.bot}.{what}", default)

    def remember(self, what: str, value: Any) -> None:
        self.runtime.db.put(f"gateways.{self.name}.{self.bot}.{what}", value)

    def welcomes(self, user: str, chat: str) -> bool:
        """Whether to accept an invitation."""
        access = self.access
        known = user in (*access.owner, *access.guests) or chat in access.groups
        return known or pairing.is_open(self.runtime)

    @property
    def access(self) -> ChatSettings:
        """Who may talk, as the file has it now."""
        return gateways_of(self.runtime.settings).chats().get(self.name) or ChatSettings()

    # For the hub, the receiver and the senders

    @property
    def is_down(self) -> bool:
        """Whether it has failed for good, or for longer than a reconnection takes."""
        long = self.runtime.now() - self.changed_at > DOWN_AFTER
        return bool(self.fault) and (self._refused or long)

    def owner_account(self) -> str:
        """Of the owner's accounts, the one that wrote last."""
        owners = self.access.owner
        with suppress(sqlite3.DatabaseError):
            if (user := self.recall("owner", {}).get("user")) in owners:
                return str(user)
        return owners[0]

    def limiters(self, chat: str) -> tuple[RateLimiter, RateLimiter]:
        """The rate limiters of one chat and of the whole service."""
        assert self.adapter
        if chat not in self._limiters:
            now = self.runtime.now
            rate = self.adapter.per_second
            self._limiters[chat] = RateLimiter(now, self.adapter.interval(chat), BURST)
            self._limiters.setdefault(None, RateLimiter(now, 1 / rate, rate // 3))
        return self._limiters[chat], self._limiters[None]

    @asynccontextmanager
    async def calling(self, adapter: Adapter, seconds: float | None = 90) -> AsyncIterator[None]:
        """Turns whatever goes wrong into Retry or Refused, without the token in its words."""
        try:
            async with asyncio.timeout(seconds):
                yield
        except Exception as error:
            known = error if isinstance(error, Retry | Refused) else adapter.explain(error)
            if not known and (fault := self.runtime.db.report(error)):
                known = Retry(f"cannot save: {fault.cause}")
            if not known and isinstance(error, OSError):
                known = Retry(str(error) or "no answer in time")
            if not known and self.adapter and self.hub.links.get(self.name) is not self:
                known = Retry("its settings changed")  # and closed the connection under us
            if not known:
                log.exception("%s failed", self.name)
                known = Refused(f"{type(error).__name__}: {error}")
            words = str(known) or type(error).__name__
            if self.settings.token:
                words = words.replace(self.settings.token, "[token]")
            known.args = (shorten(self.runtime.secrets.mask(words), 300),)
            raise known from None

    async def with_retries(self, adapter: Adapter, fetch: Callable[[], Awaitable[T]]) -> T:
        """Try for about a minute, or as long as the service asks."""
        for failures in range(MAX_RETRIES):
            try:
                async with self.calling(adapter, 300):
                    return await fetch()
            except Retry as error:
                await asyncio.sleep(error.after or backoff(failures, 30))
        async with self.calling(adapter, 300):
            return await fetch()

    async def shielded(self, send: Coroutine[Any, Any, T]) -> T:
        """A send that was cut off would be repeated, so an orderly stop lets it finish."""
        task = asyncio.create_task(send)
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        await asyncio.wait([task])  # cancelling this wait leaves the task running
        if task.cancelled():
            raise Retry("the connection was closed")
        return task.result()

    async def _finish_sending(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_SENDS):
                await asyncio.gather(*self._sending, return_exceptions=True)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Adapter]:
        """An adapter whose token the service has accepted."""
        if self.service.needs_token and not self.settings.token:
            raise Refused(f"It has no token. Run `yabby gateway add {self.name}`.")
        adapter = (await load_adapter(self.service))(self.settings, self)
        try:
            async with self.calling(adapter, 30):
                self.bot = await adapter.open()
            yield adapter
        finally:
            await self._finish_sending()
            with suppress(Exception):
                async with asyncio.timeout(5):
                    await adapter.close()

    async def run(self) -> None:
        for failures in count():
            try:
                async with self.opened() as self.adapter:
                    self.hub.wake()
                    with suppress(sqlite3.DatabaseError):  # stay connected, to say so
                        self.hub.receiver.resume(self)
                    await self._listen(self.adapter)
            except YabbyError as error:
                most = 300 if isinstance(error, Refused) else 30
                await self._wait_after_failure(error, backoff(failures, most))

    async def _listen(self, adapter: Adapter) -> None:
        failures = 0
        while True:
            try:
                async with self.calling(adapter, None):
                    await adapter.listen()
                    raise Retry("the connection was closed")
            except YabbyError as error:
                steady = not self.fault and self.runtime.now() - self.changed_at > STEADY
                failures = 0 if steady else failures + 1
                await self._wait_after_failure(error, backoff(failures, adapter.max_backoff))

    async def _wait_after_failure(self, error: YabbyError, seconds: float) -> None:
        self.report(str(error))
        self._refused = isinstance(error, Refused)
        with suppress(sqlite3.DatabaseError):  # then the next failure reports it
            if self._refused or (self.is_down and self.runtime.outbox.backlog(self.name)["count"]):
                text = f"The {self.name} gateway is down: {error}"
                self.hub.warn(text, f"down:{self.name}", daily=True)
        self.hub.wake()  # what is for `owner` may now go another way
        await asyncio.sleep(getattr(error, "after", None) or seconds)

    def health(self) -> Health:
        backlog = self.runtime.outbox.backlog(self.name)
        detail = self.fault or f"connected as {self.bot}"
        if backlog["count"] and (self.fault or backlog["error"]):
            detail += f"; waiting to be sent: {backlog['count']}"
            detail += f" ({backlog['error']})" if backlog["error"] else ""
        access = self.access
        in_groups = access.groups or access.private_groups
        if in_groups and self.adapter and self.adapter.missing_permission:
            detail += f"; {self.adapter.missing_permission}"
        if not access.owner:
            detail += "; no owner yet: run `yabby pair`"
        ok = not (self.fault or backlog["error"])
        return {"kind": "gateway", "name": self.name, "ok": ok, "detail": detail}


async def load_adapter(service: ChatService) -> type[Adapter]:
    """A service's library is slow to load, so that happens in a thread."""
    try:
        adapter: type[Adapter] = await asyncio.to_thread(resolve_name, service.adapter)
    except ImportError as error:
        advice = f" To get it, {how_to_install(service.extra)}." if service.extra else ""
        raise Refused(f"{error}.{advice}") from None
    return adapter
