"""One attempt at one node. After a restart, its key leads it to the work that it had done."""

import asyncio
import json
import logging
import sqlite3
import time
from itertools import count, takewhile
from typing import Any

from msgspec.structs import replace

from assistant.core import events as e
from assistant.core.calls import settle_call
from assistant.core.errors import EndTurn, Waiting, YabbyError
from assistant.core.messages import Json, ToolCall, ToolResult
from assistant.core.text import for_owner, shorten
from assistant.features.agents.catalog import profile_for
from assistant.features.workflows import command, prompts, spending
from assistant.features.workflows.progress import RunProgress, StepOutcome, Unit
from assistant.features.workflows.runs import WorkflowRun, WorkflowRuns, profile_under
from assistant.features.workflows.spec import ITEM
from assistant.features.workflows.values import as_text, fill
from assistant.runtime.intake import MAX_PROMPT_CHARS
from assistant.runtime.outage import TimeLimits
from assistant.runtime.oversize import room
from assistant.runtime.profile import Profile
from assistant.runtime.session import Session
from assistant.runtime.structured import checker, find_json

STARTED = "workflow_node_started"
READ_ONLY = ["Read", "Glob", "Grep"]
_UNFINISHED = {
    "length": "its answer was cut off at the model's length limit.",
    "refused": "the model declined to answer.",
}


class NodeFailed(Exception):
    """With a `reason`, the run stops for it and the node is not tried again."""

    def __init__(self, text: str, reason: str | None = None) -> None:
        super().__init__(text)
        self.reason = reason


class CapReached(Exception):
    """A spending cap of the owner's is in the way. No fault of the node's, so it is not a step."""


def child_name(run: WorkflowRun, key: str) -> str:
    return f"workflow-{run.id}:{key}"


class UnitAttempt:
    def __init__(
        self,
        runs: WorkflowRuns,
        time_limits: TimeLimits,
        run: WorkflowRun,
        progress: RunProgress,
        unit: Unit,
    ) -> None:
        self.runs = runs
        self.time_limits = time_limits
        self.run = run
        self.progress = progress
        self.unit = unit
        self.key = progress.key(unit)
        self.session = run.session
        self.runtime = run.session.runtime
        self.node = run.graph.nodes[unit.node]
        view = progress.view(unit)
        self.inputs = {key: view[key] for key in self.node.visible_keys if key in view}
        self.child: Session | None = None

    async def make(self) -> StepOutcome:
        """Raises Waiting if it needs the owner, or CapReached."""
        node = self.node
        began = time.monotonic()
        self.session.emit(e.Marked(STARTED, {"node": node.id, "item": self.unit.item}))
        step = StepOutcome(*self.unit, "done")
        try:
            # A command and a question enforce their own time limits.
            seconds = None if node.run or node.question else node.timeout
            async with self.time_limits.limit(self.session, seconds):
                value = await self._value()
            step.writes = self._writes(value)
            step.verdict = value if node.gives_verdict else None
        except TimeoutError:
            step.status = "failed"
            step.error = f"it passed its time limit of {node.timeout:g} s."
        except (NodeFailed, YabbyError, EndTurn, ValueError) as error:
            step.reason = error.reason if isinstance(error, NodeFailed) else None
            step.status = "blocked" if step.reason else "failed"
            step.error = str(error)
        except (Waiting, CapReached, sqlite3.OperationalError):
            raise
        except Exception as error:
            logging.getLogger(__name__).exception("Node %s crashed", self.unit)
            step.status = "failed"
            step.error = f"{type(error).__name__}: {error}"
        step.seconds = round(time.monotonic() - began, 3)
        if self.child:
            step.session = self.child.name
            step.cost = self.child.total_cost()
            step.outside = self.child.conversation.outside
        step.outside |= self._outside
        return step

    @property
    def _outside(self) -> bool:
        return self.progress.outside or self.session.conversation.outside

    async def _value(self) -> Any:
        node = self.node
        if node.template is not None:
            return self._parsed(fill(node.template, self.inputs))
        if node.run is not None:
            return await self._command(node.run)
        if node.tool:
            result = await self._call(node.tool, fill(node.arguments, self.inputs))
            if result.is_error:
                raise NodeFailed(shorten(result.text, 500))
            return self._parsed(result.text)
        if node.question is not None:
            return self._ask(fill(node.question, self.inputs))
        if node.workflow:
            return await self._workflow(node.workflow)
        return await self._model()

    def _parsed(self, text: str) -> Any:
        if (shape := self.node.answer_schema) is None:
            return text
        is_text = shape.get("type") == "string" or text in shape.get("enum", ())
        try:
            return self._checked(text if is_text else find_json(text))
        except ValueError as error:
            raise NodeFailed(f"its output does not fit the schema: {error}") from None

    def _checked(self, value: Any) -> Any:
        return value if self.node.answer_schema is None else checker(self.node.answer_schema)(value)

    def _writes(self, value: Any) -> Json:
        keys = self.node.writes
        return {key: value[key] if len(keys) > 1 else value for key in keys}

    # Commands and tools

    async def _command(self, text: str) -> Any:
        node = self.node
        # Where the list is among its inputs, that name stands for the item too.
        list_as_item = {key: self.inputs[ITEM] for key in node.inputs if key == node.for_each}
        command.STDIN.set(json.dumps(self.inputs | list_as_item, ensure_ascii=False))
        result = await self._call("Bash", command.arguments(node, text, self.key))
        if not (done := result.details.get("finished")):
            raise NodeFailed(result.text)
        if node.kind == "verifier":
            passed = done["code"] == 0
            return {"passed": passed, "issues": [] if passed else [result.text]}
        if done["code"]:
            raise NodeFailed(shorten(result.text, 500) + self._hint())
        return self._parsed(done["stdout"].rstrip("\n"))

    def _hint(self) -> str:
        for key, value in self.inputs.items():
            writer = self.run.graph.writer.get(key)
            if writer and isinstance(value, str) and value.startswith(("{", "[")):
                return f" (`{key}` came as text. To pass JSON, give node {writer} a `schema`.)"
        return ""

    async def _call(self, tool: str, input: Json) -> ToolResult:
        """Make a call through the gate. If it was cut off before, the gate asks first."""
        for number in count():
            call = ToolCall(f"{self.key}#{number}", tool, input)
            if call.id not in self.run.calls:
                await settle_call(self.session, call)
            finished = self.run.calls[call.id]
            if finished.outcome == "ran":
                break
            if finished.outcome not in ("unknown", "skipped"):
                by_owner = finished.decision and finished.decision.by.startswith("owner:")
                cause = for_owner(finished.result.text, finished.result.details)
                raise NodeFailed(cause, "rejected" if by_owner else "node_failed")
        return finished.result

    # The owner

    def _ask(self, question: str) -> Json:
        about = {"workflow": self.run.name, "run": self.run.id, "node": str(self.unit)}
        subject = ToolCall(self.key, "Workflow", about | {"question": question})
        shown = [as_text(value) for value in self.inputs.values()]
        if len(shown) > 1:
            shown = [f"## {key}\n\n{text}" for key, text in zip(self.inputs, shown, strict=True)]
        decision = e.Decision("ask", question, preview="\n\n".join(shown), language="markdown")
        try:
            answer = self.session.ask("workflow", subject, decision)
        except Waiting:
            self._wake_at_deadline()
            raise
        timeout = self.node.timeout
        if answer.allow and timeout and self._time_of_answer() > self._time_asked() + timeout:
            raise TimeoutError
        return {"passed": answer.allow, "comment": answer.message}

    def _time_asked(self) -> float:
        approval = self.session.conversation.approvals[self.key].approval
        return self.runtime.approvals.card(approval.id)["time"]

    def _time_of_answer(self) -> float:
        answers = self.run.events.newest_first(self.session.id, e.ApprovalAnswered, rewound=True)
        return next(one.time for one in answers if one.event.approval.call.id == self.key)

    def _wake_at_deadline(self) -> None:
        if not self.node.timeout:
            return
        left = self._time_asked() + self.node.timeout - self.runtime.now()
        if left <= 0:
            raise TimeoutError
        self.runs.store.note_deadline(self.run.id)
        for waiter in takewhile(lambda own: own.conversation.turn, self.session.lineage):
            asyncio.get_running_loop().call_later(left, waiter.wake)

    # Other sessions

    def _inherited(self, tools: list[str] | None = None) -> Profile:
        """A node may narrow what the run was given, never widen it."""
        given = profile_under(self.session)
        return given if tools is None else replace(given, tools=list(filter(given.offers, tools)))

    async def _model(self) -> Any:
        node = self.node
        verifies = node.kind == "verifier"
        reads_only = verifies and node.tools is None and not node.agent
        own = self._inherited(READ_ONLY if reads_only else node.tools)
        if node.agent:
            own = profile_for(self.runtime, node.agent, own)
        parts = list(self.progress.parts(self.unit))
        own = replace(
            own,
            kind="node",
            label=f"workflow {self.run.name}, node {self.unit}",
            model=node.model or own.model,
            mode="plan" if verifies else own.mode,
            files=[],
            bare=own.tools == [],  # the usual prompt is all about tools and the workspace
            instructions="\n\n".join(filter(None, [prompts.ROLE, own.instructions])),
            output_schema=prompts.verdict_schema(parts) if verifies else node.answer_schema,
        )
        self.child = child = self.runtime.sessions.open(child_name(self.run, self.key), own)
        text, attached = prompts.write(self.progress, self.unit, self.inputs)
        most = room(child, MAX_PROMPT_CHARS)
        if len(attached) > most and not own.offers("Read"):
            fault = f"its inputs pass the limit of {most:,} characters. Give it the Read tool."
            raise NodeFailed(fault, "node_failed")
        ended = await self._outcome(child, e.MessageReceived(text, attached=attached))
        if ended.status != "done":
            if spent := spending.overspent(child):
                raise NodeFailed(spent, "budget_exhausted")
            if ended.status == "budget":
                raise CapReached(ended.reason)
            raise NodeFailed(ended.reason)
        if verifies:
            return prompts.verdict(ended.output)
        if node.answer_schema is not None:
            return ended.output
        last = self.run.events.latest(child.id, e.ModelReplied)
        if last and last.event.reply.stop in _UNFINISHED:
            raise NodeFailed(_UNFINISHED[last.event.reply.stop])
        if node.writes and not ended.text.strip():
            raise NodeFailed("the model gave no answer.")
        return ended.text

    async def _workflow(self, name: str) -> Any:
        key = child_name(self.run, self.key)
        inner = self.runs.with_key(key) or self.runs.create(
            name, self.run.specs, self.inputs, self._inherited(), key, key
        )
        self.child = inner.session
        ended = await self._outcome(inner.session, e.MessageReceived(f"Run the workflow {name}."))
        if ended.status == "budget":
            raise CapReached(ended.reason)
        progress = inner.progress()
        if ended.status != "done":
            reason = progress.stop.reason if progress.stop else "node_failed"
            final = reason == "rejected" or not self.node.retries
            raise NodeFailed(ended.reason, reason if final else None)
        values = {key: progress.values.get(key) for key in self.node.writes}
        return self._checked(values if len(values) != 1 else next(iter(values.values())))

    async def _outcome(self, child: Session, message: e.MessageReceived) -> e.TurnEnded:
        """The end of the child's turn. One that was cut off is continued, so no call repeats."""
        queue = self.runtime.queue
        source = f"workflow:{self.run.name}"
        message = replace(message, author="agent", source=source, outside=self._outside)
        for number in count():
            key = f"{child.name}#{number}"
            known = queue.get(queue.find(key) or 0)
            ended = await child.outcome(await child.submit(message, key=key))
            was_over = known and known["state"] in ("answered", "dropped")
            if not was_over or ended.status not in ("stopped", "interrupted", "budget"):
                break
            if child.conversation.messages:
                message = replace(message, text="You were cut off. Go on.", attached="")
        return ended
