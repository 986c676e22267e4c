"""Which folders are shared, which are the owner's alone, and which hold instructions."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from string import Template

from assistant.file_imports import imports_of
from assistant.files import with_tilde
from assistant.permissions import credentials, envfiles, folders, githooks
from assistant.permissions.caller import Environment
from assistant.permissions.rules import relative, split
from assistant.permissions.shell.programs import INTERPRETERS

MEMORY = ("MEMORY.md", "USER.md")
PERSONA_MEMORY = "memory/personas"  # a file for each persona that keeps its own MEMORY.md
_FILES = ("AGENTS.md", "CLAUDE.md", "SOUL.md", "IDENTITY.md", "TOOLS.md", "HEARTBEAT.md")
_FOLDERS = ("skills", "agents", "workflows")
PROJECT_FILES = ("AGENTS.md", "CLAUDE.md")
_INSTRUCTIONS = {name.casefold() for name in (*_FILES, *_FOLDERS)}


def within(path: Path, roots: Iterable[Path], any_case: bool = False) -> bool:
    if any_case:
        return any(relative(str(path), str(root), any_case) is not None for root in roots)
    return bool(those_within([path], roots))


def those_within(paths: Iterable[Path], roots: Iterable[Path]) -> list[Path]:
    prefixes = tuple(str(root).rstrip("/") + "/" for root in roots)
    return [path for path in paths if f"{path}/".startswith(prefixes)]


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _scripts_in(line: str, workspace: str) -> list[str]:
    """The words that name a program by its path, or the script that an interpreter is given."""
    line = re.sub(
        r"\$\{?CLAUDE_PROJECT_DIR\}?", lambda _: workspace, re.sub(r"['\"]|:\*$", "", line)
    )
    found = []
    for command in re.split(r"[;&|\n]", re.sub(r"\$\{?HOME\b\}?", "~", line)):
        program, *rest = command.split() or [""]
        if "/" in program:
            found.append(program)
        if INTERPRETERS.fullmatch(name := os.path.basename(program)) or name in ("uv", "npx"):
            found += [word for word in rest if word[0] != "-" and word != "run"][:1]
    return found


class Places:
    """As they are now: make one for each call. Its methods take paths with no links left."""

    def __init__(self, environment: Environment) -> None:
        self.plugins = environment.plugins
        self.settings = environment.settings
        self.home = self.settings.home
        self.workspace = self.settings.workspace
        self.opened: list[Path] = []  # what the gate has allowed this call to read, by name
        self._imports: dict[Path, list[Path]] = {}  # by the folder of the file that imports them
        self._hooks: dict[Path, list[Path]] = {}  # by the working tree
        self.lent: list[Path] = []  # writable for this call alone; set it before any other use
        self.ruled: list[Path] = []  # what rules open to reading, for the sandbox; likewise
        self._offered: dict[Path, Path | None] = {}

    @cached_property
    def scratch(self) -> Path:
        return _real(self.workspace / "scratch")

    def _folders(self, names: list[str]) -> list[Path]:
        plain = (os.path.expanduser(with_tilde(name).removesuffix("/**")) for name in names)
        return [_real(self.workspace / name) for name in plain]

    @cached_property
    def writable(self) -> list[Path]:
        own = self._folders(self.settings.config.permissions.writable)
        return [self.workspace, *own, *(path for path in self.lent if not within(path, own))]

    @cached_property
    def shared(self) -> list[Path]:
        return [*self.writable, *self._folders(self.settings.config.permissions.directories)]

    @cached_property
    def linked(self) -> list[Path]:
        """Instructions that the owner keeps somewhere else."""
        found = [f"{self.workspace}/{name}" for name in (*_FILES, *_FOLDERS)]
        for folder in filter(os.path.isdir, found[len(_FILES) :]):
            found += (entry.path for entry in os.scandir(folder) if entry.is_symlink())
        extras = (folder for plugin in self.plugins for folder in plugin.readable_folders())
        return [*map(_real, filter(os.path.islink, found)), *map(_real, extras)]

    @cached_property
    def memory(self) -> list[Path]:
        named = [self.workspace / name for name in MEMORY]
        return [*named, *map(_real, filter(os.path.islink, named))]

    @cached_property
    def readable(self) -> list[Path]:
        return [*self.shared, *self.linked, *self.memory, *self.ruled]

    @cached_property
    def own(self) -> list[Path]:
        """The home folder, and its files that are links into a folder of dotfiles."""
        links = filter(os.path.islink, (self.home.config, self.home.env, self.home.jobs))
        return [self.home.root, *map(_real, links)]

    @cached_property
    def credentials(self) -> list[Path]:
        """The usual places for them, apart from those that are shared by their own name."""
        shared = set(self.shared)
        return [path for path in credentials.usual_places() if path not in shared]

    def credential(self, path: Path, any_name: bool = False) -> Path | None:
        """The key or store of keys that a path is or lies in, unless the owner named just that."""
        if within(path, [self.scratch]):
            return None
        found = credentials.usual_place_of(path) or credentials.recognise(path, any_name)
        if not found and envfiles.is_env_file(path.name) and envfiles.read(path) is None:
            found = path  # its values cannot be masked
        named = (folder for folder in (*self.shared, *self.opened) if within(path, [folder]))
        if found and any(within(folder, [found]) for folder in named):
            return None
        return found

    @cached_property
    def scripts(self) -> list[Path]:
        """What hooks, servers, jobs and allow rules run with all the owner's access."""
        config = self.settings.config
        hooks = (hook for own in config.hooks.values() for group in own for hook in group.hooks)
        env = self.settings.env | {"CLAUDE_PROJECT_DIR": str(self.workspace)}

        def fill(command: str) -> str:
            return Template(command).safe_substitute(env)

        lines = [
            *(" ".join([fill(hook.command), *(hook.args or ())]) for hook in hooks),
            *(rule for name, rule in map(split, config.permissions.allow) if name == "bash"),
            *(line for plugin in self.plugins for line in plugin.unconfined_commands()),
        ]
        names = (name for line in lines for name in _scripts_in(line, str(self.workspace)))
        return [path for path in self._folders(list(names)) if not os.path.isdir(path)]

    def is_protected(self, path: Path) -> bool:
        if within(path, [self.workspace]):
            return path in self.own
        return within(path, self.own, any_case=True)

    def is_readable(self, path: Path) -> bool:
        shared = within(path, [self.workspace]) or within(path, self.readable)
        return shared and not self.credential(path)

    def is_memory(self, path: Path) -> bool:
        return within(path, [*self.memory, _real(self.workspace / PERSONA_MEMORY)], any_case=True)

    def folder_of(self, path: Path) -> Path | None:
        """The folder to offer for it: one that is shared for reading stays the same folder."""
        folder = path if os.path.isdir(path) else path.parent
        if folder not in self._offered:
            offered = folders.to_share(folder)
            shared = (own for own in self.shared if within(folder, [own]))
            inner = [own for own in shared if offered and within(own, [offered])]
            self._offered[folder] = max(inner, key=lambda own: len(own.parts), default=offered)
        return self._offered[folder]

    def is_attachment(self, path: Path) -> bool:
        """Whether it is among a session's files, which Yabby keeps in a dot-folder."""
        kept = self.workspace / ".yabby"
        return any(above.parent == kept and above.name.isdigit() for above in path.parents)

    def instructs(self, path: Path) -> bool:
        """Whether the assistant or another program takes orders from it."""
        shared = (relative(str(path), str(folder)) for folder in self.shared)
        nearest = min((left for left in shared if left is not None), key=len, default=None)
        if nearest is None and (offered := self.folder_of(path)):  # a turn or a job may have it
            nearest = relative(str(path), str(offered))
        if nearest is not None and any(name.startswith(".") for name in nearest.split("/")):
            return True
        left = relative(str(path), str(self.workspace), any_case=True)
        if left is not None and left.partition("/")[0].casefold() in {"", *_INSTRUCTIONS}:
            return True
        if left is None and path.name.casefold() in map(str.casefold, PROJECT_FILES):
            return True
        if within(path, [*self.linked, *self.scripts], any_case=True):
            return True
        if within(path, [self.scratch]) or self.is_memory(path):  # these have their own rules
            return False
        if within(path, self.git_hooks(path.parent), any_case=True):
            return True
        brought_in = (*self.imports(path.parent), *self.git_hooks(path.parent))
        return any(within(one, [path], any_case=True) for one in brought_in)

    def imports(self, folder: Path) -> Iterator[Path]:
        """What each AGENTS.md and CLAUDE.md that applies there imports, or is a link to."""
        for outer in {*self.shared, folder, *folder.parents}:
            if outer not in self._imports:
                files = [outer / name for name in PROJECT_FILES]
                found = [one for file in files for one in imports_of(file)]
                found += filter(os.path.islink, files)
                self._imports[outer] = [*found, *map(_real, found)]
            yield from self._imports[outer]

    def git_hooks(self, folder: Path) -> Iterator[Path]:
        """The files and folders of hooks, for each repository that the folder lies in."""
        for tree in (folder, *folder.parents):
            if tree not in self._hooks:
                self._hooks[tree] = githooks.of(tree)
            yield from self._hooks[tree]
