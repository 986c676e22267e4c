"""What 200 skills and 100 MCP tools cost, beside a new home: python -m benchmarks.extending"""

import asyncio
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.kit import heading, row
from tests.features.mcp.servers import crowd
from tests.harness import Model, Yabby, calls

RUNS = 5
STEPS = 40


def daemon_ready(yabby: Yabby) -> float:
    start = time.perf_counter()
    yabby.start_daemon()
    took = time.perf_counter() - start
    yabby.end_processes()
    return took * 1000


def cold_turn(yabby: Yabby) -> float:
    start = time.perf_counter()
    yabby.cli("run", "hi")
    return (time.perf_counter() - start) * 1000


async def warm(yabby: Yabby) -> dict[str, float]:
    await yabby.say("hi", "first")
    size, turns = len(yabby.model.last.raw), []
    for run in range(RUNS * 4):
        start = time.perf_counter()
        await yabby.say("hi", f"turn-{run}")
        turns.append(time.perf_counter() - start)
    yabby.write("a.txt", "\n" * STEPS)
    yabby.model.will(*(calls("Read", file_path="a.txt", offset=n) for n in range(STEPS)))
    await yabby.say("read", "steps")
    arrivals = [request.arrived for request in yabby.model.requests[-STEPS:]]
    steps = [after - before for before, after in pairwise(arrivals)]
    await yabby.close()
    return {
        "first request, bytes": size,
        "warm turn, ms": statistics.median(turns) * 1000,
        "file-read step, ms": statistics.median(steps) * 1000,
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as root, Model() as model:
        homes = [Yabby(Path(root, name), model) for name in ("new", "crowded")]
        crowd(homes[1])
        for yabby in homes:
            yabby.cli("mcp", "list")
        figures = [asyncio.run(warm(yabby)) for yabby in homes]
        for name, measure in (("daemon ready, ms", daemon_ready), ("cold turn, ms", cold_turn)):
            runs = [[measure(yabby) for yabby in homes] for _ in range(RUNS)]  # taking turns
            for own, times in zip(figures, zip(*runs, strict=True), strict=True):
                own[name] = statistics.median(times)
    heading("measure", "new home", "200 skills, 100 MCP tools", "target")
    for name, plain in figures[0].items():
        target = "12,000" if "bytes" in name else "no slower"
        row(name, f"{plain:,.1f}", f"{figures[1][name]:,.1f}", target)


if __name__ == "__main__":
    main()
