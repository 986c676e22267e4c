"""A year of 200 jobs on a machine that is killed, sleeps and has its clock moved.

The expected times come from croniter, which shares no code with the cron library in use.
"""

import asyncio
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter

from assistant.features.jobs import history
from assistant.features.jobs.alarms import JobTrigger
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.runner import JobRunner
from assistant.features.jobs.scheduler import Scheduler
from assistant.runtime.runtime import Runtime

pytestmark = pytest.mark.slow

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]
START = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
END = START + 365 * 86400


def random_cron(dice):
    minute, hour = dice.choice([0, 15, 30, 59]), dice.choice([0, 1, 2, 2, 2, 3, 9, 23])
    day, weekday = dice.randint(1, 31), dice.randint(0, 7)
    return dice.choice(
        [
            f"{minute} {hour} * * *",
            f"{minute} {hour} * * {weekday}",
            f"{minute} {hour} * * 0",  # clocks change on Sundays
            f"{minute} {hour} {day} * *",
            f"{minute} {hour} {day} * {weekday}",
            f"{minute} {hour} * {dice.choice([3, 4, 10, 11])} *",
            f"{minute} {hour} 1,15 */3 *",
            f"{minute} {hour} * 2 1-5",
            f"*/30 1-3 * {dice.choice([3, 4, 10, 11])} 0",
        ]
    )


def expected_times(cron, zone):
    """Matching wall times. As in cron, a fixed time runs once even if it is skipped or repeated."""
    found = set()
    for wall in croniter(cron, datetime(2026, 12, 30), ret_type=datetime):
        if wall > datetime(2028, 1, 3):
            break
        if cron.startswith("*"):
            found.update(instants(wall, zone))
            continue
        while not instants(wall, zone):
            wall += timedelta(minutes=1)
        found.add(instants(wall, zone)[0])
    return sorted(moment for moment in found if START < moment <= END)


def instants(wall, zone):
    both = {wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)}
    return sorted(t for t in both if datetime.fromtimestamp(t, zone).replace(tzinfo=None) == wall)


def rings(job):
    """When APScheduler would ring. It keeps to the real clock, so the test ticks in its place."""
    found, now = [], datetime.fromtimestamp(START, UTC)
    while (now := JobTrigger(job).get_next_fire_time(None, now)).timestamp() <= END + 1e-3:
        found.append(round(now.timestamp()))
    return found


class Machine:
    def __init__(self, yabby):
        self.yabby, self.now = yabby, START

    async def boot(self):
        await self.yabby.close()
        self.yabby.runtime = Runtime(self.yabby.home, now=lambda: self.now)
        await self.yabby.runtime.start()

    async def tick(self):
        runtime = self.yabby.runtime
        runtime.service(Scheduler).tick()
        await asyncio.sleep(0)
        while workers := list(runtime.service(JobRunner).workers.values()):
            await asyncio.wait(workers)
        await asyncio.sleep(0)

    async def die(self, after):
        """Tick, but let no statement reach the database after that many."""
        db, left = self.yabby.runtime.db, iter(range(after))

        def run(sql, *values):
            if next(left, None) is None:
                raise asyncio.CancelledError
            return db.connection.execute(sql, values)

        db.run = run
        await asyncio.wait([asyncio.create_task(self.tick())])


@pytest.mark.timeout(900)
async def test_every_due_time_of_a_year_is_run_once_or_reported_missed(
    yabby, jobs, model, monkeypatch
):
    monkeypatch.setattr(history, "KEPT_RUNS", 10**6)
    dice, expected, limits = random.Random(2027), {}, {}
    for number in range(200):
        name, cron, zone = f"j{number:03}", random_cron(dice), ZONES[number % 5]
        missed, limits[name] = dice.choice([("run", 1e9), ("skip", 10), ("30m", 1800)])
        kind = {0: "prompt", 1: "command"}.get(number % 51, "reminder")
        cron = cron if kind == "reminder" else f"30 2 * * {dice.choice([0, 7])}"
        text = f"echo {name} | tee -a effects"
        jobs.write(name, text, cron=cron, timezone=zone, kind=kind, missed=missed)
        expected[name] = expected_times(cron, ZoneInfo(zone))
    machine, mishaps, on_time = Machine(yabby), Counter(), set()
    await machine.boot()
    await machine.tick()
    for name, job in yabby.runtime.service(Jobs).all.items():
        assert rings(job) == expected[name], name
    furthest = START
    for moment in sorted({moment for due in expected.values() for moment in due}):
        if moment <= furthest:
            continue
        machine.now = moment + dice.random() / 2
        mishap = dice.choices([None, "kill", "sleep", "back"], [97, 1, 1, 1])[0]
        mishaps[mishap] += 1
        if mishap == "kill":
            await machine.die(after=dice.randint(0, 40))
        if mishap in ("kill", "sleep"):
            machine.now = min(machine.now + dice.choice([2, 600, 7200, 3 * 86400]), END)
        if mishap == "kill":
            await machine.boot()
        await machine.tick()
        furthest = machine.now
        if mishap == "back":
            machine.now -= dice.choice([5, 3600, 20 * 3600])
            await machine.tick()
        if mishap in (None, "back"):
            on_time.add(moment)

    runs = defaultdict(list)
    for run in yabby.runtime.db.rows("select * from job_runs order by due"):
        runs[run["job"]].append(run)
    inbox = yabby.runtime.db.rows("select source, text from inbox")
    delivered, reported = Counter(item["source"] for item in inbox), Counter()
    for item in inbox:
        for line in item["text"].splitlines()[1:] if item["source"] == "scheduler" else ():
            _, name, _, count, *_ = line.split()
            reported[name] += int(count)
    for name, due in expected.items():
        assert [run["due"] for run in runs[name]] == due, name
        ran = [run for run in runs[name] if run["status"] == "ok"]
        missed = [run for run in runs[name] if run["status"] == "missed"]
        assert len(ran) + len(missed) == len(due)
        assert (delivered[f"job:{name}"], reported[name]) == (len(ran), len(missed)), name
        assert all(0 <= run["started"] - run["due"] <= limits[name] for run in ran)
        assert all(run["late"] for run in ran if run["started"] - run["due"] > 10)
        assert not on_time & {run["due"] for run in missed}
    effects = Counter((yabby.workspace / "effects").read_text().split())
    assert effects == {name: delivered[f"job:{name}"] for name in ("j001", "j052", "j103", "j154")}
    assert len(model.requests) == sum(delivered[f"job:j{n:03}"] for n in range(0, 200, 51)) > 150
    assert min(mishaps.values()) > 20
    assert reported.total() > 100
    print(f"{sum(map(len, expected.values()))} due, {reported.total()} missed, {dict(mishaps)}")
