"""Recall and the start of a turn, with ten years of notes and a million journal events.

The text is made of 30,000 words at the frequencies of real language (Zipf's law). Queries draw
their words the same way, so most hold a very common one.
"""

import asyncio
import json
import random
import statistics
import tempfile
import time
from datetime import date, timedelta
from itertools import accumulate

from assistant.features.memory.recall import Recall
from benchmarks.kit import heading, row
from tests.harness import MODEL, Model, Yabby

DAYS, NOTE_LINES, EVENTS = 3650, 15, 1_000_000
dice = random.Random(1)
WORDS = [
    "".join(dice.choices("abcdefghijklmnoprstuvw", k=dice.randint(3, 9))) for _ in range(30_000)
]
WEIGHTS = list(accumulate(1 / rank for rank in range(30, len(WORDS) + 30)))  # past the stop words


def text(words):
    return " ".join(dice.choices(WORDS, cum_weights=WEIGHTS, k=words))


def turn():
    """The events of a turn with one tool call."""
    call = {"type": "call", "id": "c", "name": "Read", "input": {}}
    yield {"type": "turn_started"}
    yield {"type": "message_received", "text": text(10), "author": "owner"}
    yield {"type": "model_replied", "reply": {"blocks": [call]}}
    yield {"type": "tool_started", "call": call, "decision": {"verdict": "allow", "reason": ""}}
    yield {"type": "tool_finished", "call": call, "result": {"text": "ok", "call_id": "c"}}
    yield {"type": "model_replied", "reply": {"blocks": [{"type": "text", "text": text(20)}]}}
    yield {"type": "turn_ended", "status": "done"}


async def age(yabby):
    for day in range(DAYS):
        lines = (f"- {text(14)}\n" for _ in range(NOTE_LINES))
        yabby.write(f"memory/{date.today() - timedelta(day + 1)}.md", "".join(lines))
    runtime, turns = yabby.runtime, EVENTS // 7 + 1
    main, start = runtime.sessions.open("main"), time.time() - (DAYS + 1) * 86400
    times = [start + n * DAYS * 86400 / turns for n in range(turns)]
    with runtime.db.atomic():
        runtime.db.connection.executemany(
            "insert into events (session, time, type, body) values (?, ?, ?, ?)",
            ((main.id, at, event["type"], json.dumps(event)) for at in times for event in turn()),
        )
        runtime.db.connection.executemany(
            "insert into usage values (?, 'main', null, ?, 'turn', 100, 10, 0, 0, 0.0001)",
            ((at, MODEL) for at in times for _ in range(7)),
        )
    await yabby.say("/new")  # as a compaction would have, long ago
    await yabby.say("Hello")
    await yabby.say("/new")


async def timed(work):
    began = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - began)


async def turn_start(yabby, model):
    """From a runtime that has just opened the home to the model's having the request."""
    await yabby.restart(daemon=False)
    began = time.monotonic()
    await yabby.say("Hello")
    return 1000 * (model.last.arrived - began)


async def main():
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        yabby, young = Yabby(f"{folder}/old", model), Yabby(f"{folder}/new", model)
        await yabby.start()
        await age(yabby)
        pairs = [[await turn_start(home, model) for home in (yabby, young)] for _ in range(15)]
        old, new = map(statistics.median, zip(*pairs, strict=True))
        await young.close()
        build = await timed(yabby.runtime.service(Recall).refresh())
        queries = [text(dice.randint(1, 6)) for _ in range(60)]
        recall = sorted([await timed(yabby.call("memory.search", query=q)) for q in queries])
        began = time.perf_counter()
        await yabby.run("Remember", text="The quince is ripe.", daily=True)
        assert "is ripe" in (await yabby.call("memory.search", query="quince"))["text"]
        fresh = 1000 * (time.perf_counter() - began)
        await yabby.close()
    heading()
    row("Recall, median", f"{statistics.median(recall):.0f} ms", "under 50 ms")
    row("Recall, 95th percentile", f"{recall[56]:.0f} ms", "under 50 ms")
    row("from Remember to being found", f"{fresh:.0f} ms", "under 1 s")
    row("a turn's start", f"{old:.1f} ms", f"as in a new home: {new:.1f} ms")
    row("building the whole index", f"{build / 1000:.1f} s", "")


if __name__ == "__main__":
    asyncio.run(main())
