"""One SKILL.md: the Agent Skills format, with what Claude Code and OpenClaw add to it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assistant.config.file_names import lookalikes, why_a_copy
from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.core.text import shorten
from assistant.features.agents.claude_plugin import MANIFEST, ROOT_VARIABLE, ClaudePlugin
from assistant.runtime.catalog import CatalogEntry
from assistant.runtime.front_matter import FrontMatter
from assistant.runtime.slash import split_arguments

MAX_DEPTH = 6
_METADATA_KEYS = ("yabby", "openclaw", "clawdbot", "moltbot", "clawdis")
_ZIPPED = (".skill", ".zip")
_SKIPPED = ("node_modules", "__pycache__", "readme.md")
_IGNORED = ("allowed-tools", "hooks")  # a skill never widens its own permissions
_SLOT = re.compile(r"\\(\$\w+)|\$ARGUMENTS\[(\d+)\]|\$\{(\w+)\}|\$(\w+)|\{baseDir\}")
_INLINE_SHELL = re.compile(r"(?<!\S)!`([^`\n]+)`|^```!\n(.*?)\n```", re.MULTILINE | re.DOTALL)


class Skill(CatalogEntry):
    for_model: bool = True
    for_owner: bool = True  # as a slash command
    hint: str = ""
    arguments: list[str] = []  # names for $city and the like
    openclaw: Json = {}  # its `metadata.openclaw`: what it needs of the machine
    agent: str | None = None  # the subagent to run it in
    model: str = ""
    without: list[str] = []  # tools that are off while it runs
    tool: str = ""  # the tool that its slash command stands for
    aliases: list[str] = []  # as Claude Code calls it: by its folder, or after its plugin
    plugin_root: str = ""
    folder_to_install: Path | None = None  # where the entry stands for more, such as a plugin

    @property
    def folder(self) -> Path:
        return self.folder_to_install or self.path.parent

    def requires(self, key: str) -> list[str]:
        needs = self.openclaw.get("requires")
        return strings(needs.get(key)) if isinstance(needs, dict) else []

    def instructions(self, given: str, variables: dict[str, str]) -> str:
        """The body as the model should read it, for the arguments `given`."""
        words = split_arguments(given)
        named = dict.fromkeys(self.arguments, "") | dict(zip(self.arguments, words, strict=False))
        named["ARGUMENTS"] = given
        # OpenClaw has no arguments: in its skills, $1 is part of some command.
        numbered = not self.openclaw or bool(self.hint or self.arguments)
        places = {str(place): word for place, word in enumerate(words)}
        folder = str(self.path.parent)
        variables = variables | {"CLAUDE_SKILL_DIR": folder}
        if self.plugin_root:
            variables[ROOT_VARIABLE] = self.plugin_root

        def fill(slot: re.Match[str]) -> str:
            escaped, index, variable, name = slot.groups()
            if escaped:
                is_slot = escaped[1:] in named or (numbered and escaped[1].isdecimal())
                return escaped if is_slot else slot[0]
            if index or (name and name.isdecimal() and numbered):
                return places.get(index or name, slot[0])
            if variable:
                return variables.get(variable, slot[0])
            if name:
                return named.get(name, slot[0])
            return folder

        # Loading a skill runs nothing: its commands go through the gate like any other.
        body = _INLINE_SHELL.sub(lambda m: f"[run with Bash: {m[1] or m[2]}]", self.body)
        body = _SLOT.sub(fill, body)
        if given and "$ARGUMENTS" not in self.body:
            body += f"\n\nARGUMENTS: {given}"
        return f'<skill name="{self.name}" folder="{folder}">\n{body}\n</skill>'


def strings(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]


def read(path: Path) -> Skill:
    """Never raises: a file that cannot be used gives a skill with a reason."""
    if path.match(MANIFEST):
        return _unused_parts(ClaudePlugin(path.parents[1]))
    plugin = ClaudePlugin.around(path)
    is_skill = path.name.lower() == "skill.md"
    if not is_skill and not _is_command(path, plugin):
        return _misplaced(path)
    usual_name = path.parent.name if is_skill else path.stem
    try:
        front_matter = FrontMatter(path)
        skill = _read(front_matter, (is_skill and front_matter.text("name")) or usual_name)
    except ConfigError as error:
        return Skill(name=usual_name, path=path, reason=str(error))
    if is_skill:
        skill.aliases.append(usual_name)
    elif path.parent.name != "commands":
        skill.aliases.append(f"{path.parent.name}:{skill.name}")
    if plugin:
        skill.aliases.append(f"{plugin.name}:{skill.name}")
        skill.plugin_root = str(plugin.root)
    return skill


def _is_command(path: Path, plugin: ClaudePlugin | None) -> bool:
    """Claude Code's commands are skills of one file each."""
    if ".claude/commands/" in str(path) or path.parent.name == "commands":
        return True
    return plugin is not None and path in plugin.files("commands")


def _misplaced(path: Path) -> Skill:
    if path.suffix.lower() in _ZIPPED:
        why = f"It is zipped. Run `yabby skills install {path}`, and delete the file."
        return Skill(name=path.name, path=path, reason=why)
    if why := lookalikes(path.with_name("SKILL.md")).get(path, ""):
        return Skill(name=path.parent.name, path=path, reason=why)
    return Skill(name=path.stem, path=path, reason=f"Move {path} to {path.stem}/SKILL.md.")


def _unused_parts(plugin: ClaudePlugin) -> Skill:
    why = (
        f"The plugin's {' and '.join(plugin.unused())} are not used, since only config.yaml may "
        "start a program. Add there what you want of them."
    )
    name = f"{plain_name(plugin.name)}:plugin"
    return Skill(
        name=name, path=plugin.root / MANIFEST, reason=plugin.problem or why, for_owner=False
    )


def plain_name(text: str) -> str:
    return re.sub(r"[^\w:-]+", "-", text).strip("-")[:64] or "skill"


def _read(front_matter: FrontMatter, name: str) -> Skill:
    front_matter.check_hooks()
    path = front_matter.path
    metadata = front_matter.mapping("metadata")
    paragraphs = (text for text in front_matter.body.split("\n\n") if not re.fullmatch("#.*", text))
    description = front_matter.text("description") or shorten(next(paragraphs, ""), 200)
    forked = front_matter.text("context").lower() == "fork"
    direct = front_matter.text("command-dispatch").lower() == "tool"
    return Skill(
        name=plain_name(name),
        path=path,
        description=f"{description} {front_matter.text('when_to_use')}".strip(),
        body=front_matter.body,
        reason=None if front_matter.body or description else f"{path} is empty.",
        ignored=[key for key in _IGNORED if front_matter.has(key)],
        for_model=not front_matter.flag("disable-model-invocation"),
        for_owner=front_matter.flag("user-invocable", True),
        hint=front_matter.text("argument-hint"),
        arguments=front_matter.names("arguments"),
        openclaw=next(
            (metadata[key] for key in _METADATA_KEYS if isinstance(metadata.get(key), dict)), {}
        ),
        agent=(front_matter.text("agent") or "general-purpose") if forked else None,
        model=front_matter.text("model"),
        without=front_matter.tools_off(),
        tool=front_matter.text("command-tool") if direct else "",
    )


def find(folder: str, depth: int = MAX_DEPTH, seen: set[int] | None = None) -> Iterator[str]:
    """Each SKILL.md at or below a folder, but none inside another skill, and plugins' files."""
    if os.path.lexists(usual := f"{folder}/SKILL.md"):
        yield usual
        yield from (str(path) for path in lookalikes(Path(usual)) if why_a_copy(path))
        return
    seen = set() if seen is None else seen
    entries = _entries(folder, seen)
    if entries and os.path.isfile(f"{folder}/{MANIFEST}"):
        yield from _in_plugin(ClaudePlugin(Path(folder)), entries, seen)
    elif own := [entry.path for entry in entries if entry.name.lower() == "skill.md"]:
        yield own[0]
    elif near := lookalikes(Path(usual)):
        yield str(next(iter(near)))
    elif depth:
        for entry in filter(os.path.isdir, entries):
            yield from find(entry.path, depth - 1, seen)


def _in_plugin(
    plugin: ClaudePlugin, entries: list[os.DirEntry[str]], seen: set[int]
) -> Iterator[str]:
    for entry in filter(os.path.isdir, entries):
        if entry.name not in ("commands", "agents"):
            yield from find(entry.path, MAX_DEPTH - 3, seen)
    yield from map(str, plugin.files("commands"))
    yield str(plugin.root / MANIFEST)


def in_skills_folder(folder: str) -> Iterator[str]:
    """Like `find`, but a Markdown file or a zip at the top is reported, and the search goes on."""
    seen = set[int]()
    for entry in _entries(folder, seen):
        if entry.name.lower().endswith((".md", *_ZIPPED)) and not entry.is_dir():
            yield entry.path
        else:
            yield from find(entry.path, MAX_DEPTH - 1, seen)


def _entries(folder: str, seen: set[int]) -> list[os.DirEntry[str]]:
    try:
        if (identity := os.stat(folder).st_ino) in seen:  # links may form a loop
            return []
        seen.add(identity)
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
    return [e for e in entries if e.name[0] != "." and e.name.lower() not in _SKIPPED]
