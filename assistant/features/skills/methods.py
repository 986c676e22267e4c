"""Skills and subagents: listing them, and installing skills."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from assistant.core.errors import UsageError
from assistant.core.turn import new_id
from assistant.features.agents.catalog import AgentCatalog
from assistant.features.skills import install as installing
from assistant.features.skills.api import CatalogItem, InstallReport, SkillsApi
from assistant.features.skills.catalog import SkillCatalog
from assistant.features.skills.skill import Skill
from assistant.runtime.catalog import CatalogEntry
from assistant.runtime.runtime import Runtime


class SkillsMethods(SkillsApi):
    def __init__(self, runtime: Runtime, skills: SkillCatalog, subagents: AgentCatalog) -> None:
        self.runtime = runtime
        self.skills = skills
        self.subagents = subagents

    async def list_(self) -> list[CatalogItem]:
        return [_item(skill) for skill in self.skills.fresh()]

    async def agents(self) -> list[CatalogItem]:
        self.skills.invalidate()  # it finds the plugins
        return [_item(agent) for agent in self.subagents.fresh()]

    async def install(
        self, source: str, only: Sequence[str] = (), replace: bool = False, dry_run: bool = False
    ) -> list[InstallReport]:
        with tempfile.TemporaryDirectory() as staging:
            folder = await installing.fetch(source, Path(staging))
            found = await asyncio.to_thread(installing.skills_in, folder, only)
            skills = _chosen(found, only, source)
            reports = await asyncio.to_thread(lambda: list(map(installing.describe, skills)))
            present = self.skills.fresh()
            for skill, report in zip(skills, reports, strict=True):
                target = self._target(skill, present)
                if not report["reason"] and os.path.lexists(target) and not replace:
                    report["reason"] = f"{target} is there already; --replace replaces it."
                if not report["reason"] and not dry_run:
                    spare = self.runtime.workspace.kept / "replaced" / f"{skill.name}-{new_id()}"
                    await asyncio.to_thread(installing.copy, skill, target, spare)
                    report["installed"] = True
                report["reason"] = report["reason"] or self.skills.check_requirements(skill).reason
        self.skills.invalidate()
        self.subagents.invalidate()
        self.runtime.changed("skills")
        return reports

    def _target(self, skill: Skill, present: list[Skill]) -> Path:
        """The folder of the skill with its name, if that is under skills/, or else a new one."""
        root = self.runtime.workspace.root / "skills"
        namesake = next((one for one in present if one.name.lower() == skill.name.lower()), None)
        if namesake and not namesake.plugin_root and root in namesake.path.parent.parents:
            return namesake.path.parent
        return root / skill.name


def _chosen(skills: list[Skill], only: Sequence[str], source: str) -> list[Skill]:
    if not skills:
        raise UsageError(f"There is no SKILL.md in {source}.")
    wanted = {name.lower() for name in only}
    if missing := wanted - {skill.name.lower() for skill in skills}:
        raise UsageError(f"{source} has no skill called {' or '.join(sorted(missing))}.")
    return [skill for skill in skills if not only or skill.name.lower() in wanted]


def _item(entry: CatalogEntry) -> CatalogItem:
    return CatalogItem(
        name=entry.name,
        description=entry.description,
        path=str(entry.path),
        available=entry.reason is None,
        reason=entry.reason,
        ignored=entry.ignored,
    )
