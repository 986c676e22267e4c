"""Yabby's own share of a warm chat reply: from a message's arrival to the reply's, less the model.

A real daemon talks to stand-ins on loopback, whose time is counted against Yabby.
`python -m benchmarks.gateways soak|idle SERVICE...` runs the soak, or measures idling, instead.
"""

import asyncio
import statistics
import sys
import tempfile
import time

import psutil

from benchmarks.kit import heading, row
from tests.gateways.chats.conftest import FAKES, LINKED
from tests.gateways.chats.helpers import configure, until_connected
from tests.gateways.chats.soak import FAULTS, soak
from tests.harness import Model, Yabby, says, until

WARM_UP, RUNS = 3, 30
IDLE_SECONDS = 120
REPLIES = {
    "a short reply": "It is **ten** past four.",
    "1,500 characters of Markdown": "- **Item** with `code` and [a link](https://e.org/a).\n" * 28,
}


async def shares(yabby, service, reply):
    yabby.model.otherwise = lambda request: says(reply)
    taken = []
    for _ in range(WARM_UP + RUNS):
        before, start = len(service.messages), time.monotonic()
        await service.say("What time is it?")
        await until(lambda before=before: len(service.messages) > before)
        await asyncio.sleep(0.03)
        request = yabby.model.last
        taken.append(service.messages[before].time - start - (request.finished - request.arrived))
    return [seconds * 1000 for seconds in taken[WARM_UP:]]


async def latency(yabby, service):
    configure(yabby, service)
    await asyncio.to_thread(yabby.start_daemon)
    await until_connected(yabby)

    async def measure(name, reply):
        taken = await shares(yabby, service, reply)
        median, slow = statistics.median(taken), statistics.quantiles(taken, n=10)[-1]
        row(f"{service.name}: {name}, ms", f"{median:.1f} (90 %: {slow:.1f})", "25")

    for name, reply in REPLIES.items():
        await measure(name, reply)
    yabby.write("agents/coach.md", "---\ndescription: Trains\nmemory: true\n---\nYou are a coach.")
    configure(yabby, service, routes=[{"chat": service.owner, "agent": "coach"}])
    await measure("a short reply from a persona", REPLIES["a short reply"])


async def idle(yabby, service):
    configure(yabby, service)
    daemon = psutil.Process((await asyncio.to_thread(yabby.start_daemon)).pid)
    ready = time.monotonic()
    await until_connected(yabby)
    name, late = service.name, time.monotonic() - ready
    row(f"{name}: from ready until `yabby status` says connected, s", f"{late:.2f}", "")
    await asyncio.sleep(3)
    before = sum(daemon.cpu_times()[:2])
    row(f"{name}: CPU to start and connect, s", f"{before:.2f}", "")
    await asyncio.sleep(IDLE_SECONDS)
    share = (sum(daemon.cpu_times()[:2]) - before) / IDLE_SECONDS
    row(f"{name}: idle CPU, % of a core", f"{share * 100:.3f}", "0.05")
    row(f"{name}: idle, MiB", f"{daemon.memory_info().rss >> 20}", "")


async def trouble(yabby, service):
    for name, count in (await soak(yabby, service, kills=20)).items():
        row(f"{service.name}: {name}", count, 0 if name in FAULTS else "")


async def main(words):
    measure = {"soak": trouble, "idle": idle}[words[0]] if words else latency
    names = words[1:] or (["telegram"] if words else FAKES | LINKED)
    heading()
    for name in names:
        with tempfile.TemporaryDirectory() as home, Model() as model:
            yabby, service = Yabby(home, model), await (FAKES | LINKED)[name]().start()
            try:
                await measure(yabby, service)
            finally:
                yabby.end_processes()
                await service.stop()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
