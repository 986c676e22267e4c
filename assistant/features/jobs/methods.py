"""Jobs and their runs. The topic `jobs` changes when either does."""

import re

from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.features.jobs import times
from assistant.features.jobs.history import History
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.overview import Overview
from assistant.features.jobs.runner import Runner
from assistant.runtime.runtime import Runtime

MAX_TIMES = 10_000


def list_(runtime: Runtime) -> list[Json]:
    """By name: `name`, `kind`, `schedule` (in words), `timezone`, `paused`, `next` (an ISO time in
    the job's zone), `last` (the newest run's status), `deliver`, `text` and `fault`.

    A file that cannot be read has only `name` and `fault`; the rest are null.
    """
    return runtime.service(Overview).listing()


def warning(runtime: Runtime) -> str | None:
    """Why jobs would not run when they are due."""
    return runtime.service(Overview).warning()


def add(runtime: Runtime, name: str | None, text: str, keys: Json) -> Json:
    """A new job, from keys as in its file. Gives its `name` and a `confirmation`."""
    job, source = runtime.service(Jobs).draft(name, text, keys)
    return save(runtime, job.name, source)


def source(runtime: Runtime, name: str) -> str:
    """The job's file, even if it is faulty."""
    return runtime.service(Jobs).source(name)


def save(runtime: Runtime, name: str, source: str) -> Json:
    """Write a job's file, if it is valid. Gives its `name` and a `confirmation`."""
    return _confirmed(runtime, runtime.service(Jobs).save(name, source))


def pause(runtime: Runtime, name: str) -> Json:
    return _confirmed(runtime, runtime.service(Jobs).pause(name, True))


def resume(runtime: Runtime, name: str) -> Json:
    """It goes on from now: times that passed while it was paused are not made up for."""
    return _confirmed(runtime, runtime.service(Jobs).pause(name, False))


def remove(runtime: Runtime, name: str) -> None:
    runtime.service(Jobs).remove(name)
    runtime.service(Runner).wake(name)  # which withdraws its questions


async def run(runtime: Runtime, name: str, input: str = "") -> Json:
    """Run it now, paused or not. Gives the run, as `history` does, once it ends or waits."""
    return await runtime.service(Runner).run_now(name, input)


async def retry(runtime: Runtime, name: str) -> list[Json]:
    """Run it again for each event that a failed run was given. Gives the new runs."""
    return await runtime.service(Runner).retry(name)


def history(runtime: Runtime, name: str, limit: int = 100) -> list[Json]:
    """Newest first: `status` (ok, quiet, failed, missed, waiting; queued or running for now),
    `output`, `time` (when it was due), `late`, `delivery`, `cause`, `count` and `session`."""
    runs = runtime.service(History).of(name, limit)
    if not runs:
        runtime.service(Jobs).get(name)
    return runs


def next_(runtime: Runtime, name: str, start: str | None = None, count: int = 5) -> list[str]:
    """The ISO times at which it is due after `start`, or after now."""
    jobs = runtime.service(Jobs)
    job, found = jobs.get(name), list[str]()
    if not job.timed:
        raise UsageError(f"{name} has no times: it runs {job.when()}.")
    if not 0 < count <= MAX_TIMES:
        raise UsageError(f"The count is from 1 to {MAX_TIMES:,}.")
    try:
        whole = start and (start if re.search("(?i):|[ap]m", start) else f"{start} 00:00")
        moment = times.Moment.parse(whole).timestamp(job.zone) if whole else runtime.now()
    except ValueError as error:
        raise UsageError(f"Bad start: {error}.") from None
    if not (start or job.keys.at) and job.keys.every and (planned := jobs.state(name)["next"]):
        moment -= (moment - planned) % job.keys.every  # an interval keeps its beat
    due = job.after(moment)
    while due and len(found) < count and due < times.END:
        found.append(times.iso(due, job.zone))
        due = job.after(due)
    return found


def _confirmed(runtime: Runtime, job: Job) -> Json:
    return {"name": job.name, "confirmation": runtime.service(Overview).confirmation(job)}


def grants(runtime: Runtime) -> list[Json]:
    """Each `rule` that a `job` may use without asking."""
    from assistant.features.jobs.jobs import Jobs

    jobs = runtime.service(Jobs)
    jobs.refresh()
    return [
        {"job": name, "rule": rule} for name, job in jobs.all.items() for rule in job.keys.allow
    ]


def revoke_grant(runtime: Runtime, job: str, rule: str) -> None:
    from assistant.config.edit import set_config
    from assistant.features.jobs import heartbeat, jobfile
    from assistant.features.jobs.jobs import Jobs

    jobs = runtime.service(Jobs)
    rest = [own for own in jobs.get(job).keys.allow if own != rule]
    if job == heartbeat.NAME:
        set_config(runtime.home, "heartbeat.allow", rest)
    else:
        jobs.save(job, jobfile.edited(jobs.path(job), lambda keys: keys.update(allow=rest)))
