"""Every command, view and tool on a new home, a large one, and one a tenth of its size.

The large home has ten years of notes, a million events, 10,000 sessions, 1,000 jobs and a 100 MB
file. Commands are real processes that talk to a running daemon; a view is the requests that the
app makes for it; a tool is the gap between two model requests. Each figure is the second of two
tries, in milliseconds. Run: python -m benchmarks.scale [SHARE...]
"""

import asyncio
import os
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil

from assistant.daemon.client import Client
from benchmarks import memory
from tests.harness import Model, Yabby, calls

COMMANDS = [
    *("run --session main Hello", "run Hello", "status", "approvals", "inbox", "cost", "audit"),
    *("sessions list", "sessions search quince", "sessions show main", "sessions export main"),
    *("jobs list", "jobs history job0", "jobs next job0", "memory search quince", "memory review"),
    *("skills list", "mcp list", "workflow history", "undo --session main", "doctor"),
]
VIEWS = {
    "conversation": [
        ("app.history", {"session": "main", "limit": 100}),
        ("sessions.status", {"name": "main"}),
    ],
    "Today": [("inbox.list", {}), ("jobs.list", {}), ("cost.today", {}), ("daemon.status", {})],
    "Sessions": [("sessions.list", {"limit": 200})],
    "Memory": [("memory.files", {}), ("memory.changes", {}), ("memory.unreviewed", {})],
    "Workflows": [("workflows.list", {}), ("workflows.runs", {})],
    "Permissions": [("permissions.show", {}), ("permissions.audit", {})],
    "Connections": [("gateways.list", {}), ("mcp.list", {}), ("skills.list", {})],
    "Cost": [("cost.report", {})],
}
TOOLS = {
    "Read, the start": lambda n: calls("Read", file_path="big.txt", limit=5),
    "Read, past the end": lambda n: calls("Read", file_path="big.txt", offset=10**7),
    "Grep": lambda n: calls("Grep", pattern="qu[i]nce"),
    "Glob": lambda n: calls("Glob", pattern="**/*.csv"),
    "Edit": lambda n: calls(
        "Edit", file_path="big.txt", old_string=f"mark{n}", new_string=f"mark{n + 1}"
    ),
    "Write": lambda n: calls("Write", file_path="new.txt", content=str(n)),
    "Bash": lambda n: calls("Bash", command=f"echo {n}"),
    "Remember": lambda n: calls("Remember", text=f"Fact {n}.", daily=True),
    "Recall": lambda n: calls("Recall", query=memory.text(3)),
    "Schedule": lambda n: calls("Schedule", action="add", kind="reminder", at="9h", text=f"R{n}"),
}


async def fill(yabby, share):
    runtime = await yabby.start()
    if share:
        memory.DAYS, memory.EVENTS = int(3650 * share), int(1_000_000 * share)
        await memory.age(yabby)
    await yabby.say("Hello")
    with runtime.db.atomic():
        for number in range(int(10_000 * share)):
            runtime.sessions.open(f"old{number}")
    for number in range(int(1000 * share) or 1):
        job = f"---\ncron: {number % 60} 3 29 2 *\nkind: reminder\n---\nJob {number}\n"
        (yabby.home.jobs / f"job{number}.md").write_text(job)
    page = "".join(f"{memory.text(14)}\n" for _ in range(1000))
    yabby.write("big.txt", page * int(10**8 * share / len(page)) + "mark0\n")
    await yabby.close()


def second_try(work):
    work()
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def measure(yabby, model):
    began = time.perf_counter()
    daemon = yabby.start_daemon()
    figures = {"daemon ready": 1000 * (time.perf_counter() - began)}
    for words in COMMANDS:
        figures[f"`yabby {words}`"] = second_try(partial(yabby.cli, *words.split(), code=None))
    with Client(yabby.home) as client:
        for view, requests in VIEWS.items():
            figures[f"view: {view}"] = second_try(
                lambda requests=requests: [
                    client.request(name, params) for name, params in requests
                ]
            )
    for name, call in TOOLS.items():
        model.will(call(0), call(1))
        yabby.cli("run", "--session", "main", "Go")
        figures[f"tool: {name}"] = 1000 * (model.requests[-1].arrived - model.requests[-2].finished)
    model.will(*(calls("Read", file_path="new.txt", limit=n + 1) for n in range(1010)))
    yabby.cli("run", "--max-turns", "2000", "Go")
    steps = model.requests[-1011:]
    gaps = [1000 * (after.arrived - before.finished) for before, after in pairwise(steps)]
    figures["step 10 of a turn"], figures["step 1,000"] = (
        sorted(gaps[5:16])[5],
        sorted(gaps[995:1006])[5],
    )
    model.requests.clear()
    figures["the daemon afterwards, MiB"] = psutil.Process(daemon.pid).memory_info().rss / 2**20
    backup = yabby.user_home / "backup.tar.gz"
    figures["`yabby backup`"] = second_try(
        lambda: backup.unlink(True) or yabby.cli("backup", backup)
    )
    return figures


def main(shares):
    columns, path = [], os.environ["PATH"]
    for share in shares:
        with tempfile.TemporaryDirectory() as folder, Model() as model:
            os.environ.clear()
            os.environ.update(PATH=path, HOME=folder)
            yabby = Yabby(Path(folder), model)
            yabby.configure(budget={"daily_usd": 10_000}, compaction={"max_tokens": 900_000})
            try:
                asyncio.run(fill(yabby, share))
                columns.append(measure(yabby, model))
            finally:
                yabby.end_processes()
    print("| ms |", " | ".join(f"{share:.0%}" if share else "new" for share in shares), "|")
    print("| --- " * (len(shares) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:,.0f}" for column in columns), "|")


if __name__ == "__main__":
    main([float(share) for share in sys.argv[1:]] or [0, 0.1, 1])
