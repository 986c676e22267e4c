"""Commands, views, tools and chat messages on a new home, a large one, and one a tenth its size.

The large home has ten years of notes, a million events, 10,000 sessions, 1,000 jobs, 20,000 items
of 5 kB in the inbox, 100 documents and a 100 MB file. Commands are real processes that talk to a
running daemon. A view is the requests that the app makes for it, a tool is the gap between two
model requests, and a chat is a stand-in for Telegram. Most figures are the second of two tries.

In brackets is the CPU time of the daemon and the command together. The last column is the longest
that another client waited for the daemon meanwhile, on the last home.

    python -m benchmarks.scale [SHARE...] [--homes FOLDER] [--only PATTERN]
"""

import argparse
import asyncio
import os
import re
import shutil
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil

from assistant.daemon.client import Client
from assistant.store.inbox import Inbox
from benchmarks import app, memory
from benchmarks.kit import heading, isolate, row
from tests.documents import samples
from tests.gateways.chats.conftest import FAKES
from tests.gateways.chats.helpers import configure, until_connected
from tests.harness import Call, Model, Reply, Yabby, calls, says, until

COMMANDS = [
    *("run --session main Hello", "run Hello", "status", "approvals", "cost", "audit", "doctor"),
    *("inbox", "inbox --json", "tasks", "permissions", "config check", "undo --session main"),
    *("sessions list", "sessions search quince", "sessions show main", "sessions export main"),
    *("sessions export main --format jsonl", "sessions search айва", "sessions prune --dry-run"),
    *("jobs list", "jobs history job0", "jobs next job0", "jobs skip job0"),
    *("memory search quince", "memory review", "skills list", "mcp list", "workflow history"),
]
CHAT = ["Hello", "/status", "/cost", "/context", "/tasks", "/changes", "/undo", "/help"]
VIEWS = {
    "conversation": [
        ("app.enter", {"session": "main"}),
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
    "Move": lambda n: calls("Move", file_path=f"spare{n}.txt", to=f"moved{n}.txt"),
    "Delete": lambda n: calls("Delete", file_path=f"moved{n}.txt"),
    "Manual": lambda n: calls("Manual", query="quiet hours"),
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
    page = "".join(f"{memory.text(14)}\n" for _ in range(1000))
    with runtime.db.atomic():
        for number in range(int(10_000 * share)):
            runtime.sessions.open(f"old{number}")
        for number in range(int(20_000 * share)):
            runtime.service(Inbox).add(None, time.time(), "job:news", page[number:][:5000])
    for number in range(int(1000 * share) or 1):
        job = f"---\ncron: {number % 60} 3 29 2 *\nkind: reminder\n---\nJob {number}\n"
        (yabby.home.jobs / f"job{number}.md").write_text(job)
    for number in range(int(50 * share) or 1):
        letter = samples.pdf(lambda canvas: canvas.drawString(50, 700, memory.text(10)))
        yabby.write(f"scratch/papers/{number}.pdf", letter)
        yabby.write(f"scratch/papers/{number}.xlsx", samples.ledger(20 + number))
    yabby.write("big.txt", page * int(10**8 * share / len(page)) + "mark0\n")
    for number in range(2):
        yabby.write(f"spare{number}.txt", "Spare.")
    await yabby.close()


class Meter:
    """Takes the figures of one home: for each name, the time, the CPU time and the longest wait."""

    def __init__(self, yabby, only):
        self.yabby, self.model, self.only = yabby, yabby.model, only
        began = time.perf_counter()
        self.daemon = psutil.Process(yabby.start_daemon().pid)
        self.figures = {"daemon ready": [1000 * (time.perf_counter() - began)]}

    def wants(self, name):
        return re.search(self.only, name)

    def cpu(self):
        return sum(self.daemon.cpu_times()[:4]) + sum(os.times()[2:4])

    @contextmanager
    def timing(self, name):
        done, waits = threading.Event(), [0]

        def keep_asking():
            with Client(self.yabby.home) as client:
                while not done.wait(0.02):
                    asked = time.perf_counter()
                    client.request("app.name_of", {"id": 1})
                    waits.append(time.perf_counter() - asked)

        other = threading.Thread(target=keep_asking)
        other.start()
        cpu, began = self.cpu(), time.perf_counter()
        try:
            yield
            taken = time.perf_counter() - began
        finally:
            done.set()
            other.join()
        self.figures[name] = [1000 * each for each in (taken, self.cpu() - cpu, max(waits))]

    def time(self, name, work, tries=2):
        for _ in range(tries if self.wants(name) else 0):
            with self.timing(name):
                work()

    def command(self, words, tries=2, name=None):
        def run():
            with open(os.devnull, "w") as nowhere:
                process = self.yabby.spawn(*words.split(), stdout=nowhere)
                errors = process.communicate()[1]
                self.yabby.processes.remove(process)
            if process.returncode:
                print(f"yabby {words} ended with {process.returncode}: {errors.strip()[-200:]}")

        self.time(name or f"`yabby {words}`", run, tries)

    def tool(self, name, *replies):
        """The time is that of the last reply's calls. The CPU time is the whole turn's."""
        if self.wants(name):
            self.model.will(*replies)
            with self.timing(name):
                self.yabby.cli("run", "--session", "main", "Go")
            before, after = self.model.requests[-2:]
            self.figures[name][0] = 1000 * (after.arrived - before.finished)


def first_uses(meter):
    meter.yabby.cli("run", "--session", "main", "Hello")
    meter.tool("tool: the first Recall", calls("Recall", query="quince"))
    meter.command("memory search quince", 1, "then `yabby memory search`, until all is indexed")
    meter.tool(
        "tool: the first Grep of documents", calls("Grep", pattern="qu[i]nce", path="scratch")
    )


def views(meter):
    with Client(meter.yabby.home) as client:

        def load(requests):
            for name, params in requests:
                client.request(name, params)

        for view, requests in VIEWS.items():
            meter.time(f"view: {view}", partial(load, requests))

    def open_app():
        with app.App(meter.yabby) as window:
            window.shows("essage Yabby")  # the cursor splits off the first letter
            window.echo("ж")

    meter.time("the app takes input", open_app)


def long_turn(meter):
    if not meter.wants("step"):
        return
    model = meter.model
    model.will(*(calls("Read", file_path="SOUL.md", limit=n + 1) for n in range(1010)))
    with meter.timing("a turn of 1,000 steps"):
        meter.yabby.spawn("run", "--max-turns", "2000", "Go").communicate()
    steps = model.requests[-1011:]
    gaps = [1000 * (after.arrived - before.finished) for before, after in pairwise(steps)]
    meter.figures["step 10 of a turn"] = [sorted(gaps[5:16])[5]]
    meter.figures["step 1,000"] = [sorted(gaps[995:1006])[5]]
    model.requests.clear()


def cards(meter):
    yabby = meter.yabby
    for count in (5, 50):
        if not meter.wants(f"a card of {count} calls"):
            continue
        writes = [{"file_path": f".setting{count}-{n}", "content": "on"} for n in range(count)]
        meter.model.will(Reply(calls=[Call("Write", input) for input in writes]))
        with meter.timing(f"a card of {count} calls: asked"):
            yabby.cli("run", "Go", code=None)
        waiting = yabby.json("approvals")
        assert len(waiting) == count
        with meter.timing(f"a card of {count} calls: allowed and done"):
            yabby.cli("approve", waiting[0]["id"], "--all")


async def chat(meter):
    service = await FAKES["telegram"]().start()
    configure(meter.yabby, service)
    await until_connected(meter.yabby)
    for text in [*CHAT, *CHAT, "/jobs"]:  # last, since a long answer is many messages
        before = len(service.messages)
        with meter.timing(f"chat: {text}"):
            await service.say(text)
            await until(lambda before=before: len(service.messages) > before, 100)
        await asyncio.sleep(1.1)  # the service's rate limit
    meter.yabby.configure(gateways={})
    await service.stop()


def last_uses(meter):
    """What changes the home for good."""
    meter.command(f"backup {meter.yabby.user_home}/backup.tar.gz", 1, "`yabby backup`")
    meter.model.will(says("Noted."))
    meter.yabby.cli("run", "--session", "main", "The key is under the gnome, in box 4471.")
    meter.command("memory forget gnome --yes", 1)
    meter.command("sessions fork main copy", 1)
    meter.command("sessions delete copy", 1)


def measure(yabby, only):
    meter = Meter(yabby, only)
    first_uses(meter)
    for words in COMMANDS:
        meter.command(words, tries=1 if "export" in words else 2)
    views(meter)
    for name, call in TOOLS.items():
        meter.tool(f"tool: {name}", call(0), call(1))
    long_turn(meter)
    cards(meter)
    if meter.wants("chat:"):
        asyncio.run(chat(meter))
    last_uses(meter)
    meter.figures["the daemon afterwards, MiB"] = [meter.daemon.memory_info().rss / 2**20]
    if psutil.LINUX:
        status = Path(f"/proc/{meter.daemon.pid}/status").read_text()
        meter.figures["its peak, MiB"] = [int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024]
    return meter.figures


@contextmanager
def home_of_size(share, homes):
    """A home that is built once, and copied for each run."""
    folder, kept = homes / "in-use", homes / str(share)
    shutil.rmtree(folder, ignore_errors=True)
    if kept.exists():
        shutil.copytree(kept, folder, symlinks=True)
    isolate(folder)
    with Model() as model:
        yabby = Yabby(folder, model)
        yabby.configure(budget={"daily_usd": 10_000}, compaction={"max_tokens": 900_000})
        if not kept.exists():
            asyncio.run(fill(yabby, share))
            shutil.copytree(folder, kept, symlinks=True)
        try:
            yield yabby
        finally:
            yabby.end_processes()


def cell(figure, cpu=None, wait=None):
    return f"{figure:,.0f}" if cpu is None else f"{figure:,.0f} ({cpu:,.0f})"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("shares", nargs="*", type=float, default=[0, 0.1, 1])
    parser.add_argument("--homes", type=Path, help="keep the built homes here, for the next run")
    parser.add_argument("--only", default="", help="measure only the rows that match")
    args = parser.parse_args()
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for share in args.shares:
            with home_of_size(share, (args.homes or Path(folder)).resolve()) as yabby:
                columns.append(measure(yabby, args.only))
    sizes = (f"{share:.0%}" if share else "new" for share in args.shares)
    heading("ms (CPU)", *sizes, "others wait")
    for name, last in columns[-1].items():
        wait = f"{last[2]:,.0f}" if len(last) > 2 else ""
        row(name, *(cell(*column[name]) for column in columns), wait)


if __name__ == "__main__":
    main()
