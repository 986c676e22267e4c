"""Advancing a run: start what is due, save each step, and stop at the end or for the owner."""

import asyncio

import msgspec
from msgspec.structs import replace

from assistant.core import events as e
from assistant.core.calls import close_calls
from assistant.core.conversation import TurnProgress
from assistant.core.errors import Waiting
from assistant.core.messages import Usage
from assistant.features.workflows import spending
from assistant.features.workflows.attempt import CapReached, UnitAttempt, child_name
from assistant.features.workflows.progress import MAX_ITEMS, StepOutcome, Unit
from assistant.features.workflows.report import final_text, stopped_text
from assistant.features.workflows.runs import TOPIC, WorkflowRuns, step_event
from assistant.features.workflows.values import Condition
from assistant.runtime.outage import TimeLimits
from assistant.runtime.session import Session

TOUCH_SECONDS = 10  # how often recovery is told that a long run still makes progress
_REFUSALS = {"verifier": "verifier_failed", "human": "rejected"}


class Engine:
    """Holds the services that every runner needs."""

    def __init__(self, runs: WorkflowRuns, time_limits: TimeLimits) -> None:
        self.runs = runs
        self.time_limits = time_limits

    def runner_for(self, session: Session) -> "WorkflowRunner":
        return WorkflowRunner(session, self.runs, self.time_limits)


class WorkflowRunner:
    """Drives a run from a start or a resume to its next stop. What must last is in the journal."""

    def __init__(self, session: Session, runs: WorkflowRuns, time_limits: TimeLimits) -> None:
        self.session = session
        self.runtime = session.runtime
        self.runs = runs
        self.time_limits = time_limits
        self.run = runs.of_session(session)
        self.graph = self.run.graph
        self.progress = self.run.progress()
        self.due = dict.fromkeys(self.progress.due())  # an ordered set
        self.running: dict[
            Unit, tuple[str, asyncio.Task[StepOutcome]]
        ] = {}  # with the attempt's key
        self.waiting: dict[Unit, str] = {}  # for the owner, with the attempt's key
        self.answered: set[Unit] = set()  # were running when an answer came, which may be theirs
        self.wakeup = asyncio.Event()
        self.last_touch = 0.0
        self.overspent = spending.overspent(session)
        self.capped = ""  # names the owner's spending cap, if that has paused the run
        begun = session.conversation.approvals or session.conversation.started
        self.resumed = bool(self.progress.count or begun or self.runtime.sessions.children(session))

    async def drive(self) -> None:
        self.session.take_steering()
        try:
            with self.runtime.listening(self._on_event):
                while self._start_due():
                    await self.wakeup.wait()
                    self.wakeup.clear()
                    await self._collect()
        finally:
            await _cancel([task for _, task in self.running.values()])
        self.session.checkpoint()
        if self.progress.stop or self.capped:
            self.waiting.clear()
            self.due.clear()
        await self._drop_stale()
        if self.waiting:
            self.session.record(e.TurnPaused())
        else:
            self._finish()
        self.runtime.changed(TOPIC)

    def _on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        if isinstance(event, e.ToolFinished) and session is self.session:
            self.run.calls[event.call.id] = event
        elif isinstance(event, e.ApprovalAnswered):
            # Try the waiting nodes again now, without waiting for the other branches.
            self.due = dict.fromkeys([*self.waiting, *self.due])
            self.waiting.clear()
            self.answered.update(self.running)
            self.wakeup.set()

    def _start_due(self) -> bool:
        """Returns whether anything runs."""
        while self.due and len(self.running) < self.graph.budget.max_parallel:
            if self.progress.stop or self.capped or self.runtime.closing:
                break
            unit = next(iter(self.due))
            del self.due[unit]
            if unit in self.running or unit in self.waiting or not self.progress.ready(unit):
                continue
            if step := self._without_running(unit):
                self._save(step)
            else:
                attempt = UnitAttempt(self.runs, self.time_limits, self.run, self.progress, unit)
                task = asyncio.create_task(attempt.make())
                task.add_done_callback(lambda _: self.wakeup.set())
                self.running[unit] = attempt.key, task
        return bool(self.running)

    def _without_running(self, unit: Unit) -> StepOutcome | None:
        """The step for a unit that must not start."""
        node = self.graph.nodes[unit.node]
        view = self.progress.view(unit)

        def blocked(reason: str, text: str) -> StepOutcome:
            return StepOutcome(*unit, "blocked", error=text, reason=reason)

        if not all(key in view for key in node.needs):
            return StepOutcome(*unit, "skipped")
        if node.for_each and not unit.item:
            if (items := self.progress.items(node.id)) == []:
                return StepOutcome(*unit, "skipped", {key: [] for key in node.writes})
            fault = "is not a list" if items is None else f"has more than {MAX_ITEMS} items"
            return blocked("node_failed", f"`{node.for_each}` {fault}.")
        try:
            if not all(Condition.parse(text).holds(view) for text in node.when):
                return StepOutcome(*unit, "skipped")
            unmet = [text for text in node.requires if not Condition.parse(text).holds(view)]
        except ValueError as error:
            return blocked("node_failed", f"{error} Give the node that writes it a `schema`.")
        if unmet:
            writer = self.graph.writer_of(Condition.parse(unmet[0]).path)
            reason = _REFUSALS.get(writer.kind if writer else "", "node_failed")
            return blocked(reason, f"it requires `{unmet[0]}`, which does not hold.")
        most = self.graph.budget.max_steps
        begun = self.progress.spent_steps + len(self.running) + len(self.waiting)
        if most is not None and begun >= most:
            return blocked("budget_exhausted", f"the budget of {most} node runs is spent.")
        return blocked("budget_exhausted", self.overspent) if self.overspent else None

    async def _collect(self) -> None:
        steps = []
        for unit, (key, task) in list(self.running.items()):
            if not task.done():
                continue
            del self.running[unit]
            if task.cancelled() or isinstance(task.exception(), Waiting):
                if unit in self.answered:
                    self.answered.remove(unit)
                    self.due[unit] = None
                else:
                    self.waiting[unit] = key  # a runtime that is closing leaves it for the next
                continue
            if isinstance(error := task.exception(), CapReached):
                self.capped = str(error)
                continue
            step = task.result()
            steps.append(step)
            if step.is_setback:  # it may make the others stale
                self.wakeup.set()
                break
        self._save(*steps)
        if any(step.session for step in steps):
            self.overspent = spending.overspent(self.session)
        if steps and steps[-1].is_setback:
            await self._drop_stale()

    def _save(self, *steps: StepOutcome) -> None:
        """Those that ended together share one write."""
        if not steps:
            return
        self.session.record(*map(step_event, steps))
        self.runtime.changed(TOPIC)
        if (now := self.runtime.now()) > self.last_touch + TOUCH_SECONDS:
            self.runs.session_store.mark_progress(self.session.id)
            self.last_touch = now
        for step, stored in zip(steps, self._turn.marks[-len(steps) :], strict=True):
            # Apply the stored copy, whose secrets are masked, since a restart would see that.
            due = self.progress.apply(msgspec.convert(stored.data, StepOutcome))
            if step.is_setback:
                self.due = dict.fromkeys(self.progress.due())
            else:
                self.due |= dict.fromkeys(due)

    @property
    def _turn(self) -> TurnProgress:
        assert self.session.conversation.turn
        return self.session.conversation.turn

    async def _drop_stale(self) -> None:
        """End the work and the questions of attempts that no longer count."""
        key = self.progress.key
        stale = [unit for unit, (own, _) in self.running.items() if own != key(unit)]
        await _cancel([self.running.pop(unit)[1] for unit in stale])
        self.waiting = {unit: own for unit, own in self.waiting.items() if own == key(unit)}
        live = {key(unit) for unit in (*self.running, *self.waiting)}
        if not self.progress.stop:
            live |= {key(unit) for unit in self.due}
        self.session.record(
            *(
                e.ApprovalCancelled(question.approval.id)
                for id, question in self.session.conversation.approvals.items()
                if not question.answer and id.partition("#")[0] not in live
            )
        )
        children = self.runs.session_store.children(self.session.name)
        names = {child.name for child in children if child.state != "idle"}
        for name in names - {child_name(self.run, own) for own in live}:
            await self.runtime.sessions.get(name).stop("The run no longer needs this.")

    def _finish(self) -> None:
        session = self.session
        run = self.run
        stop = self.progress.stop
        text = final_text(run, self.progress)
        key = f"workflow:{run.id}"
        ended = e.TurnEnded(
            "done",
            changes=session.receipt(self._turn.changes),
            usage=Usage(cost=session.total_cost()),
            steps=self.progress.spent_steps,
        )
        if stop:
            ended = replace(ended, status="failed", reason=text, exit_code=1)
        elif self.capped:
            ended = replace(ended, status="budget", reason=self.capped, exit_code=1)
            text = stopped_text(run, self.capped)
            key += f":{self.progress.count}"
        else:
            ended.text = text
        with self.runtime.db.atomic():
            session.record(*close_calls(session, keep_approvals=False), ended)
            if stop:
                self.runs.store.finish(run.id, "blocked", stop.reason)
            elif not self.capped:
                self.runs.store.finish(run.id, "completed", None)
            if to := self._session_to_tell():
                self.runtime.notify_owner(text, f"workflow:{run.name}", key=key, session=to)

    def _session_to_tell(self) -> str | None:
        """Where to report the end, if whoever started the run may no longer be waiting for it."""
        row = self.run.row
        if parent := self.session.parent:
            is_waiting = any(call.name == "Workflow" for call in parent.conversation.open.values())
            return None if is_waiting else row.report_to
        if self.session.stored_profile.job:  # a job delivers its own results
            return None
        if row.report_to:
            return row.report_to
        return "main" if self.resumed and not row.origin else None


async def _cancel(tasks: list[asyncio.Task[StepOutcome]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
