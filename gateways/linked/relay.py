"""Runs a service's program, and keeps what it receives until Yabby has stored it.

signal-cli and whatsmeow acknowledge a message before they hand it over, so one that was in a pipe
when Yabby was killed would be lost. This process outlives Yabby for as long as the program does,
and writes each message to a file in the spool. All other lines of JSON-RPC pass straight through.

signal-cli drops the message in hand when it is stopped. So the relay stops a program only while it
has none, even if Yabby has long gone by then. An empty line from Yabby is the order to stop; after
a kill the relay first waits a while. Until the program is stopped, the next relay hands over the
new Yabby's pipes instead of starting another.

Run as `python relay.py SPOOL CACHE PROGRAM...`. CACHE is empty, or a pattern for the folders where
the program keeps the message in hand. It uses the standard library alone, to stay small.
"""

import fcntl
import json
import os
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from glob import glob
from itertools import count
from pathlib import Path
from threading import Lock, Thread

LAST_WORDS = 10  # seconds that the program has to end, once Yabby is gone
WAIT_FOR_RESTART = 30  # seconds
SOCKET = "relay.sock"  # in the working folder
LULL = 0.5  # seconds; two messages within this time are taken for a backlog
LONGEST_FETCH = 600  # seconds; a message that is cached for longer has been put aside
DROPPED = b'{"params": {"dropped": true}}'  # stands in the spool for a message that never came
_writing = Lock()
_last_two = deque([-LULL, -LULL], maxlen=2)  # when the newest messages came


def _pass_on(line: bytes) -> None:
    with _writing, suppress(BrokenPipeError):
        while line:  # unbuffered, so that nothing meant for one Yabby is left for the next
            line = line[os.write(1, line) :]


def _notify(method: str, text: str = "") -> None:
    _pass_on(json.dumps({"method": method, "params": {"text": text}}).encode() + b"\n")


class Cache:
    """Where the program keeps a message, from before it acknowledges it until it has printed it."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._at_stop: tuple[float, dict[Path, float]] | None = None

    def _times(self) -> dict[Path, float]:
        """When each file and folder in it was last changed."""
        times = {}
        for path in map(Path, glob(f"{self.pattern}/**", recursive=True) if self.pattern else ()):
            with suppress(FileNotFoundError):
                times[path] = path.stat().st_mtime
        return times

    def is_idle(self) -> bool:
        """In a backlog it is empty between two messages, which does not count."""
        newest, times = _last_two[1], self._times()
        fresh = [path for path, at in times.items() if abs(time.time() - at) < LONGEST_FETCH]
        if time.monotonic() < _last_two[0] + LULL or not all(map(Path.is_dir, fresh)):
            return False
        self._at_stop = newest, times
        return True

    def has_dropped_one(self) -> bool:
        """Whether a message went through it unprinted, in the instant that stopping took."""
        if not self._at_stop:
            return False
        newest, times = self._at_stop
        return newest == _last_two[1] and times != self._times()


def _pass_requests(
    program: "subprocess.Popen[bytes]", listener: socket.socket, cache: Cache
) -> None:
    assert program.stdin
    with suppress(BrokenPipeError), program.stdin, listener:
        while True:
            line = sys.stdin.buffer.readline()
            if line != b"\n" and line.endswith(b"\n"):
                program.stdin.write(line)
                program.stdin.flush()
            elif not _wait_for_successor(listener, cache, was_killed=line != b"\n"):
                break
    time.sleep(LAST_WORDS)
    program.kill()


def _wait_for_successor(listener: socket.socket, cache: Cache, was_killed: bool) -> bool:
    """Yabby is gone. Returns whether another has started before the program could be stopped."""
    if was_killed and _take_over_pipes(listener, WAIT_FOR_RESTART):
        return True
    while not cache.is_idle():
        if _take_over_pipes(listener, 0.05):
            return True
    return False


def _take_over_pipes(listener: socket.socket, seconds: float) -> bool:
    """Returns whether another Yabby has started in that time."""
    listener.settimeout(seconds)
    try:
        successor, _ = listener.accept()
        _, pipes, _, _ = socket.recv_fds(successor, 1, 2)
        successor.sendall(b"y")
    except OSError:
        return False
    with _writing:
        for standard, pipe in enumerate(pipes):
            os.dup2(pipe, standard)
            os.close(pipe)
    successor.detach()  # it stays open until this process ends, which the successor waits for
    return True


def _hand_over_pipes() -> bool:
    """Returns whether an earlier relay took them, and then only once that has ended."""
    with socket.socket(socket.AF_UNIX) as earlier, suppress(OSError):
        earlier.connect(SOCKET)
        socket.send_fds(earlier, [b"?"], [0, 1])
        if earlier.recv(1):
            earlier.recv(1)
            return True
    return False


def _listen() -> socket.socket:
    Path(SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(SOCKET)
    listener.listen()
    return listener


def _pass_log(program: "subprocess.Popen[bytes]") -> None:
    for line in program.stderr or ():
        _notify("log", line.decode(errors="replace"))


def _keep(line: bytes, file: Path) -> None:
    unfinished = file.with_suffix(".part")
    while True:
        try:
            unfinished.write_bytes(line)
            unfinished.rename(file)
            return
        except FileNotFoundError:  # the device was replaced
            return
        except OSError:  # the disk is full, and the program waits with us
            time.sleep(1)


def main(spool: Path, cache: Cache, command: list[str]) -> int:
    os.umask(0o077)
    spool.mkdir(exist_ok=True)
    if _hand_over_pipes():
        return 0
    fcntl.flock(os.open(spool, os.O_RDONLY), fcntl.LOCK_EX)  # an earlier relay may be ending
    numbers = count(max((int(file.stem) for file in spool.glob("*.json")), default=0) + 1)
    pipe = subprocess.PIPE
    program = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
    Thread(target=_pass_requests, args=[program, _listen(), cache], daemon=True).start()
    (logging := Thread(target=_pass_log, args=[program], daemon=True)).start()
    for line in program.stdout or ():
        try:
            method = json.loads(line).get("method")
        except (ValueError, AttributeError):
            _notify("log", line.decode(errors="replace"))
            continue
        if method == "receive":
            _keep(line, spool / f"{next(numbers):012}.json")
            _last_two.append(time.monotonic())
            _notify("spooled")
        else:
            _pass_on(line)
    logging.join(1)
    code = program.wait()
    if cache.has_dropped_one():
        _keep(DROPPED, spool / f"{next(numbers):012}.json")
    return code


if __name__ == "__main__":
    # Not `sys.exit`, since a thread may still be reading.
    os._exit(main(Path(sys.argv[1]), Cache(sys.argv[2]), sys.argv[3:]))
