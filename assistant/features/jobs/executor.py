"""Doing one run: its gate, its command or its turn, and what follows from how that ends."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from assistant import processes
from assistant.core import events as e
from assistant.core.errors import Waiting, YabbyError
from assistant.core.messages import Json
from assistant.core.text import headline
from assistant.features.jobs import caps, failures, heartbeat, prompt, scripts, times
from assistant.features.jobs.history import MAX_OUTPUT, History
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.runtime.outage import TimeLimits

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

MAX_AT_ONCE = 16  # runs of all jobs that call a model or run a command


class Executor:
    def __init__(self, runtime: Runtime, wake: Callable[[str], None]) -> None:
        """`wake` is given a job's name when its run's turn has paused, gone on or ended."""
        self.runtime, self.db, self.wake = runtime, runtime.db, wake
        self.jobs, self.history = runtime.service(Jobs), runtime.service(History)
        self._room = asyncio.Semaphore(MAX_AT_ONCE)

    async def perform(self, job: Job, run: Json) -> None:
        """Safe to call again for a run that was cut off anywhere but in a command."""
        keys = job.keys
        if keys.gate and run["gated"] is None:
            await self._gate(job, run, keys.gate)
        if keys.gate and not run["gated"]:
            self.history.pass_over(run)
        elif keys.kind == "reminder":
            self.history.succeed(run, joined(job.text, run["gated"] or run["input"]))
        elif keys.kind == "command":
            output, failure = await self._command(job, run, job.script, "command")
            causes = [failure] if failure else []
            await self.db.save(partial(self.history.finish, run, output, causes))
        else:
            async with self._room:
                await self._converse(job, run)

    async def _gate(self, job: Job, run: Json, script: str) -> None:
        output, failure = await self._command(job, run, script, "gate")
        found = self.runtime.mask_secrets(output)
        # A gate may tell of each thing only once, so what a replaced run had goes on.
        before = run["inherited"][-MAX_OUTPUT:]
        if failure and not found:
            raise YabbyError(failure)
        run["gated"] = before if f"\n{found}\n" in f"\n{before}\n" else joined(before, found)
        await self.db.save(partial(self.history.note_gate, run))
        if failure:
            self.history.suspect(job.name, failure, lasting=True)

    async def _command(self, job: Job, run: Json, script: str, what: str) -> tuple[str, str]:
        """Gives its output, and what failed on the way if anything did. Raises if it failed."""
        done = await self._execute(job, run, script)
        if done.code is None:
            raise YabbyError(_overtime(job, f"Its {what}"))
        stderr, passed_over = scripts.read(script, done.stderr)
        output = done.stdout.strip()
        complaint = self.runtime.mask_secrets(stderr.strip())[-1000:]
        midway = "; ".join(map(str, passed_over[:3]))
        fix = f"Check the {what} in {self.jobs.path(job.name)}."
        if done.code:
            said = complaint or self.runtime.mask_secrets(output)[-1000:] or midway
            if done.code == 1 and not said:
                fix += " If that only means that it found nothing, as with grep, "
                fix += "end it with `|| true`."
            raise YabbyError(
                f"Its {what} exited with code {done.code}: {said or '(no output)'}\n{fix}"
            )
        if midway:
            return output, f"Its {what} failed midway: {midway}. {complaint}".rstrip() + f"\n{fix}"
        if complaint and not output:
            sign = f"Its {what} printed only this error: {complaint}\n{fix}"
            await self.db.save(partial(self.history.suspect, job.name, sign))
        elif scripts.sounds_broken(script, complaint):
            sign = f"Its {what} also printed this error: {complaint}\n{fix}"
            await self.db.save(partial(self.history.suspect, job.name, sign, lasting=True))
        return output, ""

    async def _execute(self, job: Job, run: Json, script: str) -> processes.Finished:
        settings = self.runtime.settings
        env = settings.dotenv | dict(os.environ) | scripts.ENVIRONMENT | {"YABBY_JOB": job.name}
        stdin = run["gated"] or run["input"]
        if stdin and (run["gated"] or run["cause"] != "webhook"):  # a body may be signed
            stdin = stdin.removesuffix("\n") + "\n"  # or `while read` would drop the last line
        start = partial(
            processes.run,
            scripts.command_line(script),
            *(settings.workspace, env, job.timeout),
            stdin=stdin.encode(),
            track=self.runtime.track,
            hold=True,  # until its process is on record, so trying again repeats nothing
        )
        async with self._room:
            self.history.set(run["id"], in_command=1)
            await self.db.sync()
            return await self.db.retrying(start)

    async def _converse(self, job: Job, run: Json) -> None:
        """A prompt or a workflow. Its time limit starts anew after a wait for the owner."""
        runtime, state = self.runtime, self.jobs.state(job.name)
        name = f"job:{job.name}:{run['id']}"
        profile = prompt.profile(runtime, job, run)
        if job.keys.kind == "workflow" and not runtime.sessions.find(name):
            inputs = {"input": run["gated"] or run["input"]} | job.keys.inputs
            plugins = runtime.plugins
            if not any(plugin.open_workflow(job.text, inputs, profile, name) for plugin in plugins):
                raise YabbyError("This installation has no workflows.")
        session = runtime.sessions.open(name, profile)
        self.history.set(run["id"], session=name)
        message = prompt.message(runtime, job, run, state["note"])
        if runtime.db.value("select 1 from queue where session = ?", session.id):
            message.header += " A spending cap cut it off. Go on from there, and repeat nothing."
        # The same key after a kill, so that the turn just goes on; a new one after a hold.
        item = await session.submit(message, key=f"job-run:{run['id']}:{run['started']}")
        # `follow` has usually been called already, in the write that paused or ended the turn.
        try:
            async with runtime.service(TimeLimits).limit(session, job.timeout):
                self.follow(session, await session.outcome(item))
        except Waiting:
            self.follow(session, e.TurnPaused())
        except TimeoutError:
            await session.stop(_overtime(job), "timeout")

    # What happens in a run's session

    def _run_of(self, session: Session) -> Json | None:
        """The run that a session is for, unless it has ended."""
        run = self.history.get(session.stored_profile.data["job"]["run"])
        return run if run and run["ended"] is None and run["session"] == session.name else None

    def follow(
        self, session: Session, event: e.TurnPaused | e.ApprovalAnswered | e.TurnEnded
    ) -> None:
        if not (run := self._run_of(session)):
            return
        with self.db.atomic():
            if isinstance(event, e.TurnPaused):
                self._park(session, run)
            elif isinstance(event, e.ApprovalAnswered):
                self.history.set(run["id"], status="running", output="")
            else:
                self._conclude(session, run, event)
            self.db.after_commit(partial(self.wake, run["job"]))

    def _conclude(self, session: Session, run: Json, ended: e.TurnEnded) -> None:
        self.history.set(run["id"], disposable=not ended.changes)
        if ended.status == "done":
            text, note = prompt.read_reply(ended.text)
            update = "update jobs set note = coalesce(?, note) where name = ?"
            self.db.run(update, note, run["job"])
            job = self.jobs.all.get(run["job"])
            causes = failures.of_run(session, job.text if job else "", has_result=bool(text))
            remark = ""
            if run["job"] == heartbeat.NAME and self._is_no_news(ended.text, text):
                text, remark = "", text
            self.history.finish(run, text, causes, remark, ended.changes)
        elif ended.status == "interrupted":  # recovery gave up on it, and has said so
            self.history.close(run, "failed", ended.reason)
        elif ended.status == "budget":
            self._over_budget(run, ended.reason)
        else:
            self.history.fail(run, ended.reason)

    def _is_no_news(self, reply: str, text: str) -> bool:
        """Words beside HEARTBEAT_OK need not ring if they only say so, or have been said before."""
        said_before = self.history.last_delivered(heartbeat.NAME).get("output") == text
        return "HEARTBEAT_OK" in reply and (said_before or heartbeat.is_all_clear(text))

    def _over_budget(self, run: Json, reason: str) -> None:
        job = self.jobs.all.get(run["job"])
        if not caps.reached(self.runtime, run["job"]):
            self.history.fail(run, f"{reason} Raise `max_cost` if a run needs more.")
        elif job and run["cause"] != "manual" and caps.in_the_way(self.runtime, job):
            self.history.set(run["id"], status="queued", disposable=0)
        else:  # the owner has been told of the cap
            self.history.close(run, "missed", reason)

    def _park(self, session: Session, run: Json) -> None:
        name, cards = run["job"], session.waiting_approvals()
        what = ", ".join(headline(card["tool"], card["input"]) for card in cards) or "a question"
        self.history.set(run["id"], status="waiting", output=f"Waiting for your answer to {what}.")
        text = f"The job {name} is waiting for your answer to {what}. `yabby approvals` shows it."
        # Chats get the card itself. Until a run gets through, the same question is not news.
        done = "select max(id) from job_runs where job = ? and status in ('ok', 'quiet')"
        key = f"job-waits:{name}:{self.db.value(done, name)}:{what}"
        self.history.report(name, text, key, to="inbox")


def joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _overtime(job: Job, subject: str = "It") -> str:
    return (
        f"{subject} passed its time limit of {times.span(job.timeout)}. Raise `timeout` for longer."
    )
