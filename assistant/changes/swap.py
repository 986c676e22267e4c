"""Reversing one step on the disk. The version that gives way is kept, so it works both ways."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

from assistant.changes import disk
from assistant.changes.host import Host
from assistant.changes.kinds import Attempt, Left, Reversed, Step, copies_folder
from assistant.changes.paths import Paths
from assistant.core.text import valid_unicode
from assistant.files import write_atomically

ANYTHING = "anything"  # as `after`: a command may change the file, so its state is not known


class FileStep(Step):
    """`kept` is what was at `path` before; None if there was nothing."""

    path: str
    after: str | None = None  # the state of what was left there; None for nothing
    source: str | None = None  # where it was moved from
    made: int = 0  # how many of the folders above it did not exist
    modes: tuple[int | None, int | None] | None = None  # before and after, if only that changed

    @property
    def ends(self) -> list[str]:
        return [self.path, self.source] if self.source else [self.path]


class Conflict(Exception):
    """Its text says why the step was left."""


def missing_folders(path: Path) -> int:
    return next(count for count, folder in enumerate(path.parents) if os.path.lexists(folder))


class Swapper:
    """Make one on the event loop. Its methods block, and may run in a thread."""

    def __init__(self, host: Host) -> None:
        self.paths = Paths(host)
        self.folder = copies_folder(host)
        self.workspace = host.workspace

    def show(self, path: Path) -> str:
        return valid_unicode(self.workspace.show(path))

    def reverse(self, step: FileStep, attempt: Attempt) -> Reversed[FileStep] | Left:
        path = self.paths.real(step.path)
        origin = self.paths.real(step.source or step.path)
        name = self.show(origin)
        made = missing_folders(origin)
        try:
            if any(end.parent.resolve() != end.parent for end in (path, origin)):
                raise Conflict("its folder has become a link")
            way = self._move_back if step.source else self._reset if step.modes else self._swap
            inverse = way(step, attempt)
        except Conflict as conflict:
            return Left(name, f"{conflict}.{self._whereabouts(step)}")
        except OSError as error:
            reason = f"{error.strerror or error}.{self._whereabouts(step)}"
            return Left(name, reason, temporary=True)
        with suppress(OSError):  # one that holds something by now stays
            for folder in path.parents[: step.made]:
                folder.rmdir()
        inverse.made = made
        return Reversed(inverse, name, "Restored" if os.path.lexists(origin) else "Removed")

    def can_reverse(self, step: FileStep) -> bool:
        """Whether nothing has changed there since. A folder that is in use may still be left."""
        path = self.paths.real(step.path)
        if step.source:
            return os.path.lexists(path) and not os.path.lexists(self.paths.real(step.source))
        if step.modes:
            return disk.mode(path) in step.modes or disk.is_folder(path)
        wanted = disk.state(self.folder / step.kept) if step.kept else None
        if step.kept and not wanted:
            return False
        return step.after == ANYTHING or disk.state(path) in (step.after, wanted)

    def _reset(self, step: FileStep, attempt: Attempt) -> FileStep:
        assert step.modes
        path = self.paths.real(step.path)
        before, after = step.modes
        present = disk.mode(path)
        is_replaced = attempt.resumed and before is None and not disk.is_folder(path)
        if present != before and not is_replaced:
            # A folder that was made goes whatever its mode, which a kill may have left unset.
            is_made = before is None and present and stat.S_ISDIR(present)
            is_back = after is None and disk.is_folder(path)
            if present != after and not (is_made or is_back):
                raise Conflict("it has changed since")
            if is_made and os.listdir(path):
                raise Conflict("it is not empty")
            disk.set_mode(path, present, before)
        return FileStep(step.path, modes=(after, before))

    def _whereabouts(self, step: FileStep) -> str:
        if step.kept and os.path.lexists(copy := self.folder / step.kept):
            return f" The {'later' if step.undone else 'earlier'} version is {copy}."
        return ""

    def _move_back(self, step: FileStep, attempt: Attempt) -> FileStep:
        assert step.source
        path = self.paths.real(step.path)
        source = self.paths.real(step.source)
        # Unless a kill came between, what is at `source` may be another file of the owner's.
        is_back = attempt.resumed and os.path.lexists(source)
        if not os.path.lexists(path) and not is_back:
            raise Conflict(f"it is no longer at {self.show(path)}")
        if not os.path.lexists(source):
            if step.after and disk.state(path) != step.after:
                raise Conflict(f"{self.show(path)} has changed since")
            disk.move(path, source)
        elif os.path.lexists(path):
            if not (attempt.resumed and disk.state(path) == disk.state(source)):
                raise Conflict("something else is there now")
            disk.remove(path)  # a move between two drives was cut off
        return FileStep(step.source, source=step.path)

    def _swap(self, step: FileStep, attempt: Attempt) -> FileStep:
        path = self.paths.real(step.path)
        spare = attempt.spare
        copy = self.folder / step.kept if step.kept else None
        if not attempt.resumed:
            disk.remove(spare)  # a kill may have left one from an earlier undo
        elif not copy and step.after and disk.state(spare) == step.after != disk.state(path):
            return FileStep(
                step.path, kept=spare.name
            )  # done, and the next step may have filled it
        present = disk.state(path)
        wanted = disk.state(copy) if copy else None
        if copy and not wanted:
            if not (attempt.resumed and present):
                raise Conflict("its copy is gone")
            wanted = present  # the copy was never taken, or is back in its place
        if present != wanted:
            put_aside = attempt.resumed and not present and os.path.lexists(spare)
            if step.after not in (present, ANYTHING) and not put_aside:
                raise Conflict("it has changed since")
            _exchange(path, copy, spare)
        elif present and step.after and not os.path.lexists(spare):
            disk.copy(path, spare)  # nothing differs, so redo must not delete it
        return FileStep(step.path, wanted, kept=spare.name if os.path.lexists(spare) else None)


def _exchange(path: Path, copy: Path | None, spare: Path) -> None:
    """Put what is at `path` in `spare`, and `copy` in its place."""
    if os.path.lexists(path):
        disk.remove(spare)
        if copy and disk.is_file(copy) and disk.is_file(path):
            disk.copy(path, spare)
            write_atomically(path, copy)  # keeps a mode or a tag that the owner has set since
            return
        disk.move(path, spare)
    try:
        if copy:
            disk.move(copy, path)
    except OSError:
        if os.path.lexists(spare):
            disk.move(spare, path)
        raise
