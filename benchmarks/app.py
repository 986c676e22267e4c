"""The terminal app on a pseudo-terminal of 110 by 50: opening, typing during a reply, and idling.

The reply is Markdown with lists and code, in pieces of four characters, 200 a second.
"""

import asyncio
import fcntl
import os
import select
import struct
import subprocess
import tempfile
import termios
import time
from dataclasses import replace
from statistics import median, quantiles

import psutil

from assistant.core import events as e
from assistant.core.messages import Reply, Text
from assistant.daemon.client import stop_daemon
from benchmarks.kit import heading, row
from tests.harness import COMMAND, Model, Yabby, sse

ANSWER = (
    "## A plan\n\nHere is **what I found**, with `code` and enough words to wrap the line twice "
    "over on any ordinary terminal that a person might use.\n\n"
    + "".join(f"- step {n}: do the *next* thing\n" for n in range(8))
    + "\n```python\n"
    + "total = sum(price * 2 for price in prices)  # twice\n" * 30
    + "```\n\n"
)


class App:
    def __init__(self, yabby, *words):
        self.pty, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 50, 110, 0, 0))
        env = {"HOME": str(yabby.user_home), "PATH": os.environ["PATH"], "TERM": "xterm-256color"}
        self.output, self.began = b"", time.monotonic()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        self.process = subprocess.Popen([*COMMAND, *words], env=env, **streams)
        os.close(inner)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self.pty)

    def shows(self, text):
        """When the text was first written."""
        while text.encode() not in self.output:
            assert select.select([self.pty], [], [], 20)[0], f"{text!r} never showed"
            self.output += os.read(self.pty, 65536)
        return time.monotonic()

    def drain(self, seconds):
        deadline = time.monotonic() + seconds
        while select.select([self.pty], [], [], max(0, deadline - time.monotonic()))[0]:
            self.output += os.read(self.pty, 65536)

    def echo(self, key):
        began, self.output = time.monotonic(), b""
        os.write(self.pty, key.encode())
        return self.shows(key) - began


async def fill(yabby, sizes):
    runtime = await yabby.start()
    for size in sizes:
        session = runtime.sessions.open(str(size))
        with runtime.db.atomic():
            for n in range(size // 2):
                words = f"Here is **answer** {n}, in a line or two.\n\n- one\n- two"
                session.record(
                    e.TurnStarted(),
                    e.MessageReceived(f"Question {n}?"),
                    e.ModelReplied(Reply([Text("Final" if n == size // 2 - 1 else words)])),
                    e.TurnEnded("done"),
                )
    await yabby.close()


def opening(yabby, session):
    with App(yabby, "--session", session) as app:
        app.shows("essage Yabby")  # the cursor splits off the first letter
        app.echo("ж")
        return time.monotonic() - app.began, app.shows("Final") - app.began


def stream(text):
    pieces = (text[start : start + 4] for start in range(0, len(text), 4))
    chunks = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    return replace(sse(*chunks, end), pace=1 / 200)


def typing_and_idling(yabby, model):
    model.will(stream(f"Begun\n\n{ANSWER * 3}Ended"))
    with App(yabby, "--session", "10") as app:
        app.shows("Final")
        app.echo("Tell")
        app.drain(0.3)
        os.write(app.pty, b"\r")
        app.shows("Begun")
        delays = []
        while b"Ended" not in app.output:
            delays.append(app.echo(chr(0x100 + len(delays))))
            app.drain(0.07)
        app.drain(2)
        before = used(app.process.pid)
        assert not select.select([app.pty], [], [], 10)[0], "it drew while idle"
        after = used(app.process.pid)
        return quantiles(delays, n=20)[-1], after[0] - before[0], after[1] - before[1]


def used(pid):
    """CPU seconds, and context switches in all threads (Linux counts each thread apart)."""
    process = psutil.Process(pid)
    parts = [psutil.Process(t.id) for t in process.threads()] if psutil.LINUX else [process]
    return sum(process.cpu_times()[:2]), sum(sum(part.num_ctx_switches()) for part in parts)


def main():
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        yabby = Yabby(folder, model)
        yabby.configure(model="local/any")
        asyncio.run(fill(yabby, (10, 10_000)))
        try:
            runs = {"10": [], "10000": []}
            for session in [*runs] * 3:
                stop_daemon(yabby.home, grace=0)
                runs[session].append(opening(yabby, session))
            echo, seconds, switches = typing_and_idling(yabby, model)
        finally:
            stop_daemon(yabby.home, grace=0)
    few, many = ([median(times) for times in zip(*own, strict=True)] for own in runs.values())
    rows = [
        ("takes input, no daemon running, 10 messages", f"{few[0]:.2f} s", "0.4× the best peer"),
        ("takes input, 10,000 messages", f"{many[0]:.2f} s", "as with 10"),
        ("shows the history, 10 messages", f"{few[1]:.2f} s", ""),
        ("shows the history, 10,000 messages", f"{many[1]:.2f} s", "as with 10"),
        ("key echo during a reply, 95th percentile", f"{echo * 1000:.0f} ms", "30 ms"),
        ("idle CPU over 10 s", f"{seconds:.2f} s", "none"),
        ("idle context switches over 10 s", str(switches), "none"),
    ]
    heading()
    for cells in rows:
        row(*cells)


if __name__ == "__main__":
    main()
