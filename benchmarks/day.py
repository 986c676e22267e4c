"""What an ordinary day costs: Yabby's real requests to a scripted model, at Anthropic's prices.

A token is four bytes. Each request writes the cache at its two marks, after the system prompt and
at its end; an entry lasts from its last use for as long as its mark asked, five minutes or, at a
higher price, an hour. The longest live prefix is read.
"""

import argparse
import asyncio
import json
import time
from collections import Counter
from functools import partial

from assistant.core.messages import Usage
from assistant.providers import catalog
from benchmarks.kit import heading, row, scratch
from tests.harness import calls, says

LIFETIMES = {"5m": 300, "1h": 3600}  # seconds
SMALLEST = 1024  # tokens
SITTINGS = (8, 10, 12.5, 15, 18, 21)  # hours; five messages each
JOBS = {"briefing": 7.25, "news": 13.25, "review": 19.25}


def prose(words):
    return " ".join(f"word{n % 10}" for n in range(words))


class Cache:
    def __init__(self):
        self.entries = {}  # by prefix: its lifetime, and its last use

    def use(self, marks, now):
        """`marks` has each marked prefix, shortest first, with its lifetime.

        Returns the tokens read, and those written for an hour.
        """
        live = {p: life for p, (life, used) in self.entries.items() if now - used < life}
        whole = list(marks)[-1]
        read = len(max(filter(whole.startswith, live), key=len, default="")) // 4
        marks = {p: life for p, life in marks.items() if len(p) // 4 >= SMALLEST}
        self.entries |= {p: (live.get(p, life), now) for p, life in marks.items()}
        for_an_hour = [len(p) // 4 for p, life in marks.items() if life == LIFETIMES["1h"]]
        return read, max([read, *for_an_hour]) - read


class Bill:
    def __init__(self):
        self.cache, self.uncached = Cache(), 0.0
        self.calls, self.tokens = Counter(), Counter()
        self.cost, self.spent_on = Counter(), Counter()  # by part of the day; by kind of token
        self.sent = set()  # every prefix that was marked

    def add(self, kind, request, now):
        body, model = request.body, request.body["model"]
        start = json.dumps([model, request.tools, request.system])
        whole = start + json.dumps(body["messages"])[:-3]  # the last message may yet grow
        marks = {start: lifetime(body["system"][-1]), whole: lifetime(body)}
        read, long = self.cache.use(marks, now)
        size = len(whole) // 4
        reply = request.reply
        output = len(reply.text + "".join(map(str, reply.calls))) // 4
        plain = Usage(size, output)
        cached = Usage(0, output, read, size - read, long_cache_write=long)
        price = partial(catalog.price, catalog.describe(f"anthropic/{model}"))
        cost = price(cached if size >= SMALLEST else plain)
        self.cost[kind] += cost
        self.uncached += price(plain)
        self.calls[kind] += 1
        self.tokens.update(read=read, all=size)

        known = len(max(filter(whole.startswith, self.sent), key=len, default="")) // 4
        self.sent.update(marks)
        replies, reads = price(Usage(output=output)), price(Usage(cache_read=read))
        writes = cost - replies - reads
        again = writes * (known - read) / (size - read)
        self.spent_on["replies"] += replies
        self.spent_on["reading the cache"] += reads
        self.spent_on["writing new text"] += writes - again
        self.spent_on["writing again what had expired"] += again


def lifetime(marked):
    return LIFETIMES[marked["cache_control"].get("ttl", "5m")]


async def live(yabby, model, bill, apart):
    yabby.configure(background_model="anthropic/claude-haiku-5-5")
    yabby.write("MEMORY.md", "".join(f"- Fact {n}: {prose(10)}.\n" for n in range(40)))
    yabby.write("HEARTBEAT.md", "- Is anything in inbox.txt urgent?\n")
    yabby.write("inbox.txt", prose(500))
    yabby.home.create()
    for name in JOBS:
        (yabby.home.jobs / f"{name}.md").write_text(f"---\nwebhook: true\n---\n{prose(30)}")
    midnight = time.time() // 86400 * 86400
    plan = [(hour + n * apart / 60, "messages", n) for hour in SITTINGS for n in range(5)]
    plan += [(hour, "jobs", name) for name, hour in JOBS.items()]
    plan += [(n / 2 + 0.01, "heartbeat", "heartbeat") for n in range(48)]
    await yabby.start()
    for hour, kind, what in sorted([*plan, (23.9, "tidy", 0)], key=lambda step: step[0]):
        yabby.skew, seen = midnight + hour * 3600 - time.time(), len(model.requests)
        read = calls("Read", file_path="inbox.txt")
        if kind == "messages":
            saved = calls("Remember", text=f"At {hour}: {prose(10)}", daily=True)
            model.will(*{1: [read], 3: [saved]}.get(what, []), says(prose(100)))
            assert (await yabby.say(prose(25))).status == "done"
        elif kind == "tidy":
            model.will(says('{"add": ["A new fact."]}'))
            await yabby.call("memory.tidy")
        else:
            model.will(read, says("HEARTBEAT_OK" if kind == "heartbeat" else prose(150)))
            await yabby.call("jobs.run", name=what)
        assert not model.replies
        for request in model.requests[seen:]:
            bill.add(kind, request, hour * 3600)
    await yabby.close()


def main():
    parser = argparse.ArgumentParser(description="Price an ordinary day.")
    parser.add_argument("--apart", type=float, default=2, help="minutes between messages")
    apart = parser.parse_args().apart
    with scratch() as yabby:
        asyncio.run(live(yabby, yabby.model, bill := Bill(), apart))
    heading()
    for kind, cost in bill.cost.most_common():
        row(f"{kind} (calls: {bill.calls[kind]})", f"${cost:.3f}", "")
    for kind, cost in bill.spent_on.most_common():
        row(f"of all these, {kind}", f"${cost:.3f}", "")
    row("the whole day", f"${bill.cost.total():.3f}", "$0.20")
    row("the same with no cache", f"${bill.uncached:.2f}", "")
    row("prompt tokens read from the cache", f"{bill.tokens['read'] / bill.tokens['all']:.0%}", "")


if __name__ == "__main__":
    main()
