"""The text of documents, kept so that each is parsed once. It can be read while it is written."""

import hashlib
import io
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from assistant.core.errors import ToolError
from assistant.documents import process
from assistant.documents.marks import GAP
from assistant.files import write_atomically
from assistant.version import __version__

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._under_way: dict[Path, _Parsing] = {}
        self._lock = threading.Lock()

    def open(self, file: BinaryIO, deadline: float | None) -> BinaryIO:
        """A document's text, as UTF-8. Waiting for it past `deadline` raises TimeoutError."""
        entry = self._entry(os.fstat(file.fileno()))
        with self._lock:
            if not (parsing := self._under_way.get(entry)):
                with suppress(FileNotFoundError):
                    os.utime(entry)  # pruning removes what is no longer read
                    return entry.open("rb")
                with suppress(FileNotFoundError):
                    raise ToolError(entry.with_suffix(".refused").read_text("utf-8"))
                self.folder.mkdir(exist_ok=True)
                parsing = self._under_way[entry] = _Parsing(entry)
                source = os.fdopen(os.dup(file.fileno()), "rb")
                threading.Thread(target=self._parse, args=(parsing, source), daemon=True).start()
            return io.BufferedReader(_Follower(parsing, deadline))

    def has(self, file: BinaryIO) -> bool:
        return self._entry(os.fstat(file.fileno())).exists()

    def put(self, path: Path, text: str) -> None:
        """Keep text that was got in another way, such as a transcript."""
        write_atomically(self._entry(path.stat()), text)

    def drop(self, path: Path) -> None:
        """For a file that is about to be deleted."""
        with suppress(OSError):
            for kept in self.folder.glob(f"{self._entry(path.stat()).stem}.*"):
                kept.unlink()

    def _entry(self, status: os.stat_result) -> Path:
        stamp = __version__, status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        return self.folder / f"{hashlib.sha256(repr(stamp).encode()).hexdigest()[:32]}.txt"

    def _parse(self, parsing: "_Parsing", source: BinaryIO) -> None:
        try:
            with source:
                parsing.fill(source)
        except OSError as error:
            parsing.error = ToolError(f"Its text cannot be kept in {self.folder}: {error}")
        finally:
            with self._lock:
                del self._under_way[parsing.entry]
                parsing.finish()


class _Parsing:
    """One run of the worker. Its text goes to a draft, which becomes the entry at the end."""

    def __init__(self, entry: Path) -> None:
        self.entry = entry
        self.path = entry.with_suffix(".draft")
        self.draft = self.path.open("w+b")
        self.size = 0
        self.done = False
        self.error: ToolError | None = None
        self.changed = threading.Condition()

    def fill(self, source: BinaryIO) -> None:
        try:
            for chunk in process.run(source, "text"):
                self._add(chunk)
        except ToolError as error:
            is_final = not isinstance(error, process.Interrupted)
            if self.size:
                self._add(f"\n{GAP}[The rest is missing. {error}]\n".encode())
            else:
                self.error = error
                if is_final:
                    self.entry.with_suffix(".refused").write_text(str(error), "utf-8")
            if self.error or not is_final:
                return
        os.fsync(self.draft.fileno())
        with suppress(FileNotFoundError):  # forgotten meanwhile
            self.path.replace(self.entry)

    def _add(self, chunk: bytes) -> None:
        self.draft.write(chunk)
        self.draft.flush()
        with self.changed:
            self.size += len(chunk)
            self.changed.notify_all()

    def finish(self) -> None:
        with self.changed:
            self.done = True
            self.changed.notify_all()
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            self.draft.close()


class _Follower(io.RawIOBase):
    """Reads a draft, and at its end waits for more."""

    def __init__(self, parsing: _Parsing, deadline: float | None) -> None:
        self.parsing = parsing
        self.deadline = deadline
        self.descriptor = os.dup(parsing.draft.fileno())
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        parsing = self.parsing
        seconds = self.deadline and self.deadline - time.monotonic()
        with parsing.changed:
            if not parsing.changed.wait_for(self._has_news, seconds):
                raise TimeoutError
        if parsing.error:
            raise parsing.error
        target = memoryview(buffer)
        data = os.pread(self.descriptor, len(target), self.position)
        target[: len(data)] = data
        self.position += len(data)
        return len(data)

    def _has_news(self) -> bool:
        return self.parsing.done or self.parsing.size > self.position

    def close(self) -> None:
        if not self.closed:
            os.close(self.descriptor)
        super().close()
