"""The one object that holds a home open. Features plug into its lists; it knows none of them."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from assistant import discover, network
from assistant.config.mounts import check_workspace
from assistant.config.schema import Config
from assistant.config.settings import Settings
from assistant.context.workspace import Workspace
from assistant.core import events as e
from assistant.core.errors import ConfigError, YabbyError
from assistant.core.messages import Json, encode
from assistant.core.middleware import Middleware
from assistant.files import stamp
from assistant.home import Home
from assistant.permissions.secrets import Secrets
from assistant.providers.endpoint import default_model, endpoint_for
from assistant.providers.models import Models
from assistant.runtime import recovery
from assistant.runtime.paid import Ledger
from assistant.runtime.session import Session
from assistant.runtime.sessions import Sessions
from assistant.runtime.toolbox import Toolbox
from assistant.store import journal
from assistant.store.approvals import Approvals
from assistant.store.database import Database
from assistant.store.outbox import Outbox
from assistant.store.queue import Queue

log = logging.getLogger(__name__)
T = TypeVar("T")
Listener = Callable[[Session | None, e.Event, int | None], None]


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
        self.home, self.is_daemon, self.now = home, is_daemon, now
        self.closing = False
        self.config_error: str | None = None  # while the file is faulty and older settings apply
        self._tasks: set[asyncio.Task[Any]] = set()
        self._parts: dict[Any, Any] = {}
        self._stamps = stamp(home.config), stamp(home.env)
        self._read_settings = read_settings
        self._adopt(read_settings(home))
        self.db = Database(home.database)
        self.journal, self.queue = journal.Journal(self.db), Queue(self.db)
        self.approvals, self.outbox = Approvals(self.db), Outbox(self.db, lambda: self.now())
        self.models, self.tools, self.sessions = Models(), Toolbox(), Sessions(self)
        self.ledger = Ledger(self)

        # Called each time a turn starts or resumes; None leaves that session alone.
        self.middleware: list[Callable[[Session], Middleware | list[Middleware] | None]] = []
        # The same, but innermost: around each attempt at a model call, a fallback's too.
        self.meters: list[Callable[[Session], Middleware]] = []
        # What advances a turn in place of the model loop, by the profile's kind. It records the
        # turn's pause or end itself.
        self.drivers: dict[str, Callable[[Session], Awaitable[None]]] = {}
        # Sections of the system prompt, by name. Asked at every step, so keep them cheap.
        self.prompt_sources: list[Callable[[Session], dict[str, str]]] = []
        # Before a message is queued. May change it, or raise YabbyError to refuse it.
        self.on_message: list[Callable[[Session, e.MessageReceived], Awaitable[None]]] = []
        # Inside the write that stores an event, before the chat has seen it.
        self.on_record: list[Callable[[Session, e.Fact, int], None]] = []
        # After that, and for live events, whose number is None.
        self.on_event: list[Listener] = []
        # Offered an "always" answer; True means that it saved the rules somewhere of its own.
        self.on_always: list[Callable[[Session, e.Approval], bool]] = []
        # Inside the write that deletes a session.
        self.on_delete: list[Callable[[Session], None]] = []
        # Inside the write that stores a background message: (inbox id, text, source, options).
        self.on_tell: list[Callable[[int, str, str, Json], None]] = []
        # When config.yaml or .env has changed and is valid.
        self.on_settings: list[Callable[[], None]] = []
        # Rows for `yabby status` and the app: {"kind", "name", "ok", "detail"}.
        self.health: list[Callable[[], list[Json]]] = []

    async def start(self) -> None:
        """Let each module of `assistant.features` plug in, then pick up what was cut off."""
        features = list(discover.modules("assistant.features"))
        for feature in features:
            if hasattr(feature, "install"):
                feature.install(self)
        try:
            await recovery.recover(self)
        except sqlite3.DatabaseError as error:  # start all the same, so as to tell the owner
            if not self.db.report(error):
                raise
            self.spawn(self.db.retrying(partial(recovery.resume_turns, self)))
        for feature in features:
            if self.is_daemon and hasattr(feature, "serve"):
                self.spawn(self._serve(feature))

    async def _serve(self, feature: Any) -> None:
        try:
            await feature.serve(self)
        except Exception as error:
            name = feature.__name__.rpartition(".")[2]
            self.tell(f"Yabby's {name} stopped: {error}. Restart the daemon to try again.", "yabby")
            raise

    async def close(self, patience: float | None = 0) -> None:
        """Leave every turn for the next runtime, waiting `patience` seconds for steps to end."""
        self.closing = True
        if workers := [s.worker for s in self.sessions.loaded.values() if s.worker and s.busy]:
            await asyncio.wait(workers, timeout=patience)
        while tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self.models.close()
        self.db.close()

    def part(self, make: Callable[[Runtime], T]) -> T:
        """A feature's one object in this runtime, made on first use: `runtime.part(Scheduler)`."""
        if make not in self._parts:
            self._parts[make] = make(self)
        part: T = self._parts[make]
        return part

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that is cancelled when the runtime closes, and whose crash is logged."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def track(self, pid: int) -> AbstractContextManager[None]:
        """Note a process group while it runs, so that recovery can end it."""
        return recovery.tracked(self.db, pid)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A task crashed", exc_info=error)

    # Settings

    @property
    def settings(self) -> Settings:
        """As the files are now, or as they last were without a fault."""
        stamps = stamp(self.home.config), stamp(self.home.env)
        if stamps != self._stamps and not self.db.connection.in_transaction:
            self._stamps = stamps
            try:
                self._adopt(self._read_settings(self.home))
            except ConfigError as error:
                self.config_error = str(error)
                self.tell(f"{error}\n\nThe last good settings still apply.", "config")
            else:
                for changed in self.on_settings:
                    changed()
            self.changed("config")
        return self._settings

    def _adopt(self, settings: Settings) -> None:
        if self.home.root.is_relative_to(settings.workspace):
            raise ConfigError(f"{self.home.config}: the workspace may not hold the home folder.")
        check_workspace(settings)
        workspace = Workspace(settings.workspace)
        try:
            workspace.create(ours=not settings.config.workspace)
        except OSError as error:
            raise ConfigError(f"Cannot use the workspace {workspace.root}: {error}") from None
        self._settings, self.workspace, self.config_error = settings, workspace, None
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

    def clean(self, text: str) -> str:
        """The same for plain text, in which half of a surrogate pair becomes a question mark."""
        return self.secrets.mask(text).encode(errors="replace").decode()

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
        chat, now = session.chat, self.now()
        with self.db.atomic():
            for original in events:
                body = self.storable(original)
                event = journal.decode(body)  # the chat sees just what a restart would
                seq = self.journal.append(session.id, event, body, now)
                self.queue.follow(session.id, event, seq)
                self.approvals.follow(session.id, event, now)
                self.db.after_commit(partial(chat.apply, event))
                self.db.after_commit(partial(self.publish, session, event, seq))
                for follow in self.on_record:
                    follow(session, event, seq)

    def publish(self, session: Session | None, event: e.Event, seq: int | None = None) -> None:
        for listener in list(self.on_event):
            try:
                listener(session, event, seq)
            except Exception:
                log.exception("A listener crashed")

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Be in `on_event` for the length of the block."""
        self.on_event.append(listener)
        try:
            yield
        finally:
            self.on_event.remove(listener)

    def changed(self, topic: str, session: Session | None = None) -> None:
        self.db.after_commit(partial(self.publish, session, e.Changed(topic)))

    def tell(
        self,
        text: str,
        source: str,
        *,
        key: str | None = None,
        session: str | None = "main",
        outside: bool = True,
        **options: Any,
    ) -> None:
        """Say something to the owner outside a turn, once for each `key`.

        It goes to the inbox and joins `session`, if any. `on_tell` carries it on, by `options`.
        """
        text = self.clean(text)
        with self.db.atomic():
            insert = "insert or ignore into inbox (key, time, source, text) values (?, ?, ?, ?)"
            if (row := self.db.run(insert, key, self.now(), source, text)).rowcount:
                if session:
                    joined = self.sessions.open(session)
                    if joined.stored_profile.guest and not options.get("for_others"):
                        joined = self.sessions.open("main")
                    with suppress(journal.DamagedSession):  # it must still reach the owner
                        joined.record(e.Delivered(text, source, outside))
                for carry in self.on_tell:
                    carry(row.lastrowid or 0, text, source, options)
                self.changed("inbox")
