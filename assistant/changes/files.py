"""Changing files so that the change can be taken back."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from assistant.changes import disk, expiry, units
from assistant.changes.edits import (
    Adopt,
    Append,
    ChangedMeanwhile,
    Edit,
    Place,
    Put,
    Remove,
    Rename,
    Rewrite,
    SetMode,
)
from assistant.changes.expiry import Expiry
from assistant.changes.host import Author, Host
from assistant.changes.kinds import Attempt, Kind, Left, Reversed
from assistant.changes.paths import Paths
from assistant.changes.record import Record
from assistant.changes.store import Change
from assistant.changes.swap import ANYTHING, FileStep, Swapper, missing_folders
from assistant.files import DRAFTS, stamp, write_atomically
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Writes
from assistant.permissions.rules import CHANGING_TOOLS

MAX_JUDGED = 2000  # files that the model may take back without a question
Plan = list[tuple[Edit, list[FileStep]]]


class Files(Kind[FileStep]):
    name = "files"
    step_type = FileStep

    def __init__(self, host: Host, record: Record, expiry: Expiry) -> None:
        super().__init__(host)
        self.host = host
        self.record = record
        self.expiry = expiry

    # Making changes

    async def write(
        self, path: Path, content: bytes, label: str, session: Author | None = None
    ) -> int:
        return await self.change([Put(Path(os.path.realpath(path)), content)], label, session)

    async def change(self, edits: Sequence[Edit], label: str, session: Author | None) -> int:
        """Make a few small edits as one change, whole or not at all, and give its id.

        Nothing else in this process runs between a caller's reading and this writing.
        """
        plan = self._plan(edits, Paths(self.host))
        with self._making(plan, label, session) as (change, done):
            self._carry_out(plan, done)
        await self.expiry.run()
        return change.id

    async def change_many(self, edits: Sequence[Edit], label: str, session: Author | None) -> int:
        """The same in a thread, for folders and for thousands of files. Name each path once."""

        async def work() -> int:
            plan = await asyncio.to_thread(self._plan, edits, Paths(self.host))
            with self._making(plan, label, session) as (change, done):
                await asyncio.to_thread(self._carry_out, plan, done)
            await self.expiry.run()
            return change.id

        # The thread cannot be stopped, so stopping the turn must not cut off its bookkeeping.
        return await asyncio.shield(self.host.spawn(work()))

    @contextmanager
    def watching(self, paths: Iterable[Path], label: str, session: Author) -> Iterator[None]:
        """For files that something else is about to write, such as a command's redirections."""
        files = [path for path in paths if os.path.isfile(path) or not os.path.exists(path)]
        steps = [self.snapshot(path) for path in files]
        change = self.record.add(self.name, steps, label, session) if steps else None
        try:
            yield
        finally:
            for path, step in zip(files, steps, strict=True):
                step.after = disk.state(path)
            if change:
                self.record.save(change, steps)

    def snapshot(self, path: Path) -> FileStep:
        """Keep a copy of a file that is about to change. Set the step's `after` once it has."""
        step = self._step(path, ANYTHING, Paths(self.host))
        if step.kept:
            disk.copy(path, self.folder / step.kept)
        return step

    def enters_scratch(self, move: Rename) -> bool:
        """Commands change what is there with no record, so such a move keeps a copy."""
        return self.is_scratch(move.path) and not self.is_scratch(move.source)

    def is_scratch(self, path: Path) -> bool:
        return path.is_relative_to(os.path.realpath(self.host.workspace.root / "scratch"))

    def _step(self, path: Path, after: str | None, paths: Paths) -> FileStep:
        kept = self.record.new_copy().name if os.path.lexists(path) else None
        return FileStep(paths.stored(path), after, kept=kept, made=missing_folders(path))

    def _plan(self, edits: Sequence[Edit], paths: Paths) -> Plan:
        missing_above: dict[str, int] = {}  # by folder, since many files share one
        plan: Plan = []
        for edit in edits:
            if isinstance(edit, Place):  # its folders are there, or have steps of their own
                steps = []
                if not edit.lasting:
                    steps.append(FileStep(paths.stored(edit.path), disk.state(edit.source)))
            elif isinstance(edit, Adopt):
                folder = os.path.dirname(edit.path)
                if folder not in missing_above:
                    missing_above[folder] = missing_folders(edit.path)
                after = disk.state(edit.source)
                steps = [FileStep(paths.stored(edit.path), after, made=missing_above[folder])]
            else:
                steps = self._steps_for(edit, paths)
            plan.append((edit, steps))
        return plan

    def _steps_for(self, edit: Edit, paths: Paths) -> list[FileStep]:
        match edit:
            case SetMode(path, before, mode):
                return [FileStep(paths.stored(path), modes=(before, mode))]
            case Put(path, bytes() as content):
                return [self._step(path, disk.digest(content), paths)]
            case Put(path, Path() as source):
                return [self._step(path, disk.state(source), paths)]
            case Append(path, content):
                return [self._step(path, disk.state(path, content) or disk.digest(content), paths)]
            case Rename(source, path) if self.enters_scratch(edit):
                return [self._step(source, None, paths), self._step(path, ANYTHING, paths)]
            case Rename(source, path):
                # Back in scratch/, an edit that the owner has made since would not be safe.
                after = disk.state(source) if self.is_scratch(source) else None
                made = missing_folders(path)
                return [FileStep(paths.stored(path), after, paths.stored(source), made)]
        return [self._step(edit.path, None, paths)]

    @contextmanager
    def _making(
        self, plan: Plan, label: str, session: Author | None
    ) -> Iterator[tuple[Change, list[FileStep]]]:
        """The block adds each step that it has made to the list."""
        steps = [step for _, some in plan for step in some]
        change = self.record.add(self.name, steps, label, session, busy="making")
        done: list[FileStep] = []
        try:
            yield change, done
        except Exception:
            self.roll_back(change, done)
            raise
        self.record.save(change, steps)

    def _carry_out(self, plan: Plan, done: list[FileStep]) -> None:
        disk.sync([edit.source for edit, _ in plan if isinstance(edit, Adopt)])
        for edit, steps in plan:
            copy = self.folder / steps[0].kept if steps and steps[0].kept else None
            self._make(edit, copy)
            done += steps

    def _make(self, edit: Edit, copy: Path | None) -> None:
        if isinstance(edit, Place):
            disk.place(edit.source, edit.path)
            return
        if isinstance(edit, SetMode):
            disk.set_mode(edit.path, edit.before, edit.after)
            return
        if isinstance(edit, Remove):
            if copy:
                disk.move(edit.path, copy)
            return
        if copy:
            disk.copy(edit.source if isinstance(edit, Rename) else edit.path, copy)
        if isinstance(edit, Rename | Adopt):
            if os.path.lexists(edit.path):
                raise FileExistsError(f"{edit.path} already exists.")
            disk.move(edit.source, edit.path)
        elif isinstance(edit, Append):
            edit.path.parent.mkdir(parents=True, exist_ok=True)
            with edit.path.open("ab") as file:
                file.write(edit.content)
                file.flush()
                os.fsync(file.fileno())
        else:
            write_atomically(edit.path, edit.content, last_check=lambda: self._check(edit))
            if isinstance(edit.content, Path):  # such as a photo that was moved over another
                dated = edit.content.stat()
                with suppress(PermissionError):  # some drives refuse
                    os.utime(edit.path, ns=(dated.st_atime_ns, dated.st_mtime_ns))

    def _check(self, edit: Put) -> None:
        if isinstance(edit, Rewrite) and stamp(edit.path) != edit.read:
            raise ChangedMeanwhile(self.host.workspace.show(edit.path))

    # Taking them back

    def remove_drafts(self, steps: Sequence[FileStep]) -> None:
        """After a kill: the files that were being written beside the real ones."""
        for folder in {path.parent for path in self.paths(steps)}:
            for draft in folder.glob(DRAFTS):
                disk.remove(draft)

    def roll_back(self, change: Change, steps: Sequence[FileStep]) -> bool:
        """Make an unfinished change absent. False if a step cannot be reversed: it then stays."""
        swapper = Swapper(self.host)
        left: list[str] = []
        for step in reversed(steps):
            spare = self.record.new_copy()
            if isinstance(swapper.reverse(step, Attempt(spare, resumed=True)), Left):
                left.append(f"{step.path}/")
            elif not step.modes:  # it is as it was, so the later steps there were never made
                left = [path for path in left if not path.startswith(f"{step.path}/")]
            disk.remove(spare)
        if not left:
            self.record.drop(change)
        else:
            self.record.save(change, self.record.steps_of(change))
        return not left

    async def reverse(
        self, steps: Sequence[tuple[FileStep, Attempt]]
    ) -> list[Reversed[FileStep] | Left]:
        swapper = Swapper(self.host)
        outcomes = await asyncio.to_thread(lambda: [swapper.reverse(*pair) for pair in steps])
        self.host.changed("memory")
        return outcomes

    async def hold_back(self, steps: Sequence[FileStep]) -> dict[int, Left]:
        return await asyncio.to_thread(units.hold_back, Swapper(self.host), steps)

    def paths(self, steps: Sequence[FileStep]) -> list[Path]:
        paths = Paths(self.host)
        return [paths.real(step.path) for step in steps]

    def may_reverse_unasked(self, gate: Gate, steps: Sequence[FileStep]) -> bool:
        entries = list(islice(self._entries(steps), MAX_JUDGED + 1))
        # A link that is back in its old place could be read as a note.
        if len(entries) > MAX_JUDGED or any(entry.is_symlink() for entry, _ in entries):
            return False
        if self._hides_files(steps) or self._may_lose_files(steps):
            return False
        needs = [Writes(place, itself=True) for _, places in entries for place in places]
        # Judging is slow, and the other tools fare no worse unless something limits them.
        names = ["Restore", *filter(gate.limits, CHANGING_TOOLS)]
        return all(gate.would_allow(name, needs) for name in names)

    def _hides_files(self, steps: Sequence[FileStep]) -> bool:
        """Whether a folder was moved and then changed, so the disk does not show what goes back."""
        paths = Paths(self.host)
        moved: set[Path] = set()
        for step in steps:
            for entry, places in self._entries([step]):
                above = (place if disk.is_folder(entry) else place.parent for place in places)
                if any(moved.intersection([folder, *folder.parents]) for folder in above):
                    return True
            if step.source:
                moved.add(paths.real(step.path))
        return False

    def _may_lose_files(self, steps: Sequence[FileStep]) -> bool:
        """Whether undo lacks room for what it takes away, or puts a file where no copy is kept."""
        paths = Paths(self.host)
        moves = [
            Rename(paths.real(step.path), paths.real(step.source)) for step in steps if step.source
        ]
        taken = {paths.real(step.path) for step in steps if not (step.source or step.modes)}
        is_too_large = sum(map(disk.size, taken)) > expiry.MAX_TURN_BYTES
        return is_too_large or any(map(self.enters_scratch, moves))

    def _entries(self, steps: Sequence[FileStep]) -> Iterator[tuple[Path, list[Path]]]:
        """All that reversing would take away or bring back, each with the places that it has."""
        paths = Paths(self.host)
        for step in steps:
            ends = [paths.real(end) for end in step.ends]
            for root in (ends[0], *self.record.copies([step])):
                for entry in disk.walk(root):
                    yield entry, [end / entry.relative_to(root) for end in ends]

    def deleted_name(self, step: FileStep) -> str | None:
        return None if step.after or step.undone else Path(step.path).name

    # Forgetting

    def amend(self, file: Path, content: bytes) -> None:
        """Change a file or a kept copy for good, yet leave earlier changes fit to undo."""
        before = disk.digest(file.read_bytes())
        write_atomically(file, content)
        self.record.store.replace_digest(before, disk.digest(content))
