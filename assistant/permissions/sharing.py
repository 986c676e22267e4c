"""Trust is given to a folder: offering one, and showing it to the sandbox."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.core.errors import ToolError
from assistant.core.events import Share
from assistant.core.messages import ToolCall
from assistant.permissions import folders, grants, rules
from assistant.permissions.caller import Environment
from assistant.permissions.needs import Reads, Writes, entry
from assistant.permissions.places import Places, within

if TYPE_CHECKING:
    from assistant.permissions.gate import Gate
    from assistant.permissions.policy import Policy


def folder_asked_for(policy: Policy, file: Reads | Writes) -> Path | None:
    """None for a command outside the sandbox, which no shared folder would cover."""
    return None if policy.runs and not policy.confined else policy.places.folder_of(file.real)


def rules_for(folder: Path, changes: bool) -> list[str]:
    """What stands for a shared folder in a grant to a job or a turn."""
    names = ("Read", "Edit") if changes else ("Read",)
    return [rules.for_path(name, folder, inside=True) for name in names]


def offers(policy: Policy, asked: Sequence[rules.Subject]) -> list[Share]:
    """The folders that a question is about."""
    changes: dict[Path, bool] = {}
    for file in (subject for subject in asked if isinstance(subject, Reads | Writes)):
        if folder := folder_asked_for(policy, file):
            changes[folder] = changes.get(folder, False) or isinstance(file, Writes)
    shares: dict[Path, Share] = {}
    for folder, own in sorted(changes.items()):  # outer ones first, since they may hold the others
        holders = (s for path, s in shares.items() if within(folder, [path]) and s.changes >= own)
        share = next(holders, None) or shares.setdefault(folder, Share(folders.spelt(folder), own))
        share.rules += rules_for(folder, own)
    return list(shares.values())


def lendable(environment: Environment, named: Iterable[Path]) -> list[Path]:
    """The folders that a command names, where they really are, apart from the workspace."""
    if not (named := list(named)):
        return []
    places = Places(environment)
    # A link in scratch/ could be swapped between the gate's look and the command's start.
    steady = (
        path
        for path in named
        if not any(within(entry(part), [places.scratch]) for part in (path, *path.parents))
    )
    real = dict.fromkeys(Path(os.path.realpath(path)) for path in steady)
    found = [folder for folder in real if not within(folder, [places.workspace])]
    for folder in (folder for folder in found if not within(folder, places.writable)):
        if not folder.is_dir():
            raise ToolError(f"{folder} is not a folder. In `folders`, name one that exists.")
        if folders.home().is_relative_to(folder) or not _is_showable(folder):
            raise ToolError(f"The sandbox cannot have all of {folder}. Name the folders you need.")
        if places.credential(folder):
            raise ToolError(f"{folder} holds keys or passwords, which the sandbox never sees.")
    return found


def opened_by_rules(gate: Gate) -> list[Path]:
    """The files and whole folders that allow rules and this turn's grants open to Read."""
    for_turn = grants.for_this_turn(gate.lineage, ToolCall("", "Bash"))
    found: list[Path] = []
    for rule in (*gate.allow, *(rule for grant in for_turn for rule in grant.rules)):
        name, pattern = rules.split(rule)
        if name in rules.READING and pattern:
            found += rules.whole_paths(pattern, gate.places.workspace)
    return [path for path in dict.fromkeys(found) if _is_showable(path) and os.path.exists(path)]


def _is_showable(path: Path) -> bool:
    """The sandbox has its own /tmp, processes and devices."""
    return not (folders.is_the_kernels(path) or Path("/tmp").resolve().is_relative_to(path))
