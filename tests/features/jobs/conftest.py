import asyncio

import pytest

from assistant.features.jobs import file_trigger, jobfile
from assistant.features.jobs.runner import JobRunner
from assistant.features.jobs.scheduler import Scheduler
from assistant.features.jobs.triggers import Triggers
from assistant.store.outbox import Outbox
from tests.harness import until
from tests.standin import Call, Reply


class Jobs:
    """The jobs of a Yabby in this process, on a clock that only the test moves."""

    def __init__(self, yabby):
        self.yabby = yabby
        self.outbox = []  # as handed over: the sender empties the rows that it has settled
        yabby.home.create()
        yabby.set_clock("2027-03-01T00:00Z")

    def write(self, name, text="Do it.", **keys):
        path = self.yabby.home.jobs / f"{name}.md"
        path.write_text(jobfile.render(keys, text))
        return path

    async def start(self, iso=None):
        """Start the daemon, or start it again, at that time."""
        await self.yabby.close()
        if iso:
            self.yabby.set_clock(iso)
        await self.yabby.start(daemon=True)
        await self.settle()

    async def jump(self, iso):
        self.yabby.set_clock(iso)
        await self.settle()

    async def settle(self):
        runtime = self.yabby.runtime
        await self.yabby.call("jobs.list")
        runtime.service(Scheduler).tick()
        await asyncio.sleep(0)
        while workers := list(runtime.service(JobRunner).workers.values()):
            await asyncio.wait(workers)
        await asyncio.sleep(0)

    async def watching(self, folder, count=1, replacing=frozenset()):
        """Wait until the daemon has that many new watches on a folder, and give them."""

        def watches():
            users = self.yabby.runtime.service(Triggers).folders._users.values()
            return {watch for group in users for watch in group if watch.folder == folder}

        await until(lambda: len(watches() - replacing) >= count)
        return watches()

    async def schedule(self, action="add", **keys):
        """Have the model call Schedule. Gives the result's text, or None if the call waits."""
        self.yabby.model.will(Reply(calls=[Call("Schedule", {"action": action, **keys})]))
        return self.yabby.model.results[-1] if await self.yabby.say("Please.") else None

    async def run(self, name, **params):
        return await self.yabby.call("jobs.run", name=name, **params)

    async def history(self, name):
        return await self.yabby.call("jobs.history", name=name)

    async def statuses(self, name):
        return [run["status"] for run in await self.history(name)]

    async def listing(self):
        return {job["name"]: job for job in await self.yabby.call("jobs.list")}

    @property
    def inbox(self):
        return [row["text"] for row in self.yabby.runtime.db.rows("select * from inbox")]


@pytest.fixture
def jobs(yabby, monkeypatch):
    monkeypatch.setattr("assistant.runtime.outage.PAUSES", (0,))
    monkeypatch.setattr("assistant.runtime.retry.PAUSES", (0, 0, 0))
    monkeypatch.setattr(file_trigger, "SETTLE_SECONDS", 0.2)
    monkeypatch.setattr(file_trigger, "RETRY_SECONDS", 0.1)
    jobs, add = Jobs(yabby), Outbox.add

    def noted(outbox, address, body, **options):
        jobs.outbox.append({"address": address, **body, **options})
        add(outbox, address, body, **options)

    monkeypatch.setattr(Outbox, "add", noted)
    return jobs
