"""Skills and subagents: listing them, and installing skills."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.core.turn import new_id
from assistant.features.agents.catalog import AgentCatalog
from assistant.features.skills import install as installing
from assistant.features.skills.library import Library
from assistant.runtime.catalog import Entry
from assistant.runtime.runtime import Runtime


def list_(runtime: Runtime) -> list[Json]:
    """Each has `name`, `description`, `path`, `available`, `reason` (null if it is available) and
    `ignored`, the keys of its file that have no effect here."""
    return [_row(skill) for skill in runtime.service(Library).fresh()]


def agents(runtime: Runtime) -> list[Json]:
    """The subagents, in the same form."""
    return [_row(agent) for agent in runtime.service(AgentCatalog).fresh()]


def _row(entry: Entry) -> Json:
    return {
        "name": entry.name,
        "description": entry.description,
        "path": str(entry.path),
        "available": entry.reason is None,
        "reason": entry.reason,
        "ignored": entry.ignored,
    }


async def install(
    runtime: Runtime,
    source: str,
    only: Sequence[str] = (),
    replace: bool = False,
    dry_run: bool = False,
) -> list[Json]:
    """Copy the skills in a folder (an absolute path) or at a git address, and announce "skills".

    Each has `name`, `description`, `files`, `scripts`, `requires`, `ignored`, `installed`, and a
    `reason` if it was left out or cannot run. `dry_run` only tells what is there.
    """
    root, library = runtime.workspace.root, runtime.service(Library)
    with tempfile.TemporaryDirectory() as staging:
        folder = await installing.fetch(source, Path(staging))
        if not (skills := await asyncio.to_thread(installing.survey, folder)):
            raise UsageError(f"There is no SKILL.md in {source}.")
        wanted = set(map(str.lower, only))
        if missing := wanted - {skill.name.lower() for skill in skills}:
            raise UsageError(f"{source} has no skill called {' or '.join(sorted(missing))}.")
        skills = [skill for skill in skills if skill.name.lower() in wanted or not only]
        rows = await asyncio.to_thread(lambda: list(map(installing.describe, skills)))
        present = {entry.name.lower(): entry.path.parent for entry in reversed(library.fresh())}
        for skill, row in zip(skills, rows, strict=True):
            target = present.get(skill.name.lower(), root)
            if not target.parent.is_relative_to(root / "skills"):
                target = root / "skills" / skill.name
            if os.path.lexists(target) and not replace:
                row["reason"] = (
                    row["reason"] or f"{target} is there already; --replace replaces it."
                )
            row["installed"] = not row["reason"] and not dry_run
            if row["installed"]:
                spare = runtime.workspace.kept / "replaced" / f"{skill.name}-{new_id()}"
                await asyncio.to_thread(installing.copy, skill, target, spare)
            row["reason"] = row["reason"] or library.check_requirements(skill).reason
    runtime.changed("skills")
    return rows
