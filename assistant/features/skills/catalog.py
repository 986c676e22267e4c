"""The skills that this workspace has, and whether each can run on this machine."""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from assistant.context.workspace import DOCUMENTS_SKILL
from assistant.core.errors import ToolError
from assistant.core.events import MessageReceived
from assistant.features.agents.claude_plugin import MANIFEST, ClaudePlugin, markdown_files
from assistant.features.skills import skill as files
from assistant.features.skills.config import SkillEntry, SkillsConfig
from assistant.features.skills.skill import Skill, strings
from assistant.runtime.catalog import Catalog, prompt_list
from assistant.runtime.session import Session

FOLDERS = ("skills", ".agents/skills", ".claude/skills")
COMMANDS = ".claude/commands"
PROMPT_BYTES = 4000
TITLE = "Skills (when one fits, load it with Skill and follow it):"


class SkillCatalog(Catalog[Skill]):
    kind = "skill"
    _config: dict[str, SkillEntry] = {}  # as it was at the last scan
    _plugins: list[ClaudePlugin] = []  # those that the last scan found

    def directories(self) -> list[Path]:
        root = self.runtime.workspace.root
        names = self.runtime.settings.of(SkillsConfig).skills.directories
        return [*(root / Path(name).expanduser() for name in names), *self.bundled()]

    @cached_property
    def _linked(self) -> list[Path]:
        """Skills that links in the workspace lead to."""
        root = self.runtime.workspace.root
        folders = (entry.path.parent for entry in self.entries if entry.path.is_relative_to(root))
        return [real for folder in folders if not (real := folder.resolve()).is_relative_to(root)]

    def readable(self) -> list[Path]:
        """The folders outside the workspace that hold skills and their scripts."""
        return [*self.directories(), *self._linked]

    def invalidate(self) -> None:
        super().invalidate()
        self.__dict__.pop("_linked", None)

    def bundled(self) -> list[Path]:
        return super().bundled() or [DOCUMENTS_SKILL]

    def files(self) -> Iterable[str]:
        self._config = self.runtime.settings.of(SkillsConfig).skills.entries
        own = (files.in_skills_folder(f"{self.runtime.workspace.root}/{name}") for name in FOLDERS)
        others = (files.find(str(folder)) for folder in self.directories())
        commands = [self.runtime.workspace.root / COMMANDS]
        commands += [folder for folder in self.directories() if folder.name == "commands"]
        found = chain(*own, *others, *(map(str, markdown_files(folder)) for folder in commands))
        self._plugins = []
        for file in dict.fromkeys(found):
            if file.endswith(MANIFEST):
                self._plugins.append(plugin := ClaudePlugin(Path(file).parents[1]))
                if not (plugin.problem or plugin.unused()):
                    continue  # its entry is only there to say what is wrong
            yield file

    def claude_plugins(self) -> list[ClaudePlugin]:
        if self._entries is None:
            self.fresh()
        return self._plugins

    def parse(self, path: Path) -> Skill:
        return files.read(path)

    def get(self, name: str) -> Skill:
        """By its name, or else by one that Claude Code has for it."""
        names = {name.lower(): skill.name for skill in self.entries for name in skill.aliases}
        names |= {skill.name.lower(): skill.name for skill in self.entries}
        return super().get(names.get(name.lower(), name))

    def render(self) -> str:
        usable = {s.name: s.description for s in self.entries if s.for_model and not s.reason}
        return prompt_list(TITLE, usable, PROMPT_BYTES)

    def check_requirements(self, entry: Skill) -> Skill:
        if not entry.openclaw and entry.name not in self._config:
            return entry
        return replace(entry, reason=" ".join(self._unmet_needs(entry)) or None)

    def _settings(self, skill: Skill) -> SkillEntry | None:
        return self._config.get(skill.name) or self._config.get(str(skill.openclaw.get("skillKey")))

    def variables(self, skill: Skill) -> dict[str, str]:
        """The environment variables that the owner has given this skill in config.yaml."""
        # By its name alone: with `skillKey`, a skill could claim another's secrets.
        own = self._config.get(skill.name) or SkillEntry()
        primary = skill.openclaw.get("primaryEnv")
        return ({str(primary): own.api_key} if primary and own.api_key else {}) | own.env

    def _unmet_needs(self, skill: Skill) -> Iterator[str]:
        own = self._settings(skill)
        if own and not own.enabled:
            yield "It is switched off in config.yaml."
        elif (systems := strings(skill.openclaw.get("os"))) and sys.platform not in systems:
            yield f"It runs only on {' or '.join(systems)}."
        elif skill.openclaw.get("always") is not True:
            if missing := [name for name in skill.requires("bins") if not self._has(name)]:
                yield f"It needs {' and '.join(missing)} on the PATH."
            if (choices := skill.requires("anyBins")) and not any(map(self._has, choices)):
                yield f"It needs {' or '.join(choices)} on the PATH."
            given = self.runtime.settings.env | self.variables(skill)
            if missing := [name for name in skill.requires("env") if not given.get(name)]:
                yield f"It needs {' and '.join(missing)}: see skills.entries.{skill.name}.env."
            if (keys := skill.requires("config")) and not own:
                yield (
                    f"It needs OpenClaw's setting {' and '.join(keys)}. To use it anyway, set "
                    f"skills.entries.{skill.name}.enabled."
                )

    def _has(self, program: str) -> bool:
        return bool(shutil.which(program)) or self._runs_in_sandbox(program)

    def _runs_in_sandbox(self, program: str) -> bool:
        from assistant.permissions.sandbox import toolchain

        return bool(toolchain.which(program, self.runtime.home))

    def started_by(self, message: MessageReceived) -> tuple[Skill, str] | None:
        """The skill that this message is the owner's slash command for, and its arguments."""
        typed = re.fullmatch(r"/(?:skill\s+/?)?([\w:-]+)\s*(.*)", message.text.strip(), re.S | re.I)
        if not typed or message.author != "owner":
            return None
        try:
            skill = self.get(typed[1])
        except ToolError:
            return None
        # A command of the same name comes first, and attaches no skill.
        return (skill, typed[2]) if f'<skill name="{skill.name}"' in message.attached else None

    def instructions(self, session: Session, skill: Skill, arguments: str) -> str:
        variables = {
            "CLAUDE_PROJECT_DIR": str(self.runtime.workspace.root),
            "CLAUDE_SESSION_ID": session.name,
        }
        text = skill.instructions(arguments.strip(), variables)
        programs = (*skill.requires("bins"), *skill.requires("anyBins"))
        if outside := [p for p in programs if shutil.which(p) and not self._runs_in_sandbox(p)]:
            text += f"\nRun {' and '.join(outside)} with sandbox=false: the sandbox lacks it."
        handed = {*self.variables(skill), *self.runtime.config.permissions.secrets}
        if withheld := [name for name in skill.requires("env") if name not in handed]:
            text += (
                f"\nSandboxed commands do not get {' or '.join(withheld)} until the owner names it "
                f"under skills.entries.{skill.name}.env in config.yaml."
            )
        return text
