"""The connection, its transactions and its migrations. Use it from the event loop's thread."""

import asyncio
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from assistant.core.errors import YabbyError
from assistant.core.messages import Json, encode
from assistant.manifest import Feature, loaded
from assistant.store.faults import CannotOpen, Fault, damaged, fault_of, is_truncated
from assistant.store.migrate import migrate

RETRY_SECONDS = 2.0
T = TypeVar("T")


class Database:
    def __init__(self, path: Path, features: Sequence[Feature] = ()) -> None:
        self.path = path
        self.on_fault: list[Callable[[Fault], None]] = []  # these may not use the database
        self._on_commit: list[Callable[[], object]] = []
        self.rewriting = asyncio.Lock()  # see `rewriting.py`
        if sqlite3.sqlite_version_info < (3, 38):
            fix = "Install Yabby with `uv tool install --managed-python`."
            raise YabbyError(f"This Python has SQLite {sqlite3.sqlite_version}, not 3.38. {fix}")
        if is_truncated(path):
            raise _cannot_open(path, damaged("the file was truncated"))
        try:
            if not path.exists():
                _create(path)
            self.connection = sqlite3.connect(path, timeout=2, isolation_level=None)
            self.connection.executescript(
                "pragma journal_mode = wal; pragma synchronous = normal;"
                "pragma foreign_keys = on; pragma secure_delete = on;"
            )
            migrate(self.connection, path, features or loaded())
            self._file = path.stat()
        except sqlite3.Error as error:
            raise _cannot_open(path, fault_of(error) or damaged(str(error))) from None

    def run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self.connection.execute(sql, values)
        except sqlite3.DatabaseError as error:
            self.report(error)
            raise

    def connect(self, mode: str, timeout: float = 2) -> sqlite3.Connection:
        """One more connection, for another thread. `mode` is "ro" or "rw"."""
        uri = f"{self.path.absolute().as_uri()}?mode={mode}"
        return sqlite3.connect(uri, timeout, isolation_level=None, uri=True)

    async def scan(self, read: Callable[[sqlite3.Connection], T]) -> T:
        """Do a long read in a thread, so that the event loop goes on."""

        def work() -> T:
            with closing(self.connect("ro")) as connection:
                return read(connection)

        return await asyncio.to_thread(work)

    def report(self, error: BaseException) -> Fault | None:
        """Pass an error to `on_fault` if it is a fault of the file or its disk, and give that."""
        if fault := fault_of(error):
            for listener in self.on_fault:
                listener(fault)
        return fault

    async def retrying(
        self,
        work: Callable[[], Awaitable[T]],
        on_hold: Callable[[str], object] = lambda cause: None,
        also: tuple[type[Exception], ...] = (),
    ) -> T:
        """Do some work, and start it again for as long as the database is full, locked or damaged.

        `on_hold` is given the cause before each wait. The errors in `also` are waited out too.
        """
        while True:
            try:
                return await work()
            except Exception as error:
                fault = self.report(error)
                if not fault and not isinstance(error, (sqlite3.OperationalError, *also)):
                    raise
                on_hold(fault.cause if fault else str(error))
            await asyncio.sleep(RETRY_SECONDS)

    async def save(self, write: Callable[[], T]) -> T:
        """Make one atomic write, however long it must wait. For the record of something done."""

        async def attempt() -> T:
            with self.atomic():
                return write()

        return await self.retrying(attempt)

    def rows(self, sql: str, *values: Any) -> list[Json]:
        cursor = self.run(sql, *values)
        names = [column[0] for column in cursor.description]
        try:
            return [dict(zip(names, row, strict=True)) for row in cursor]
        except sqlite3.DatabaseError as error:  # a later row is on a damaged page
            self.report(error)
            raise

    def row(self, sql: str, *values: Any) -> Json | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.run(sql, *values).fetchall()
        return rows[0][0] if rows else None

    def get(self, key: str, default: Any = None) -> Any:
        """A small JSON value kept under a name, such as a gateway's cursor."""
        text = self.value("select value from state where key = ?", key)
        return default if text is None else msgspec.json.decode(text)

    def starting_with(self, prefix: str) -> dict[str, Any]:
        """The values of all the keys that start so."""
        rows = self.run("select key, value from state where key glob ?", f"{prefix}*")
        return {key: msgspec.json.decode(text) for key, text in rows}

    def put(self, key: str, value: Any) -> None:
        self.run("replace into state values (?, ?)", key, encode(value).decode())

    def drop(self, key: str) -> None:
        self.run("delete from state where key = ?", key)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All or nothing. It nests; never await inside it."""
        if self.connection.in_transaction:
            yield
            return
        self.run("begin immediate")
        try:
            yield
            self.run("commit")
        except BaseException:
            self.connection.rollback()
            raise
        finally:
            actions = self._on_commit
            self._on_commit = []
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """Run an action once what has been written is safe from a kill."""
        if self.connection.in_transaction:
            self._on_commit.append(action)
        else:
            action()

    def try_writing(self, size: int) -> None:
        """Raise unless that many bytes can be stored."""
        self.put("probe", "." * size)
        self.drop("probe")

    async def sync(self) -> None:
        """Make what is committed safe from a power cut too."""

        def flush() -> None:
            with open(f"{self.path}-wal", "rb") as log:
                os.fsync(log.fileno())

        await asyncio.to_thread(flush)

    def is_gone(self) -> bool:
        """Whether the file that is open has been deleted, moved or replaced."""
        try:
            return not os.path.samestat(self._file, self.path.stat())
        except (FileNotFoundError, NotADirectoryError):
            return True

    def close(self) -> None:
        self.connection.close()


def _cannot_open(path: Path, fault: Fault) -> CannotOpen:
    return CannotOpen(f"Cannot open {path}, so it was left as it is. {fault}")


def _create(path: Path) -> None:
    """Make it under another name first, so that an empty file in its place is always damage."""
    fresh = path.with_name(f"new-{path.name}")
    with closing(sqlite3.connect(fresh)) as connection:
        connection.execute("pragma journal_mode = wal")
    fresh.replace(path)
