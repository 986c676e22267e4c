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
from assistant.runtime.outage import TimeLimits
from assistant.scheduler import briefing, caps, heartbeat, times
from assistant.scheduler.history import MAX_OUTPUT, History
from assistant.scheduler.jobfile import Job
from assistant.scheduler.jobs import Jobs

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

MAX_AT_ONCE = 16  # runs of all jobs that call a model or run a command


class Performer:
    def __init__(self, runtime: Runtime, wake: Callable[[str], None]) -> None:
        """`wake` is given a job's name when its run's turn has paused, gone on or ended."""
        self.runtime, self.db, self.wake = runtime, runtime.db, wake
        self.jobs, self.history = runtime.part(Jobs), runtime.part(History)
        self._room = asyncio.Semaphore(MAX_AT_ONCE)

    async def perform(self, job: Job, run: Json) -> None:
        """Safe to call again for a run that was cut off anywhere but in a command."""
        keys = job.keys
        if keys.gate and run["gated"] is None:
            found = self.runtime.clean(await self._command(job, run, keys.gate, "gate"))
            # A gate may tell of each thing only once, so what a replaced run had goes on.
            before = run["inherited"][-MAX_OUTPUT:]
            run["gated"] = before if f"\n{found}\n" in f"\n{before}\n" else joined(before, found)
            self.history.note_gate(run)
        if keys.gate and not run["gated"]:
            self.history.succeed(run, "")
        elif keys.kind == "reminder":
            self.history.succeed(run, joined(job.text, run["gated"] or run["input"]))
        elif keys.kind == "command":
            self.history.succeed(run, await self._command(job, run, job.script, "command"))
        else:
            async with self._room:
                await self._converse(job, run)

    async def _command(self, job: Job, run: Json, script: str, what: str) -> str:
        settings = self.runtime.settings
        env = settings.dotenv | dict(os.environ) | {"YABBY_JOB": job.name}
        stdin = run["gated"] or run["input"]
        if stdin and (run["gated"] or run["cause"] != "webhook"):  # a body may be signed
            stdin = stdin.removesuffix("\n") + "\n"  # or `while read` would drop the last line
        async with self._room:
            self.history.set(run["id"], in_command=1)
            await self.db.sync()
            done = await processes.run(
                ["bash", "-c", script],
                *(settings.workspace, env, job.timeout),
                stdin=stdin.encode(),
                track=self.runtime.track,
                hold=True,
            )
        if done.code is None:
            raise YabbyError(_overtime(job))
        output = done.stdout.strip()
        said = self.runtime.clean(done.stderr.strip() or output)[-1000:]
        fix = f"Check the {what} in {self.jobs.path(job.name)}."
        if done.code == 1 and not said:
            fix += " If that only means that it found nothing, as with grep, end it with `|| true`."
        if done.code:
            raise YabbyError(
                f"Its {what} exited with code {done.code}: {said or '(no output)'}\n{fix}"
            )
        if said and not output:  # a pipeline exits with 0 however its first commands fared
            self.history.suspect(job.name, f"Its {what} printed only this error: {said}\n{fix}")
        return output

    async def _converse(self, job: Job, run: Json) -> None:
        """A prompt or a workflow. Its time limit starts anew after a wait for the owner."""
        runtime, state = self.runtime, self.jobs.state(job.name)
        name = f"job:{job.name}:{run['id']}"
        profile = briefing.profile(runtime, job, run)
        if job.keys.kind == "workflow" and not runtime.sessions.find(name):
            from assistant.workflows.runs import open_run

            inputs = {"input": run["gated"] or run["input"]} | job.keys.inputs
            open_run(runtime, job.text, inputs, profile, session=name)
        session = runtime.sessions.open(name, profile)
        self.history.set(run["id"], session=name)
        message = briefing.message(runtime, job, run, state["note"])
        if runtime.db.value("select 1 from queue where session = ?", session.id):
            message.header += " A spending cap cut it off. Go on from there, and repeat nothing."
        # The same key after a kill, so that the turn just goes on; a new one after a hold.
        item = await session.submit(message, key=f"job-run:{run['id']}:{run['started']}")
        # `follow` has usually been called already, in the write that paused or ended the turn.
        try:
            async with runtime.part(TimeLimits).limit(session, job.timeout):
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
                self._conclude(run, event)
            self.db.after_commit(partial(self.wake, run["job"]))

    def _conclude(self, run: Json, ended: e.TurnEnded) -> None:
        self.history.set(run["id"], disposable=not ended.changes)
        if ended.status == "done":
            text, note = briefing.read_reply(ended.text, run["job"] == heartbeat.NAME)
            update = "update jobs set note = coalesce(?, note) where name = ?"
            self.db.run(update, note, run["job"])
            self.history.succeed(run, text)
        elif ended.status == "interrupted":  # recovery gave up on it, and has said so
            self.history.close(run, "failed", ended.reason)
        elif ended.status == "budget":
            self._over_budget(run, ended.reason)
        else:
            self.history.fail(run, ended.reason)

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
        self.history.tell(name, text, key, to="inbox")


def joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _overtime(job: Job) -> str:
    return f"It passed its time limit of {times.span(job.timeout)}. Raise `timeout` for longer."
