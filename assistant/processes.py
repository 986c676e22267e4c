"""Running a command so that a time limit or a stop ends its whole process tree."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

MAX_OUTPUT = 10 * 2**20  # bytes of each stream; the rest is read and dropped
MAX_DROPPED = 200 * 2**20  # a command that prints more will never stop, and is ended
CUT = "\n[The output passed its limit; the rest was dropped.]"
STOP_SECONDS = 1  # for a signal to take effect

# Waits for a line of input. If Yabby dies first, the pipe closes and the command never starts.
_WHEN_TOLD = 'read -r _ && exec "$@"'
Track = Callable[[int], contextlib.AbstractContextManager[object]]
T = TypeVar("T")


class Finished(Struct):
    code: int | None  # None if it ran out of time
    stdout: str
    stderr: str
    change: str | None = None  # what a sandboxed command changed, as a receipt says it


class Output(asyncio.SubprocessProtocol):
    """What a command has printed so far, by descriptor."""

    def __init__(self) -> None:
        self.streams = {1: bytearray(), 2: bytearray()}
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self.pid, self._dropped = 0, 0

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if len(self.streams[fd]) < MAX_OUTPUT:
            self.streams[fd] += data
            return
        self._dropped += len(data)
        if self._dropped > MAX_DROPPED and self.pid and not self.exited.is_set():
            kill_tree(self.pid)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def text(self, fd: int) -> str:
        text = self.streams[fd].decode(errors="replace")
        return text + CUT if len(self.streams[fd]) >= MAX_OUTPUT else text


async def run(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    *,
    stdin: bytes | None = None,
    track: Track = contextlib.nullcontext,
    hold: bool = False,
    output: Output | None = None,
    pass_fds: Sequence[int] = (),
) -> Finished:
    """`track(pid)` is held while it runs, so that recovery can end what a kill left behind.

    With `hold`, it does not begin until then. A sandbox needs none, since it dies with Yabby.
    """
    if hold:
        script = f"{_WHEN_TOLD} </dev/null" if stdin is None else _WHEN_TOLD
        command, stdin = ["/bin/sh", "-c", script, "sh", *command], b"\n" + (stdin or b"")
    starting = asyncio.get_running_loop().subprocess_exec(
        lambda: output or Output(),
        *command,
        stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
        cwd=cwd,
        env=env,
        start_new_session=True,
        pass_fds=pass_fds,
    )
    # Cancelled at this point, asyncio would kill the first process alone, and wait for the rest.
    (transport, collector), was_cancelled = await _despite_cancellation(starting)
    code, collector.pid = None, transport.get_pid()
    try:
        if was_cancelled:
            raise asyncio.CancelledError
        with track(transport.get_pid()), contextlib.suppress(TimeoutError):
            if isinstance(pipe := transport.get_pipe_transport(0), asyncio.WriteTransport):
                pipe.write(stdin or b"")
                pipe.write_eof()
            async with asyncio.timeout(timeout) as limit:
                await collector.exited.wait()
                code = transport.get_returncode()
                # Something that it left running may hold the pipes open for good.
                limit.reschedule(asyncio.get_running_loop().time() + 0.5)
                await collector.closed.wait()
    finally:
        if code is None:
            kill_tree(transport.get_pid())
            await collector.exited.wait()
        transport.close()
    return Finished(code, collector.text(1), collector.text(2))


async def _despite_cancellation(work: Awaitable[T]) -> tuple[T, bool]:
    """Its result, and whether the caller was cancelled meanwhile."""
    task, was_cancelled = asyncio.ensure_future(work), False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            was_cancelled = True
    if was_cancelled and task.exception():
        raise asyncio.CancelledError
    return task.result(), was_cancelled


def kill_tree(pid: int) -> None:
    """End a process group, and those of its leader's descendants that left it."""
    with suspend_trees([pid]) as tree:  # or one could start another between listing and killing
        for kill, target in [(os.killpg, pid), *((os.kill, member) for member in tree)]:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(target, signal.SIGKILL)


@contextlib.contextmanager
def suspend_trees(pids: Iterable[int]) -> Iterator[list[int]]:
    """Hold processes and all their descendants still. Gives the ids of all."""
    import psutil

    held: list[psutil.Process] = []
    deadline = time.monotonic() + STOP_SECONDS

    def unheld(pid: int) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(pid)
            return [p for p in (root, *root.children(recursive=True)) if p not in held]
        return []

    def wait_until_still(process: psutil.Process) -> None:
        """A system call that has begun, such as a rename or a fork, is finished first."""
        busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        while process.status() in busy and time.monotonic() < deadline:
            time.sleep(0.0002)

    def for_each(processes: list[psutil.Process], act: Callable[[psutil.Process], None]) -> None:
        for process in processes:
            with contextlib.suppress(psutil.Error):
                act(process)

    try:
        while found := [process for pid in pids for process in unheld(pid)]:  # one may have forked
            held += found
            for_each(found, psutil.Process.suspend)
            for_each(found, wait_until_still)
        yield [process.pid for process in held]
    finally:
        for_each(held, psutil.Process.resume)
