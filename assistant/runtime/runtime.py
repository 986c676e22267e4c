"""The one object that holds a home open. It knows no feature: they join through `plugin.py`."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from assistant import network
from assistant.changes.host import Host
from assistant.changes.store import ChangeStore
from assistant.config.mounts import check_workspace
from assistant.config.schema import Config
from assistant.config.settings import Settings
from assistant.context.workspace import Workspace
from assistant.core import events as e
from assistant.core.clock import Now
from assistant.core.errors import ConfigError, YabbyError
from assistant.core.messages import encode
from assistant.core.text import valid_unicode
from assistant.files import stamp
from assistant.home import Home
from assistant.manifest import Feature
from assistant.permissions.secrets import Secrets
from assistant.providers.endpoint import default_model, endpoint_for
from assistant.providers.models import Models
from assistant.rpc.health import Health
from assistant.runtime import recovery
from assistant.runtime.background import Background
from assistant.runtime.ledger import Ledger
from assistant.runtime.plugin import Plugin
from assistant.runtime.plugins import Listener, Plugins, Subscription
from assistant.runtime.services import Services
from assistant.runtime.sessions import Sessions
from assistant.runtime.storage import Storage
from assistant.runtime.toolbox import Toolbox
from assistant.store import journal
from assistant.store.approvals import Approvals
from assistant.store.database import Database
from assistant.store.events import Events
from assistant.store.inbox import Inbox
from assistant.store.migrate import migrate
from assistant.store.outbox import Outbox
from assistant.store.processes import ProcessStore
from assistant.store.queue import Queue
from assistant.store.sessions import SessionStore

if TYPE_CHECKING:
    from assistant.permissions.caller import GateState
    from assistant.runtime.session import Session

log = logging.getLogger(__name__)
T = TypeVar("T")


class Runtime:
    def __init__(
        self,
        home: Home,
        *,
        is_daemon: bool = False,
        now: Callable[[], float] = time.time,
        read_settings: Callable[[Home], Settings] = Settings,
    ) -> None:
        """The caller holds the home's lock. Only a daemon runs jobs and gateways."""
        self.home = home
        self.is_daemon = is_daemon
        self.now = now
        self.closing = False
        self.keeps_to_inbox = False  # true for a trial's runtime, which must reach nobody
        self.config_error: str | None = None  # while the file is faulty and older settings apply
        self._tasks: set[asyncio.Task[Any]] = set()
        self._stamps = stamp(home.config), stamp(home.env)
        self._settings_held = False
        self._read_settings = read_settings
        self._adopt(read_settings(home))
        self.db = Database(home.database, self.features)
        self._services = Services(
            {Runtime: self, Host: self, Home: home, Database: self.db, Now: lambda: self.now()}
        )
        self.journal: journal.Journal = self.service(journal.Journal)
        self.events: Events = self.service(Events)
        self.queue: Queue = self.service(Queue)
        self.approvals: Approvals = self.service(Approvals)
        self.inbox: Inbox = self.service(Inbox)
        self.outbox: Outbox = self.service(Outbox)
        self.session_store: SessionStore = self.service(SessionStore)
        self.ledger: Ledger = self.service(Ledger)
        self.models: Models = Models()
        self.tools: Toolbox = Toolbox(self)
        self.sessions: Sessions = self.service(Sessions)
        self.plugins: Plugins = Plugins(self._services, lambda: self._settings)
        self.outbox.on_added.append(self._announce_outbox_item)
        self.service(Storage)  # which notes each fault of the database from here on

    async def start(self) -> None:
        """Pick up what was cut off. A daemon then starts each feature's background work."""
        await self.recover()
        self.start_background()

    async def recover(self) -> None:
        if unsettled := self.service(ChangeStore).unsettled():
            from assistant.changes.files import Files
            from assistant.changes.recovery import settle

            settle(self, self.service(Files), unsettled)
        try:
            await recovery.recover(self)
        except sqlite3.DatabaseError as error:  # start all the same, so as to tell the owner
            if not self.db.report(error):
                raise
            self.spawn(self.db.retrying(partial(recovery.resume_turns, self)))

    def start_background(self) -> None:
        """In a daemon, start the work of each feature that is on, and end that of any other."""
        if self.is_daemon:
            self.service(Background).follow_features()

    async def close(self, grace: float | None = 0) -> None:
        """Leave every turn for the next runtime, waiting `grace` seconds for steps to end."""
        self.closing = True
        sessions = self.sessions.loaded.values()
        if workers := [session.worker for session in sessions if session.worker and session.busy]:
            await asyncio.wait(workers, timeout=grace)
        while tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self.models.close()
        self.db.close()

    @property
    def features(self) -> tuple[Feature, ...]:
        return self._settings.features

    @cached_property
    def gate_state(self) -> GateState:
        from assistant.permissions.caller import GateState

        return self.service(GateState)

    def service(self, kind: type[T]) -> T:
        """This runtime's one object of a class, made on first use. See `services.py`."""
        return self._services.get(kind)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that is cancelled when the runtime closes, and whose crash is logged."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def track(self, pid: int) -> AbstractContextManager[None]:
        """Note a process group while it runs, so that recovery can end it."""
        return recovery.tracked(self.service(ProcessStore), pid)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A task crashed", exc_info=error)

    # Settings

    @property
    def settings(self) -> Settings:
        """As the files are now, or as they last were without a fault."""
        if not self._settings_held:
            self.reload_settings()
        return self._settings

    @contextmanager
    def same_settings(self) -> Iterator[None]:
        """Look at the files once for a block that asks many times. It must not await."""
        if self._settings_held:
            yield
            return
        self.reload_settings()
        self._settings_held = True
        try:
            yield
        finally:
            self._settings_held = False

    def reload_settings(self) -> None:
        """Take up any edit of config.yaml or .env, or tell the owner what is wrong with it."""
        stamps = stamp(self.home.config), stamp(self.home.env)
        if stamps != self._stamps and not self.db.connection.in_transaction:
            self._stamps = stamps
            features = self.features
            try:
                self._adopt(self._read_settings(self.home))
            except ConfigError as error:
                self.config_error = str(error)
                self.notify_owner(f"{error}\n\nThe last good settings still apply.", "config")
            else:
                if self.features != features:
                    self._follow_features()
                for plugin in self.plugins:
                    plugin.on_settings_changed()
            self.changed("config")

    def _follow_features(self) -> None:
        """The owner has switched a plug-in on or off."""
        migrate(self.db.connection, self.db.path, self.features)
        self.start_background()

    def _adopt(self, settings: Settings) -> None:
        if self.home.root.is_relative_to(settings.workspace):
            raise ConfigError(f"{self.home.config}: the workspace may not hold the home folder.")
        check_workspace(settings)
        workspace = Workspace(settings.workspace)
        try:
            workspace.create(ours=not settings.config.workspace)
        except OSError as error:
            raise ConfigError(f"Cannot use the workspace {workspace.root}: {error}") from None
        self._settings = settings
        self.workspace = workspace
        self.config_error = None
        self.secrets = Secrets(settings)
        network.configure(settings.dotenv)

    @property
    def config(self) -> Config:
        return self.settings.config

    @property
    def default_model(self) -> str | None:
        return default_model(self.settings)

    def local_now(self) -> datetime:
        """The time on the owner's clock."""
        return datetime.fromtimestamp(self.now(), self.settings.zone)

    def warm_up(self, model: str | None = None) -> None:
        """Start loading the model's SDK, so that a turn need not wait for it."""
        try:
            if model := model or self.default_model:
                self.models.adapter(endpoint_for(self.settings, model))
        except YabbyError:
            pass  # the turn will report it

    # Events

    def storable(self, value: Any) -> bytes:
        """JSON with the secrets masked. Everything passes through here before it is stored."""
        return self.secrets.mask(encode(value).decode()).encode()

    def mask_secrets(self, text: str) -> str:
        """The same for plain text, in which half of a surrogate pair becomes a question mark."""
        return valid_unicode(self.secrets.mask(text))

    def explain_crash(self, error: Exception) -> str:
        """What the owner is told of a bug, once it has been logged."""
        if fault := self.db.report(error):
            return str(fault)
        return f"{type(error).__name__}: {error}. Details are in {self.home.log}."

    def ending(self, item: int | None) -> e.TurnEnded | None:
        """How the turn that took a queue item ended, if it has."""
        row = self.queue.get(item or 0)
        ended = self.journal.event(row["outcome"]) if row and row["outcome"] else None
        return ended if isinstance(ended, e.TurnEnded) else None

    def record(self, session: Session, events: Sequence[e.Fact]) -> None:
        if not events:
            return
        conversation = session.conversation
        now = self.now()
        with self.db.atomic():
            for original in events:
                body = self.storable(original)
                event = journal.decode(body)  # the conversation sees just what a restart would
                seq = self.journal.append(session.id, event, body, now)
                self.queue.follow(session.id, event, seq)
                self.approvals.follow(session.id, event, now)
                self.db.after_commit(partial(conversation.apply, event))
                self.db.after_commit(partial(self.publish, session, event, seq))
                for plugin in self.plugins:
                    plugin.on_event_stored(session, event, seq)

    def publish(self, session: Session | None, event: e.Event, seq: int | None = None) -> None:
        for plugin in self.plugins if session else self.plugins.loaded:
            try:
                plugin.on_event(session, event, seq)
            except Exception:
                log.exception("A listener crashed")

    def subscribe(self, listener: Listener) -> Plugin:
        """Pass every event to a function, until the result is removed from `plugins`."""
        subscription = Subscription(listener)
        self.plugins.add(subscription)
        return subscription

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Subscribe for the length of the block."""
        subscription = self.subscribe(listener)
        try:
            yield
        finally:
            self.plugins.remove(subscription)

    def health(self) -> list[Health]:
        rows: list[Health] = []
        for plugin in self.plugins:
            # One that cannot read its tables must not hide the row that says why.
            with suppress(sqlite3.DatabaseError):
                rows += plugin.health()
        return rows

    def _announce_outbox_item(self) -> None:
        for plugin in self.plugins:
            plugin.on_outbox_item()

    def changed(self, topic: str, session: Session | None = None) -> None:
        self.db.after_commit(partial(self.publish, session, e.Changed(topic)))

    def notify_owner(
        self,
        text: str,
        source: str,
        *,
        key: str | None = None,
        session: str | None = "main",
        outside: bool = True,
        for_model: str = "",
        **options: Any,
    ) -> None:
        """Say something to the owner outside a turn, once for each `key`.

        It goes to the inbox and joins `session`, if any. Plug-ins carry it on, by `options`.
        Only that session's model reads `for_model`.
        """
        text = self.mask_secrets(text)
        with self.db.atomic():
            if id := self.inbox.add(key, self.now(), source, text):
                if session:
                    joined = self.sessions.open(session)
                    if joined.stored_profile.guest and not options.get("for_others"):
                        joined = self.sessions.open("main")
                    with suppress(journal.DamagedSession):  # it must still reach the owner
                        joined.record(e.Delivered(text, source, outside, for_model))
                for plugin in () if self.keeps_to_inbox else self.plugins:
                    plugin.on_inbox_item(id, text, source, options)
                self.changed("inbox")
