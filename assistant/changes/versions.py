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


class NoSuchFile(ToolError):
    """The path is a folder's, or the record has no file by that name."""


def earlier_version(files: Files, path: Path) -> Version:
    """`path` is real. Raises unless there is a version, and the file is as that turn left it."""
    name = files.host.workspace.show(path)
    history = list(_steps_at(files, path))
    if path.is_dir() or (history and _is_of_a_folder(files, history[0][1])):
        raise NoSuchFile(f"{name} is a folder. Files go back one at a time.")
    if not history:
        raise NoSuchFile(f"No earlier version of {name} is kept. If it was moved, move it back.")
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


def moved_to(files: Files, path: Path) -> Path | None:
    """Where a file that is gone was last moved, if something is still there."""
    if path.exists():
        return None
    paths = Paths(files.host)
    source = paths.stored(path)
    changes = files.record.store.moving(files.name, source)
    steps = (step for change in changes for step in reversed(files.record.steps_of(change)))
    places = (paths.real(step.path) for step in steps if step.source == source and not step.undone)
    return next(filter(os.path.exists, places), None)


def replaced_in(files: Files, folder: Path) -> Iterator[Path]:
    """What was overwritten or deleted in a folder, at any depth, newest first. It may repeat."""
    paths = Paths(files.host)
    store = files.record.store
    holders = [paths.stored(path) for path in (folder, *folder.parents)]
    changes = store.under(files.name, f"{holders[0].rstrip('/')}/")
    changes += store.naming(files.name, holders)
    for change in sorted(changes, key=lambda change: -change.id):
        for step in files.record.steps_of(change):
            if step.kept and not step.undone:
                copy = files.folder / step.kept
                found = (paths.real(step.path) / own.relative_to(copy) for own in disk.walk(copy))
                yield from (path for path in found if folder in path.parents)


def deleted_by(files: Files, change: Change) -> list[Path]:
    if change.kind != files.name:
        return []
    paths = Paths(files.host)
    steps = files.record.steps_of(change)
    gone = (step for step in steps if step.kept and not (step.after or step.source or step.undone))
    return [paths.real(step.path) for step in gone]


def _is_of_a_folder(files: Files, step: FileStep) -> bool:
    return bool(step.kept and not step.after and disk.is_folder(files.folder / step.kept))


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
