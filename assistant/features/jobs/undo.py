"""Changes to jobs that can be taken back: a job's file, and its place in its schedule."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from assistant.changes import disk
from assistant.changes.files import Files
from assistant.changes.kinds import Attempt, Kind, Left, Reversed, Step
from assistant.changes.paths import Paths
from assistant.changes.record import Record
from assistant.changes.store import Change
from assistant.changes.swap import FileStep, Swapper
from assistant.features.jobs import heartbeat
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.runner import JobRunner
from assistant.features.jobs.store import JobStore
from assistant.files import write_atomically
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class Timing(Struct):
    schedule: str
    next: float | None
    last: float | None
    ended: str | None = None


class JobStep(Step):
    """One step has the job's file. For a removal, a second keeps the note that its runs left."""

    job: str
    file: FileStep | None = None
    timing: Timing | None = None  # as it was with the version that is kept


class JobChanges(Kind[JobStep]):
    name = "jobs"
    step_type = JobStep
    pressing = True

    def __init__(
        self,
        runtime: Runtime,
        record: Record,
        files: Files,
        jobs: Jobs,
        states: JobStore,
        runner: JobRunner,
    ) -> None:
        super().__init__(runtime)
        self.record = record
        self.files = files
        self.jobs = jobs
        self.states = states
        self.runner = runner

    @contextmanager
    def changing(self, job: str, session: Session, removing: bool = False) -> Iterator[Change]:
        """Record what the block does to a job."""
        record = self.record
        jobs = self.jobs
        is_setting = job == heartbeat.NAME and not removing
        path = self.runtime.home.config if is_setting else jobs.path(job)
        # Saving writes through a link, and removing takes the link away.
        path = path.parent.resolve() / path.name if removing else path.resolve()
        before = disk.state(path)
        file = self.files.snapshot(path)
        steps = [JobStep(job, file, self._timing(job), kept=file.kept)]
        if removing and (note := self.states.get(job).note):
            write_atomically(copy := record.new_copy(), note)
            steps.append(JobStep(job, kept=copy.name))
        change = record.add(self.name, steps, f"changed the job {job}", session)
        try:
            yield change
        except Exception:
            if disk.state(path) == before:
                record.drop(change)
            raise
        file.after = disk.state(path)
        record.save(change, steps)

    async def reverse(
        self, steps: Sequence[tuple[JobStep, Attempt]]
    ) -> list[Reversed[JobStep] | Left]:
        """It never yields, so the scheduler cannot see a job's file without its timing."""
        outcomes = [self._reverse(step, attempt) for step, attempt in steps]
        self.jobs.refresh()
        self.jobs.reload(steps[0][0].job)  # a skip leaves its file as it was
        self.runner.wake(steps[0][0].job)
        return outcomes

    def deed(self, label: str) -> str:
        return label.partition(". ")[0]  # its next run and any warning follow

    def _reverse(self, step: JobStep, attempt: Attempt) -> Reversed[JobStep] | Left:
        name = f"the job {step.job}"
        if not step.file:
            if step.kept and not step.undone:
                self.states.restore_note(step.job, (self.folder / step.kept).read_text())
            return Reversed(step, name, "Removed" if step.undone else "Restored")
        present = self._timing(step.job)
        outcome = Swapper(self.runtime).reverse(step.file, attempt)
        if isinstance(outcome, Left):
            return Left(name, outcome.reason, outcome.temporary)
        # A due time that has passed meanwhile is not made up for.
        if (timing := step.timing) and (timing.next is None or timing.next > self.runtime.now()):
            self.states.set_schedule(step.job, timing.schedule, timing.next, timing.last)
            self.states.set_ended(step.job, timing.ended)
        inverse = JobStep(step.job, outcome.step, present, kept=outcome.step.kept)
        return Reversed(inverse, name, outcome.verb)

    def _timing(self, job: str) -> Timing | None:
        state = self.states.find(job)
        return Timing(state.schedule, state.next, state.last, state.ended) if state else None

    def paths(self, steps: Sequence[JobStep]) -> list[Path]:
        return [Paths(self.runtime).real(step.file.path) for step in steps if step.file]

    def deleted_name(self, step: JobStep) -> str | None:
        if step.file and not step.file.after and not step.undone:
            return os.path.basename(step.file.path)
        return None
