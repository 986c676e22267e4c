"""Finding what one file held before the last turn that changed it."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from assistant.changes import disk
from assistant.changes.files import Files
from assistant.changes.paths import Paths
from assistant.changes.store import Change
from assistant.changes.swap import ANYTHING, FileStep
from assistant.core.errors import ToolError


class Version(Struct):
    copy: Path  # in the record's folder
    label: str  # of the change that replaced it


def earlier_version(files: Files, path: Path) -> Version:
    """`path` is real. Raises unless there is a version, and the file is as that turn left it."""
    name = files.host.workspace.show(path)
    history = list(_steps_at(files, path))
    if not history:
        raise ToolError(f"No earlier version of {name} is kept. If it was moved, move it back.")
    newest, last = history[0]
    if last.after not in (disk.state(path), ANYTHING):
        raise ToolError(f"{name} has changed or moved since that turn, so it was left as it is.")
    change, first = [pair for pair in history if _is_same_turn(pair[0], newest)][-1]
    if not first.kept:
        raise ToolError(f"{name} did not exist before that turn. To take it back, delete it.")
    copy = Path(os.path.realpath(files.folder), first.kept)
    # A link in a deleted folder may lead anywhere.
    if not disk.is_file(copy) or Path(os.path.realpath(copy)) != copy:
        raise ToolError(f"{name} was no plain file, or its copy is gone. /undo takes back a turn.")
    return Version(copy, change.label)


def _is_same_turn(one: Change, other: Change) -> bool:
    if one.session is None:  # it stands alone
        return one.id == other.id
    return (one.session, one.turn) == (other.session, other.turn)


def _steps_at(files: Files, path: Path) -> Iterator[tuple[Change, FileStep]]:
    """Those that wrote or deleted the file and still stand, newest first."""
    paths = Paths(files.host)
    own = paths.stored(path)
    inside = {paths.stored(folder): path.relative_to(folder) for folder in path.parents}
    for change in files.record.store.naming(files.name, [own, *inside]):
        for step in reversed(files.record.steps_of(change)):
            if step.undone or step.source or step.modes:
                continue
            if step.path == own:
                yield change, step
            elif step.path in inside and step.kept:  # it may have gone with its folder
                kept = f"{step.kept}/{inside[step.path]}"
                if os.path.lexists(files.folder / kept):
                    yield change, FileStep(own, kept=kept)
