"""APScheduler, holding each timed job. It is loaded only when there is one."""

from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger

from assistant.features.jobs.jobfile import Job


class JobTrigger(BaseTrigger):  # type: ignore[misc]
    """The job's own times: APScheduler's cron trigger reads weekdays unlike cron."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        moment = now.timestamp()
        every = self.job.keys.every
        if previous and every and not self.job.keys.at:
            moment -= (moment - previous.timestamp()) % every
        return _date(self.job.after(moment))


class Alarms:
    def __init__(self, ring: Callable[[], None]) -> None:
        async def run() -> None:
            ring()

        self._run = run
        defaults = {"misfire_grace_time": None, "coalesce": True, "max_instances": 100}
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)
        self._scheduler.start()

    def set(self, name: str, job: Job | None, due: float | None) -> None:
        if job and due:
            self._scheduler.add_job(
                self._run, JobTrigger(job), id=name, next_run_time=_date(due), replace_existing=True
            )
        elif self._scheduler.get_job(name):
            self._scheduler.remove_job(name)

    def check(self) -> None:
        """Set its timer by the wall clock again."""
        self._scheduler.wakeup()

    def close(self) -> None:
        self._scheduler.shutdown(wait=False)


def _date(moment: float | None) -> datetime | None:
    # A hair late, so that rounding never rings before the time has come.
    return datetime.fromtimestamp(moment + 2e-6, UTC) if moment else None
