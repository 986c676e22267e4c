"""Running the worker, so that a bad file costs one error and never the daemon."""

import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import IO, ClassVar

from assistant.core.errors import ToolError
from assistant.documents import marks

MAX_OUTPUT = 200 * 2**20
LINGER_SECONDS = 2  # that a worker waits for another file
MAX_KEPT_MEMORY = 200 * 2**20  # a worker that has grown past this is not used again
_PLACES = threading.Semaphore(4)  # workers at one time
_PASSED_ON = ("PYTHON", "LD_", "DYLD_", "LC_", "LANG", "HOME", "TZ")  # and so no key


class Interrupted(ToolError):
    """A failure that may not be the file's fault, so that it is worth another try."""


def run(file: IO[bytes], *job: str) -> Generator[bytes, None, None]:
    """The worker's output for a file, as it comes. `worker.py` lists the jobs."""
    with _PLACES:
        worker = _Spare.take() or _Worker()
        try:
            yield from worker.do(file, job)
        except BaseException:
            worker.end()
            raise
        _Spare.keep(worker)


class _Worker:
    def __init__(self) -> None:
        import psutil

        env = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (`end` closes it)
        self.jobs, other_end = socket.socketpair()
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "assistant.documents.worker"],
                stdin=other_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self.errors,
                env=env,
                start_new_session=True,
            )
        self._watched = psutil.Process(self.process.pid)

    def memory(self) -> int:
        import psutil

        try:
            return int(self._watched.memory_info().rss)
        except psutil.Error:
            return 0

    def do(self, file: IO[bytes], job: tuple[str, ...]) -> Iterator[bytes]:
        line = " ".join([str(marks.MAX_SECONDS), *job]).encode()
        reading, writing = os.pipe()
        with open(reading, "rb") as output, suppress(ConnectionError):  # it has died
            with open(writing, "wb"):
                socket.send_fds(self.jobs, [line], [file.fileno(), writing])
            yield from _watched_output(self, output)
            if self.jobs.recv(1) == marks.DONE:
                return
        raise self._failure()

    def _failure(self) -> ToolError:
        code = self.process.wait()
        self.errors.seek(0)
        cause = self.errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        if code == marks.REFUSED:
            return ToolError(cause)
        if code == -signal.SIGALRM:
            return Interrupted(
                f"Reading it took more than the limit of {marks.MAX_SECONDS} seconds."
            )
        return Interrupted(f"The reader crashed on it ({cause or f'exit code {code}'}).")

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self.jobs.close()
        self.errors.close()


class _Spare:
    """The workers that have done a job. Each is ended unless it is soon wanted for another."""

    waiting: ClassVar[dict[_Worker, threading.Timer]] = {}
    lock = threading.Lock()

    @classmethod
    def keep(cls, worker: _Worker) -> None:
        if worker.memory() > MAX_KEPT_MEMORY:
            worker.end()
            return
        timer = threading.Timer(LINGER_SECONDS, cls._dismiss, [worker])
        timer.daemon = True
        with cls.lock:
            cls.waiting[worker] = timer
        timer.start()

    @classmethod
    def take(cls) -> _Worker | None:
        with cls.lock:
            if not cls.waiting:
                return None
            worker, timer = cls.waiting.popitem()
        timer.cancel()
        if worker.process.poll() is None:
            return worker
        worker.end()
        return None

    @classmethod
    def _dismiss(cls, worker: _Worker) -> None:
        with cls.lock:
            if not cls.waiting.pop(worker, None):
                return
        worker.end()


def _watched_output(worker: _Worker, pipe: IO[bytes]) -> Iterator[bytes]:
    """Memory is watched from here, since macOS does not hold a process to a limit on it."""
    size = 0
    with selectors.DefaultSelector() as output:
        output.register(pipe, selectors.EVENT_READ)
        while True:
            if worker.memory() > marks.MAX_MEMORY:
                limit = marks.MAX_MEMORY >> 20
                raise ToolError(f"Reading it needs more than the limit of {limit:,} MB.")
            if output.select(timeout=0.02):
                if not (chunk := os.read(pipe.fileno(), 2**16)):
                    return
                if (size := size + len(chunk)) > MAX_OUTPUT:
                    raise ToolError(f"Its text is over the limit of {MAX_OUTPUT >> 20} MB.")
                yield chunk
