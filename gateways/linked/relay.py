"""Runs a service's program, and keeps what it receives until Yabby has stored it.

signal-cli and whatsmeow acknowledge a message before they hand it over, so one that was in a pipe
when Yabby was killed would be lost. This process outlives Yabby for as long as the program does,
and writes each message to a file in the spool. All other lines of JSON-RPC pass straight through.

A program that is stopped may drop the message in hand. So when Yabby is killed, the relay keeps it
running for a while, and the next relay hands over the new Yabby's pipes instead of starting
another. An empty line from Yabby is the order to stop.

Run as `python relay.py SPOOL PROGRAM...`. It uses the standard library alone, to stay small.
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
from itertools import count
from pathlib import Path
from threading import Lock, Thread

LAST_WORDS = 10  # seconds that the program has to end, once Yabby is gone
WAIT_FOR_RESTART = 30  # seconds
SOCKET = "relay.sock"  # in the working folder
LULL = 0.5  # seconds; two messages within this time are taken for a backlog
MAX_WAIT_FOR_LULL = 3  # seconds
_writing = Lock()
_last_two = deque([-LULL, -LULL], maxlen=2)  # when the newest messages came


def _pass_on(line: bytes) -> None:
    with _writing, suppress(BrokenPipeError):
        while line:  # unbuffered, so that nothing meant for one Yabby is left for the next
            line = line[os.write(1, line) :]


def _notify(method: str, text: str = "") -> None:
    _pass_on(json.dumps({"method": method, "params": {"text": text}}).encode() + b"\n")


def _pass_requests(program: "subprocess.Popen[bytes]", listener: socket.socket) -> None:
    assert program.stdin
    with suppress(BrokenPipeError), program.stdin:
        while (line := sys.stdin.buffer.readline()) != b"\n":
            if line.endswith(b"\n"):
                program.stdin.write(line)
                program.stdin.flush()
            elif not _take_over_pipes(listener):
                break
        listener.close()
        _wait_for_lull()
    time.sleep(LAST_WORDS)
    program.kill()


def _take_over_pipes(listener: socket.socket) -> bool:
    """Yabby was killed. Returns whether another has started in time."""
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
    listener.settimeout(WAIT_FOR_RESTART)
    return listener


def _wait_for_lull() -> None:
    """When its input ends, signal-cli drops the message in hand. In a backlog it always has one."""
    deadline = time.monotonic() + MAX_WAIT_FOR_LULL
    while time.monotonic() < min(_last_two[0] + LULL, deadline):
        time.sleep(0.05)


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


def main(spool: Path, command: list[str]) -> int:
    os.umask(0o077)
    spool.mkdir(exist_ok=True)
    if _hand_over_pipes():
        return 0
    fcntl.flock(os.open(spool, os.O_RDONLY), fcntl.LOCK_EX)  # an earlier relay may be ending
    numbers = count(max((int(file.stem) for file in spool.glob("*.json")), default=0) + 1)
    pipe = subprocess.PIPE
    program = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
    Thread(target=_pass_requests, args=[program, _listen()], daemon=True).start()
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
    return program.wait()


if __name__ == "__main__":
    os._exit(main(Path(sys.argv[1]), sys.argv[2:]))  # a thread may still be reading
