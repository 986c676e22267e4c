"""A Yabby in a temporary home, with a scripted model on loopback.

Drive it in this process (`await yabby.say(...)`, which is quick), or through the real command
(`yabby.cli(...)`, `yabby.start_daemon()`). One home has one runtime: do not mix the two at once.
"""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest
import yaml

from assistant.core.errors import Waiting
from assistant.core.messages import encode
from assistant.daemon.client import stop_daemon
from assistant.daemon.protocol import dial
from assistant.home import Home
from assistant.runtime import dispatch
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from tests.standin import Call, Reply, StandIn

COMMAND = [sys.executable, "-m", "assistant"]
MODEL = "anthropic/claude-sonnet-5-6"
KEY = "sk-test-not-a-real-key"


def calls(name, /, **arguments):
    return Reply(calls=[Call(name, arguments)])


def says(text, **options):
    return Reply(text, **options)


def sse(*events):
    """A reply of raw stream events: Anthropic's if they have a `type`, else OpenAI's chunks."""
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    return Reply(
        events=[f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, events, strict=True)]
    )


def wait_for(condition, timeout=30, interval=0.01):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(interval)
    return value


async def until(condition, timeout=30):
    async with asyncio.timeout(timeout):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


_ports = itertools.count(os.getpid() * 997)


def free_port():
    """Below the ports that the system hands out, so that nothing takes it before it is bound."""
    while True:
        port = 12_000 + next(_ports) % 20_000
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def require(present, what):
    """Skip, saying what is missing; in CI, fail instead."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


class Model(StandIn):
    """Gives the queued replies in order, then `otherwise(request)`. A reply may be a function."""

    def __init__(self):
        super().__init__(self._next)
        self.replies = deque()
        self.otherwise = lambda request: Reply("Done.")

    def will(self, *replies):
        self.replies.extend(replies)

    def _next(self, request):
        reply = self.replies.popleft() if self.replies else self.otherwise
        return reply(request) if callable(reply) else reply

    @property
    def last(self):
        return self.requests[-1]

    @property
    def results(self):
        """The tool results in the newest request, in order."""
        return list(self.last.tool_results.values())


class Yabby:
    def __init__(self, user_home, model):
        self.user_home, self.model = Path(user_home), model
        self.home = Home(self.user_home / ".yabby")
        self.workspace = self.home.root / "workspace"
        self.workspace.mkdir(parents=True, exist_ok=True)
        self.runtime = None
        self.processes = []
        self.skew = 0.0  # seconds added to the clock of a runtime in this process
        self.frozen = None  # where that clock stands, once set
        providers = {
            "anthropic": {"api_key": KEY, "base_url": model.url},
            # `model="local/any"` speaks OpenAI's protocol.
            "local": {"base_url": f"{model.url}/v1"},
        }
        self.config = {}
        self.configure(model=MODEL, providers=providers, timezone="UTC")

    def configure(self, **keys):
        """Set top-level keys of config.yaml."""
        self.config |= keys
        self.home.config.write_text(yaml.safe_dump(self.config))

    def write(self, path, content):
        """A file, relative to the workspace."""
        file = self.workspace / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    # In this process

    def now(self):
        return (self.frozen or time.time()) + self.skew

    def set_clock(self, iso):
        """Stop the clock at that time, so that a slow machine changes nothing."""
        self.frozen, self.skew = datetime.fromisoformat(iso).timestamp(), 0.0

    async def start(self, daemon=False):
        """With `daemon`, features serve too: jobs, gateways."""
        self.home.create()
        self.runtime = Runtime(self.home, is_daemon=daemon, now=self.now)
        await self.runtime.start()
        return self.runtime

    async def close(self):
        if self.runtime:
            await self.runtime.close()
        self.runtime = None

    async def restart(self, daemon=True):
        await self.close()
        return await self.start(daemon)

    async def add_tool(self, tool):
        """Offer one more tool in every session."""
        plugin = Plugin()
        plugin.tools = lambda session: [tool]
        (self.runtime or await self.start()).plugins.add(plugin)

    async def call(self, method, /, **params):
        """What a client would get from a method."""
        return json.loads(
            encode(await dispatch.call(self.runtime or await self.start(), method, params))
        )

    async def send(self, text, session="main", **params):
        return await self.call("turn.send", session=session, text=text, **params)

    async def say(self, text, session="main", **params):
        """The TurnEnded; None if the turn waits for the owner; the reply, for a slash command."""
        sent = await self.send(text, session, **params)
        if sent["item"] is None:
            return sent["reply"]
        try:
            return await self.runtime.sessions.get(session).outcome(sent["item"])
        except Waiting:
            return None

    async def run(self, name, /, **arguments):
        """Have the model make one call. Gives the result's text, or None if the call waits."""
        self.model.will(calls(name, **arguments))
        return self.model.results[-1] if await self.say(f"Use {name}.") else None

    @property
    def approvals(self):
        return self.runtime.approvals.waiting()

    async def answer(self, allow=True, **fields):
        """Answer the oldest question, and wait until its turn ends or waits again."""
        id = self.approvals[0]["id"]
        answered = await self.call("approvals.answer", id=id, allow=allow, **fields)
        if answered["session"]:
            await self.runtime.sessions.get(answered["session"]).settled()

    def events(self, kind, session="main"):
        events = self.runtime.journal.events(self.runtime.sessions.get(session).id)
        return [event for _, event in events if isinstance(event, kind)]

    # Through the command

    def spawn(self, *words, command=COMMAND, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        env = os.environ | {"YABBY_HOME": str(self.home.root)}
        process = subprocess.Popen(
            [*command, *map(str, words)], text=True, env=env, **pipes | options
        )
        self.processes.append(process)
        return process

    def cli(self, *words, code=0, input=None):
        process = self.spawn(*words, **({"stdin": subprocess.PIPE} if input else {}))
        out, err = process.communicate(input, timeout=100)
        assert code in (None, process.returncode), out + err
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def json(self, *words):
        return json.loads(self.cli(*words, "--json").stdout)

    def start_daemon(self):
        process = self.spawn("daemon")

        def ready():
            assert process.poll() is None, process.communicate()[1]
            return dial(self.home.daemon_socket)

        wait_for(ready).close()
        return process

    def end_processes(self):
        for process in self.processes:
            process.kill()
            process.communicate()
        stop_daemon(self.home, grace=0)  # one that the app started
