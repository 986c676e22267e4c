"""Doing one run: its precheck, its command or its turn, and what follows from how that ends."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from assistant.core import events as e
from assistant.core.errors import Waiting, YabbyError
from assistant.core.text import headline
from assistant.features.jobs import failures, heartbeat, prompt
from assistant.features.jobs.caps import Caps
from assistant.features.jobs.commands import ScriptRunner, Slots
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.outcomes import MAX_OUTPUT, Outcomes
from assistant.features.jobs.reports import Reports, list_changes
from assistant.features.jobs.store import JobStore, RunStore, StoredRun
from assistant.runtime.audience import audience_of
from assistant.runtime.outage import TimeLimits
from assistant.runtime.runtime import Runtime

if TYPE_CHECKING:  # an idle daemon loads this module, and needs no session
    from assistant.runtime.session import Session


class Executor:
    def __init__(
        self,
        runtime: Runtime,
        jobs: Jobs,
        states: JobStore,
        runs: RunStore,
        outcomes: Outcomes,
        reports: Reports,
        caps: Caps,
        scripts: ScriptRunner,
        slots: Slots,
        time_limits: TimeLimits,
    ) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.jobs = jobs
        self.states = states
        self.runs = runs
        self.outcomes = outcomes
        self.reports = reports
        self.caps = caps
        self.scripts = scripts
        self.slots = slots
        self.time_limits = time_limits
        # Given a job's name when the turn of its run has paused, gone on or ended.
        self.on_progress: list[Callable[[str], None]] = []

    async def execute(self, job: Job, run: StoredRun) -> None:
        """Safe to call again for a run that was cut off anywhere but in a command."""
        keys = job.keys
        if keys.gate and run.precheck_output is None:
            await self._precheck(job, run, keys.gate)
        if keys.gate and not run.precheck_output:
            self.outcomes.finish_at_precheck(run)
        elif keys.kind == "reminder":
            self.outcomes.finish(run, joined(job.text, run.precheck_output or run.input_for_owner))
        elif keys.kind == "command":
            result = await self.scripts.run(job, run, job.script, "command")
            causes = [result.failure] if result.failure else []
            await self.db.save(partial(self.outcomes.finish, run, result.output, causes))
        else:
            async with self.slots:
                await self._run_turn(job, run)

    async def _precheck(self, job: Job, run: StoredRun, script: str) -> None:
        result = await self.scripts.run(job, run, script, "gate")
        found = self.runtime.mask_secrets(result.output)
        if result.failure and not found:
            raise YabbyError(result.failure)
        # A precheck may print each thing only once, so what a replaced run had is passed on.
        output = run.inherited_output[-MAX_OUTPUT:]
        if f"\n{found}\n" not in f"\n{output}\n":
            output = joined(output, found)
        run.precheck_output = output
        await self.db.save(partial(self.runs.set_precheck_output, run, output))
        if result.failure:
            self.reports.suspect(job.name, result.failure, lasting=True)

    async def _run_turn(self, job: Job, run: StoredRun) -> None:
        """A prompt or a workflow. Its time limit starts anew after a wait for the owner."""
        session = self._open_session(job, run)
        message = self._message(job, run, session)
        # The same key after a kill, so that the turn just goes on; a new one after a hold.
        item = await session.submit(message, key=f"job-run:{run.id}:{run.started}")
        # `follow` has usually been called already, in the write that paused or ended the turn.
        try:
            async with self.time_limits.limit(session, job.timeout):
                self.follow(session, await session.outcome(item))
        except Waiting:
            self.follow(session, e.TurnPaused())
        except TimeoutError:
            await session.stop(f"It {job.timeout_advice}", "timeout")

    def _open_session(self, job: Job, run: StoredRun) -> Session:
        name = f"job:{job.name}:{run.id}"
        profile = prompt.profile(self.runtime, job, run)
        if job.keys.kind == "workflow" and not self.runtime.sessions.find(name):
            inputs = {"input": run.precheck_output or run.input} | job.keys.inputs
            plugins = self.runtime.plugins
            if not any(plugin.open_workflow(job.text, inputs, profile, name) for plugin in plugins):
                raise YabbyError("This installation has no workflows.")
        session = self.runtime.sessions.open(name, profile)
        self.runs.update(run.id, session=name)
        return session

    def _message(self, job: Job, run: StoredRun, session: Session) -> e.MessageReceived:
        note = self.states.get(job.name).note
        last = self.runs.last_delivered(job.name)
        to_others = audience_of(self.runtime, job.keys.deliver) == "others"
        if last and to_others and not self.reports.is_for_others(last):
            # They were written for the owner, before the job's address changed.
            last = None
            note = ""
        message = prompt.message(job, run, note, last)
        if self.runtime.queue.latest(session.id):
            message.header += " A spending cap cut it off. Go on from there, and repeat nothing."
        return message

    # What happens in a run's session

    def report_changes(self, session: Session, ended: e.TurnEnded) -> None:
        """For every turn in a run's session, even if the run itself has ended before."""
        name = session.stored_profile.job or ""
        if changes := failures.changes_of(session, ended):
            self.reports.remark(name, list_changes(name, changes))

    def follow(
        self, session: Session, event: e.TurnPaused | e.ApprovalAnswered | e.TurnEnded
    ) -> None:
        """Keep a run in step with its turn."""
        run = self.runs.find(session.stored_profile.data["job"]["run"])
        if not run or run.ended is not None or run.session != session.name:
            return
        with self.db.atomic():
            if isinstance(event, e.TurnPaused):
                self._wait_for_owner(session, run)
            elif isinstance(event, e.ApprovalAnswered):
                self.outcomes.update(run, status="running", output="")
            else:
                self._conclude(session, run, event)
            for listener in self.on_progress:
                self.db.after_commit(partial(listener, run.job))

    def _conclude(self, session: Session, run: StoredRun, ended: e.TurnEnded) -> None:
        changes = failures.changes_of(session, ended)
        self.runs.update(run.id, disposable=not changes)
        if ended.status == "done":
            self._finish(session, run, ended.text, changes)
        elif ended.status == "interrupted":  # recovery gave up on it, and has said so
            self.outcomes.close(run, "failed", ended.reason)
        elif ended.status == "budget":
            self._over_budget(run, ended.reason)
        else:
            self.outcomes.fail(run, ended.reason)

    def _finish(self, session: Session, run: StoredRun, reply: str, changes: list[str]) -> None:
        text, note = prompt.read_reply(reply)
        if note is not None:
            self.states.set_note(run.job, note)
        job = self.jobs.all.get(run.job)
        causes = failures.of_run(session, job.text if job else "", has_result=bool(text))
        if run.job == heartbeat.NAME and self._is_no_news(reply, text):
            self.outcomes.finish(run, "", causes, remark=text, changes=changes)
        else:
            self.outcomes.finish(run, text, causes, changes=changes)

    def _is_no_news(self, reply: str, text: str) -> bool:
        """Whether the words beside HEARTBEAT_OK only say the same, or have been said before."""
        last = self.runs.last_delivered(heartbeat.NAME)
        said_before = last is not None and last.output == text
        return "HEARTBEAT_OK" in reply and (said_before or heartbeat.is_all_clear(text))

    def _over_budget(self, run: StoredRun, reason: str) -> None:
        job = self.jobs.all.get(run.job)
        if not self.caps.reached(run.job):
            self.outcomes.fail(run, f"{reason} Raise `max_cost` if a run needs more.")
        elif job and run.cause != "manual" and self.caps.reason_to_hold(job):
            self.outcomes.update(run, status="queued", disposable=False)
        else:  # the owner has been told of the cap
            self.outcomes.close(run, "missed", reason)

    def _wait_for_owner(self, session: Session, run: StoredRun) -> None:
        calls = [headline(one["tool"], one["input"]) for one in session.waiting_approvals()]
        what = ", ".join(calls) or "a question"
        self.outcomes.update(run, status="waiting", output=f"Waiting for your answer to {what}.")
        text = f"The job {run.job} is waiting for your answer to {what}."
        # Chats get the card itself. Until a run gets through, the same approval is not news.
        key = f"job-waits:{run.job}:{self.runs.last_success_id(run.job)}:{what}"
        self.reports.report(run.job, f"{text} `yabby approvals` shows it.", key, to="inbox")


def joined(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
