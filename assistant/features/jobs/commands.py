"""Running a job's command or its precheck, and judging how that went."""

import asyncio
import os
from functools import partial
from typing import Literal, NamedTuple

from assistant import processes
from assistant.core.errors import YabbyError
from assistant.features.jobs import scripts
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.reports import Reports
from assistant.features.jobs.store import RunStore, StoredRun
from assistant.runtime.runtime import Runtime

MAX_AT_ONCE = 16  # runs of all jobs that call a model or run a command

Role = Literal["gate", "command"]  # what the owner's file calls the script


class Slots(asyncio.Semaphore):
    """Limits how many runs work at once."""

    def __init__(self) -> None:
        super().__init__(MAX_AT_ONCE)


class ScriptResult(NamedTuple):
    output: str
    failure: str = ""  # what failed on the way, although the script exited with 0


class ScriptRunner:
    def __init__(
        self, runtime: Runtime, jobs: Jobs, runs: RunStore, reports: Reports, slots: Slots
    ) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.jobs = jobs
        self.runs = runs
        self.reports = reports
        self.slots = slots

    async def run(self, job: Job, run: StoredRun, script: str, role: Role) -> ScriptResult:
        """Raises YabbyError if the script exits with an error or passes its time limit."""
        done = await self._execute(job, run, script)
        if done.code is None:
            raise YabbyError(f"Its {role} {job.timeout_advice}")
        stderr, passed_over = scripts.read(script, done.stderr)
        output = done.stdout.strip()
        complaint = self.runtime.mask_secrets(stderr.strip())[-1000:]
        midway = "; ".join(map(str, passed_over[:3]))
        fix = f"Check the {role} in {self.jobs.path(job.name)}."
        if done.code:
            said = complaint or self.runtime.mask_secrets(output)[-1000:] or midway
            if done.code == 1 and not said:
                fix += " If that only means that it found nothing, as with grep, "
                fix += "end it with `|| true`."
            raise YabbyError(
                f"Its {role} exited with code {done.code}: {said or '(no output)'}\n{fix}"
            )
        if midway:
            failure = f"Its {role} failed midway: {midway}. {complaint}".rstrip()
            return ScriptResult(output, f"{failure}\n{fix}")
        if complaint and not output:
            sign = f"Its {role} printed only this error: {complaint}\n{fix}"
            await self.db.save(partial(self.reports.suspect, job.name, sign))
        elif scripts.sounds_broken(script, complaint):
            sign = f"Its {role} also printed this error: {complaint}\n{fix}"
            await self.db.save(partial(self.reports.suspect, job.name, sign, lasting=True))
        return ScriptResult(output)

    async def _execute(self, job: Job, run: StoredRun, script: str) -> processes.Finished:
        settings = self.runtime.settings
        env = settings.dotenv | dict(os.environ) | scripts.ENVIRONMENT | {"YABBY_JOB": job.name}
        stdin = run.precheck_output or run.input
        may_be_signed = run.cause == "webhook" and not run.precheck_output
        if stdin and not may_be_signed:
            stdin = stdin.removesuffix("\n") + "\n"  # or `while read` would drop the last line
        start = partial(
            processes.run,
            scripts.command_line(script),
            settings.workspace,
            env,
            job.timeout,
            stdin=stdin.encode(),
            track=self.runtime.track,
            hold=True,  # until its process is on record, so trying again repeats nothing
        )
        async with self.slots:
            self.runs.update(run.id, in_command=True)
            await self.db.sync()
            return await self.db.retrying(start)
