"""Running the worker, so that a bad file costs one error and never the daemon."""

import os
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import IO

from assistant.core.errors import ToolError
from assistant.documents import marks

MAX_OUTPUT = 200 * 2**20
_PLACES = threading.Semaphore(4)  # workers at one time
_PASSED_ON = ("PYTHON", "LD_", "DYLD_", "LC_", "LANG", "HOME", "TZ")  # and so no key


class Interrupted(ToolError):
    """A failure that may not be the file's fault, so that it is worth another try."""


def run(file: IO[bytes], *job: str) -> Generator[bytes, None, None]:
    """The worker's output for a file, as it comes. `worker.py` lists the jobs."""
    command = [sys.executable, "-P", "-m", "assistant.documents.worker", str(marks.MAX_SECONDS)]
    env = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
    with (
        _PLACES,
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [*command, *job],
            stdin=file,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=env,
            start_new_session=True,
        ) as worker,
    ):
        try:
            yield from _watched_output(worker)
            code = worker.wait()
        finally:
            worker.kill()
        errors.seek(0)
        cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    if code == marks.REFUSED:
        raise ToolError(cause)
    if code == -signal.SIGALRM:
        raise Interrupted(f"Reading it took more than the limit of {marks.MAX_SECONDS} seconds.")
    if code:
        raise Interrupted(f"The reader crashed on it ({cause or f'exit code {code}'}).")


def _watched_output(worker: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """Memory is watched from here, since macOS does not hold a process to a limit on it."""
    import psutil

    assert worker.stdout
    process = psutil.Process(worker.pid)
    size = 0
    with selectors.DefaultSelector() as output:
        output.register(worker.stdout, selectors.EVENT_READ)
        while True:
            with suppress(psutil.Error):
                if process.memory_info().rss > marks.MAX_MEMORY:
                    limit = marks.MAX_MEMORY >> 20
                    raise ToolError(f"Reading it needs more than the limit of {limit:,} MB.")
            if output.select(timeout=0.02):
                if not (chunk := os.read(worker.stdout.fileno(), 2**16)):
                    return
                if (size := size + len(chunk)) > MAX_OUTPUT:
                    raise ToolError(f"Its text is over the limit of {MAX_OUTPUT >> 20} MB.")
                yield chunk
