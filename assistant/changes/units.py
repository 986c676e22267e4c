"""What undo takes back together or not at all: a git repository, or a database."""

import os
from collections.abc import Sequence
from pathlib import Path

from assistant.changes import databases, git
from assistant.changes.kinds import Left
from assistant.changes.swap import FileStep, Swapper


def hold_back(swapper: Swapper, steps: Sequence[FileStep]) -> dict[int, Left]:
    """Of steps in the order of their reversal, those that must be left, by their place."""
    ends = [[str(swapper.paths.real(end)) for end in step.ends] for step in steps]
    paths = {path for own in ends for path in own}
    bases = set(filter(databases.is_database, map(databases.main_file, paths)))
    in_use = databases.open_files() if bases else set()
    held: dict[int, Left] = {}
    for unit in (*_repositories(paths), *bases):
        members = [at for at, own in enumerate(ends) if any(_is_part(p, unit) for p in own)]
        reason = None
        if unit in in_use and unit in bases:
            reason = "another program has this database open."
        elif unit in bases and _has_foreign_log(unit, paths):
            reason = "another program has written to this database since."
        elif changed := _first_changed(swapper, [(steps[at], ends[at]) for at in members]):
            reason = f"{changed} has changed since, and its files go back together or not at all."
        if reason:
            left = Left(swapper.show(Path(unit)), reason, temporary=unit in bases & in_use)
            held |= dict.fromkeys(members, left)
    return held


def _repositories(paths: set[str]) -> set[str]:
    """The working trees, or bare repositories, whose refs or index are among the paths."""
    found = {path.partition("/.git/")[0] for path in paths if "/.git/" in path}
    others = (path.partition("/refs/")[0] for path in paths if "/refs/" in path)
    return found | {own for own in others if "/.git" not in own and git.is_directory(own)}


def _is_part(path: str, unit: str) -> bool:
    return path.startswith(f"{unit}/") or databases.main_file(path) == unit


def _has_foreign_log(database: str, paths: set[str]) -> bool:
    log = f"{database}-wal"
    return log not in paths and os.path.exists(log) and os.path.getsize(log) > 0


def _first_changed(swapper: Swapper, steps: Sequence[tuple[FileStep, list[str]]]) -> str | None:
    """Only the first step for a path meets the disk as it is now. Others meet what that leaves."""
    settled: set[str] = set()
    for step, ends in steps:
        near = {*ends, *(str(folder) for end in ends for folder in Path(end).parents)}
        if not near & settled and not swapper.can_reverse(step):
            return swapper.show(Path(ends[0]))
        if not step.modes:
            settled.update(ends)
        elif None in step.modes:
            settled.add(ends[0])
    return None
