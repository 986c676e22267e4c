"""Copying skills into the workspace from a folder, a zip or git. Nothing in them is run."""

import asyncio
import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

from assistant import processes
from assistant.core.errors import UsageError, YabbyError
from assistant.features.agents.claude_plugin import MANIFEST, ClaudePlugin, markdown_files
from assistant.features.skills import skill as files
from assistant.features.skills.api import InstallReport
from assistant.features.skills.archive import unpack
from assistant.features.skills.skill import Skill

MAX_BYTES = 100 * 2**20  # of one skill
MAX_FILES = 5000
CLONE_SECONDS = 300
_ADDRESS = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
_PAGE = re.compile(r"(https://github\.com/[^/]+/[^/]+)/(?:tree|blob)/([^/]+)/?(.*)")


async def fetch(source: str, staging: Path) -> Path:
    """The folder that holds the skills. GitHub's address of a folder works too."""
    if not _ADDRESS.match(source):
        path = Path(source).expanduser()
        if path.is_file() and zipfile.is_zipfile(path):
            path = await asyncio.to_thread(unpack, path, staging, MAX_FILES, MAX_BYTES)
        return _folder(path, source)
    page = _PAGE.fullmatch(source)
    url, branch, inner = page.groups() if page else (source, "", "")
    if not shutil.which("git"):
        raise UsageError("Installing from an address needs git.")
    target = staging / (re.sub(r"\.git$|[^\w-]", "", url.rstrip("/").rpartition("/")[2]) or "skill")
    clone = ["git", "-c", "core.hooksPath=/dev/null", "clone", "--quiet", "--depth=1"]
    if branch:
        clone.append(f"--branch={branch}")
    clone += ["--", url, str(target)]
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    done = await processes.run(clone, staging, env, CLONE_SECONDS)
    if done.code != 0:
        raise YabbyError(f"git could not fetch it: {done.stderr.strip() or 'it took too long.'}")
    if not (target / inner).resolve().is_relative_to(target.resolve()):
        raise UsageError(f"{source} leads out of its repository.")
    return _folder(target / inner, source)


def _folder(path: Path, source: str) -> Path:
    path = path.parent if path.name.lower() == "skill.md" else path
    if not path.is_dir():
        raise UsageError(f"{source} is neither a folder, a whole zip file nor a git address.")
    return path.resolve()


def skills_in(folder: Path, only: Collection[str]) -> list[Skill]:
    """A plugin counts as one, and is installed whole, unless `only` names a skill in it."""
    roots = [folder, folder / ".claude/skills", folder / ".agents/skills"]
    paths = (Path(file) for root in roots for file in files.find(str(root)))
    wanted = {name.lower() for name in only}
    found: dict[str, Skill] = {}
    # A link could pass off one of the owner's own files as part of a skill.
    for path in (path for path in paths if path.resolve() == path):
        if path.match(MANIFEST):
            skill = _whole(ClaudePlugin(path.parents[1]))
            found[skill.name] = skill
            continue
        skill = files.read(path)
        in_plugin = skill.plugin_root and Path(skill.plugin_root).is_relative_to(folder)
        is_named = skill.name.lower() in wanted and path.name.lower() == "skill.md"
        if not in_plugin or is_named or path.parent == Path(skill.plugin_root):
            found.setdefault(skill.name, skill)
    return [*found.values(), *(_left_behind(folder) if not only else ())]


def _whole(plugin: ClaudePlugin) -> Skill:
    return Skill(
        name=files.plain_name(plugin.name),
        path=plugin.root / MANIFEST,
        description=plugin.description,
        reason=plugin.problem,
        ignored=plugin.unused(),
        folder_to_install=plugin.root,
    )


def _left_behind(folder: Path) -> Iterator[Skill]:
    """Commands and agents that belong to no skill or plugin."""
    if (folder / MANIFEST).exists() or (folder / "SKILL.md").exists():
        return
    for name in ("commands", "agents", ".claude/commands", ".claude/agents"):
        if found := markdown_files(folder / name):
            target = f".claude/{Path(name).name}/"
            why = f"These are not skills. To use them, copy them to {target} in the workspace."
            yield Skill(name=f"{name}/", path=found[0], reason=why, folder_to_install=folder / name)


def contents(skill: Skill) -> Iterator[Path]:
    """Its files, without links or git's own."""
    count = size = 0
    for folder, folders, names in os.walk(skill.folder):
        folders[:] = sorted(name for name in folders if name != ".git")
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file() and not path.is_symlink():
                count += 1
                size += path.stat().st_size
                if count > MAX_FILES or size > MAX_BYTES:
                    limit = f"{MAX_FILES:,} files or {MAX_BYTES >> 20} MB"
                    raise UsageError(f"{skill.name} is over the limit of {limit}.")
                yield path


def describe(skill: Skill) -> InstallReport:
    def is_script(path: Path) -> bool:
        return os.access(path, os.X_OK) or path.suffix in (".py", ".sh", ".js", ".mjs", ".ts")

    folder = skill.folder
    paths = list(contents(skill))
    return {
        "name": skill.name,
        "description": skill.description,
        "files": [str(path.relative_to(folder)) for path in paths],
        "scripts": [str(path.relative_to(folder)) for path in paths if is_script(path)],
        "requires": [name for key in ("bins", "anyBins", "env") for name in skill.requires(key)],
        "ignored": skill.ignored,
        "reason": skill.reason,
        "installed": False,
    }


def copy(skill: Skill, target: Path, spare: Path) -> None:
    """Whole or not at all. A version that it replaces is moved to `spare`."""
    draft = target.with_name(f".{os.urandom(4).hex()}.tmp")
    try:
        for path in list(contents(skill)):
            copied = draft / path.relative_to(skill.folder)
            copied.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copied)
            copied.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
        if os.path.lexists(target):
            spare.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(target, spare)
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
