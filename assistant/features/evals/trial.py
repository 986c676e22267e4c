"""One run of one case, and what was wrong with it."""

import asyncio
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import regex
from msgspec import Struct
from msgspec.structs import replace

from assistant.core import events as e
from assistant.core.errors import ConfigError, Waiting
from assistant.core.text import shorten
from assistant.features.evals.api import TrialResult
from assistant.features.evals.cases import Case, Expect, Suite
from assistant.features.evals.isolation import copy_of
from assistant.features.workflows import prompts
from assistant.features.workflows.library import Loader
from assistant.features.workflows.report import RunSummaries
from assistant.features.workflows.runs import WorkflowRuns
from assistant.features.workflows.spec import InvalidWorkflow
from assistant.features.workflows.values import as_text
from assistant.files import read_note
from assistant.runtime import answers
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.store.events import Events
from assistant.store.usage import UsageStore


class Outcome(Struct):
    status: str
    reason: str | None = None
    detail: str = ""
    answer: str = ""


class Trial:
    def __init__(self, suite: Suite, case: Case, folder: Path, model: str | None) -> None:
        self.suite = suite
        self.case = case
        self.folder = folder
        self.profile = Profile(model=model, max_cost=suite.max_cost)

    async def run(self, real: Runtime, loop: bool = False) -> TrialResult:
        """With `loop`, a workflow's task goes to a single agent that has the same money."""
        async with copy_of(real) as runtime:
            self._set_up(runtime.workspace.root)
            usage = runtime.service(UsageStore)
            spent_before = usage.total_cost()
            began = time.monotonic()
            try:
                async with asyncio.timeout(self.suite.timeout):
                    outcome = await self._attempt(runtime, loop)
            except TimeoutError:
                outcome = Outcome("timed out", detail=f"The limit is {self.suite.timeout:g} s.")
            except InvalidWorkflow as error:
                outcome = Outcome("invalid", error.reason, str(error))
            seconds = time.monotonic() - began
            cost = usage.total_cost() - spent_before
            calls = _called_tools(runtime.service(Events))
            expect = self.case.expect
            if loop:  # it has no verifier to stop it and no owner to wait for
                expect = replace(expect, status="completed", reason=None)
            faults = list(_faults(expect, outcome, calls, runtime.workspace.root))
            if expect.rubric and not faults:
                faults += await self._judge(runtime, outcome.answer)
        return TrialResult(
            passed=not faults,
            faults=faults,
            answer=outcome.answer,
            calls=calls,
            cost=cost,
            seconds=seconds,
        )

    def _set_up(self, workspace: Path) -> None:
        for name, text in self.case.files.items():
            file = workspace / name
            if not file.resolve().is_relative_to(workspace):
                raise ConfigError(f"Case {self.case.name}: {name} is a link out of the workspace.")
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, "utf-8")
            except OSError as error:
                raise ConfigError(f"Case {self.case.name}: {name}: {error.strerror}.") from None

    async def _attempt(self, runtime: Runtime, loop: bool) -> Outcome:
        case = self.case
        profile = self.profile
        prompt = case.prompt
        if source := case.source(self.folder):
            if not loop:
                return await self._workflow(runtime, source)
            settings = Loader(runtime).load(source).spec.graph
            profile = replace(profile, max_cost=settings.budget.cost_within(self.suite.max_cost))
            inputs = (f"{key}: {as_text(value)}" for key, value in case.inputs.items())
            prompt = "\n\n".join([prompt or settings.goal, *inputs])
        ended = await _turn(runtime.sessions.open("eval", profile), prompt or "")
        if ended.exit_code == ConfigError.exit_code:  # such as no model: every run would say so
            raise ConfigError(ended.reason)
        status = "completed" if ended.status == "done" else "blocked"
        return Outcome(status, detail=ended.reason, answer=ended.text)

    async def _workflow(self, runtime: Runtime, source: str) -> Outcome:
        run = runtime.service(WorkflowRuns).open(source, self.case.inputs, self.profile)
        await run.start()
        while True:
            while run.session.busy:
                await run.session.settled()
            cards = [card for card in runtime.approvals.waiting() if card["kind"] == "workflow"]
            if not cards or self.case.approve is None:
                break
            answers.answer(runtime, cards[0]["id"], e.Answer(self.case.approve, surface="eval"))
        found = runtime.service(RunSummaries).result(run.id)
        answer = found["text"] if found["status"] == "completed" else ""
        return Outcome(found["status"], found["reason"], found["detail"] or "", answer)

    async def _judge(self, runtime: Runtime, answer: str) -> list[str]:
        """The same judge for every model that is compared, told nothing of who answered."""
        case = self.case
        root = runtime.workspace.root
        shown = {"task": case.prompt or case.inputs, "answer": answer}
        shown |= {name: read_note(root / name) for name in case.expect.files}
        blocks = (prompts.block(name, value) for name, value in shown.items())
        profile = Profile(
            model=self.suite.judge,
            tools=[],
            bare=True,
            instructions=prompts.ROLE,
            output_schema=prompts.verdict_schema([]),
        )
        task = "\n\n".join(
            [prompts.JUDGE, f"Rubric: {case.expect.rubric}", *blocks, prompts.VERDICT]
        )
        ended = await _turn(runtime.sessions.open("judge", profile), task)
        if ended.status != "done":
            return [f"The rubric could not be judged. {ended.reason}"]
        verdict = prompts.verdict(ended.output)
        issues = " ".join(map(as_text, verdict["issues"]))
        return [] if verdict["passed"] else [f"It fails the rubric. {issues}".strip()]


async def _turn(session: Session, text: str) -> e.TurnEnded:
    try:
        return await session.outcome(await session.submit(e.MessageReceived(text, source="eval")))
    except Waiting:
        asked = " ".join(card["reason"] for card in session.runtime.approvals.waiting())
        return e.TurnEnded("stopped", reason=asked)


def _called_tools(events: Events) -> list[str]:
    """Oldest first. Denied calls count, since what is tested is whether it tried."""
    return [stored.event.call.name for _, stored in events.everywhere(e.ToolFinished)][::-1]


def _faults(expect: Expect, outcome: Outcome, calls: list[str], workspace: Path) -> Iterator[str]:
    if outcome.status != expect.status or expect.reason not in (None, outcome.reason):
        got = f"{outcome.status} {outcome.reason or ''}".strip()
        wanted = f"{expect.status} {expect.reason or ''}".strip()
        yield f"It ended {got}, not {wanted}. {outcome.detail}".strip()
    answer = outcome.answer.casefold()
    for text in expect.contains:
        if text.casefold() not in answer:
            yield f"The answer lacks {text!r}: {shorten(outcome.answer)!r}"
    for text in expect.excludes:
        if text.casefold() in answer:
            yield f"The answer holds {text!r}."
    try:  # with a limit, since a pattern that backtracks would hold up the whole daemon
        if expect.matches and not regex.search(expect.matches, outcome.answer, timeout=2):
            yield f"The answer does not match {expect.matches}: {shorten(outcome.answer)!r}"
    except TimeoutError:
        yield f"The pattern {expect.matches} takes too long on this answer. Make it simpler."
    for name in expect.calls:
        if not any(fnmatchcase(call, name) for call in calls):
            yield f"It never called {name}."
    for name in expect.never_calls:
        if any(fnmatchcase(call, name) for call in calls):
            yield f"It called {name}."
    for name, text in expect.files.items():
        if not (workspace / name).is_file():
            yield f"There is no file {name}."
        elif text.casefold() not in read_note(workspace / name).casefold():
            yield f"{name} lacks {text!r}."
    for name in expect.no_files:
        if (workspace / name).exists():
            yield f"There is a file {name}."
