"""Changes to jobs that can be taken back: a job's file, and its place in its schedule."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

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
from assistant.features.jobs.runner import Runner
from assistant.files import write_atomically

if TYPE_CHECKING:
    from assistant.runtime.session import Session


class Timing(Struct):
    schedule: str
    next: float | None
    last: float | None


class JobStep(Step):
    """One step has the job's file. For a removal, a second keeps the note that its runs left."""

    job: str
    file: FileStep | None = None
    timing: Timing | None = None  # as it was with the version that is kept


class JobChanges(Kind[JobStep]):
    name = "jobs"
    step_type = JobStep

    @contextmanager
    def changing(self, job: str, session: Session, removing: bool = False) -> Iterator[Change]:
        """Record what the block does to a job."""
        record = self.runtime.service(Record)
        jobs = self.runtime.service(Jobs)
        is_setting = job == heartbeat.NAME and not removing
        path = self.runtime.home.config if is_setting else jobs.path(job)
        # Saving writes through a link, and removing takes the link away.
        path = path.parent.resolve() / path.name if removing else path.resolve()
        before = disk.state(path)
        file = self.runtime.service(Files).snapshot(path)
        steps = [JobStep(job, file, self._timing(job), kept=file.kept)]
        if removing and (note := jobs.state(job).get("note")):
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
        """It never yields, so the clock cannot see a job's file without its timing."""
        outcomes = [self._reverse(step, attempt) for step, attempt in steps]
        self.runtime.service(Jobs).refresh()
        self.runtime.service(Runner).wake(steps[0][0].job)
        return outcomes

    def _reverse(self, step: JobStep, attempt: Attempt) -> Reversed[JobStep] | Left:
        name = f"the job {step.job}"
        if not step.file:
            if step.kept and not step.undone:
                self._set_note(step.job, (self.folder / step.kept).read_text())
            return Reversed(step, name, "Removed" if step.undone else "Restored")
        present = self._timing(step.job)
        outcome = Swapper(self.runtime).reverse(step.file, attempt)
        if isinstance(outcome, Left):
            return Left(name, outcome.reason, outcome.temporary)
        # A due time that has passed meanwhile is not made up for.
        if (timing := step.timing) and (timing.next is None or timing.next > self.runtime.now()):
            self._set_timing(step.job, timing)
        inverse = JobStep(step.job, outcome.step, present, kept=outcome.step.kept)
        return Reversed(inverse, name, outcome.verb)

    def _timing(self, job: str) -> Timing | None:
        row = self.runtime.service(Jobs).state(job)
        return Timing(row["schedule"], row["next"], row["last"]) if row else None

    def _set_timing(self, job: str, timing: Timing) -> None:
        self.runtime.db.run(
            """insert into jobs (name, schedule, next, last) values (?1, ?2, ?3, ?4)
            on conflict do update set schedule = ?2, next = ?3, last = ?4""",
            *(job, timing.schedule, timing.next, timing.last),
        )

    def _set_note(self, job: str, note: str) -> None:
        self.runtime.db.run(
            """insert into jobs (name, note) values (?1, ?2)
            on conflict do update set note = ?2 where note = ''""",
            *(job, note),
        )

    def paths(self, steps: Sequence[JobStep]) -> list[Path]:
        return [Paths(self.runtime).real(step.file.path) for step in steps if step.file]

    def deleted_name(self, step: JobStep) -> str | None:
        if step.file and not step.file.after and not step.undone:
            return os.path.basename(step.file.path)
        return None
