"""A long PDF and a large workbook through `Read`, at their size and at ten times it."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.kit import heading, isolate, row
from tests.documents import samples
from tests.harness import Model, Yabby, until

LINE = (
    "The tenant shall pay the rent on the third working day of each month, without any deduction."
)


def page(canvas):
    canvas.setFontSize(10)
    for number in range(50):
        canvas.drawString(50, 790 - 14 * number, f"{number + 1}. {LINE}")


async def timed(work):
    began = time.perf_counter()
    result = await work
    assert "There is more" in result, result[:500]
    return f"{time.perf_counter() - began:.2f} s"


async def peak_of_workers(peak):
    while True:
        for worker in psutil.Process().children():
            try:
                peak[0] = max(peak[0], worker.memory_info().rss)
            except psutil.Error:
                continue
        await asyncio.sleep(0.02)


async def measure(yabby, title, name, data, late_line):
    yabby.write(name, data)
    peak = [0]
    watching = asyncio.create_task(peak_of_workers(peak))
    before = sum(os.times()[2:4])
    first = await timed(yabby.run("Read", file_path=name))
    await until(lambda: not any(yabby.home.root.glob("documents/*.draft")), 200)
    watching.cancel()
    late = await timed(yabby.run("Read", file_path=name, offset=late_line))
    await until(lambda: not psutil.Process().children())  # a worker's time counts once it has ended
    parsing = sum(os.times()[2:4]) - before
    return title, first, late, f"{parsing:.2f} s", f"{peak[0] >> 20} MB"


async def main():
    rows = []
    with tempfile.TemporaryDirectory() as home, Model() as model:
        isolate(home)
        yabby = Yabby(Path(home), model)
        await yabby.run("Glob", pattern="*")  # so that the runtime has started
        for pages in (200, 2000):
            data = samples.pdf(*[page] * pages)
            title = f"a PDF of {pages:,} pages"
            rows.append(await measure(yabby, title, f"{pages}.pdf", data, pages * 45))
        for count in (100_000, 1_000_000):
            data = samples.ledger(count)
            title = f"a workbook of {count:,} rows"
            rows.append(await measure(yabby, title, f"{count}.xlsx", data, count - 5000))
        await yabby.close()
    heading("file", "first result", "one near the end", "CPU to parse it all", "parser's memory")
    for cells in rows:
        row(*cells)


if __name__ == "__main__":
    asyncio.run(main())
