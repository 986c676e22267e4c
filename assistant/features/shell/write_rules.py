"""What a command that writes in place must be refused, since the gate would ask about it."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from assistant.changes import git
from assistant.changes.differences import CACHES
from assistant.permissions import rules
from assistant.permissions.gate import Gate
from assistant.permissions.places import PROJECT_FILES, within
from assistant.permissions.sandbox.jail import WriteRule

# The patterns are in the syntax that Python and macOS share, and match from the start of a path.
_ANYWHERE = "(.*/)?"
_IN_PLAIN_FOLDERS = "([^./][^/]*/)*"
_GITS_BOOKS = (
    "(objects/([0-9a-f][0-9a-f]|pack)(/[^/]+)?|objects/[a-z]+[.]lock|(refs|logs|reftable)(/.*)?"
    "|(index|next-index-[0-9]+|packed-refs|[A-Z_]*(HEAD|MSG)|AUTO_MERGE|MERGE_MODE)([.]lock)?)$"
)


def obstacle(gate: Gate, folder: Path) -> str | None:
    """Why the folder must stay read-only: something would have to judge each write."""
    if any(map(gate.has_hook, rules.CHANGING_TOOLS)):
        return "a hook checks changes to files"
    if any(profile.only or not profile.offers("Write") for profile in gate.profiles):
        return "this agent's tools are limited"
    for rule, base, rest in _guarded(gate):
        if within(folder, [base]) or (rest and within(base, [folder])):
            return f"the rule {rule} may apply there"
    return None


def for_folder(gate: Gate, folder: Path, entries: Collection[str]) -> list[WriteRule]:
    """Of those that match a path, the last decides. `entries` are the paths in the folder."""
    places = gate.places
    names = "|".join(map(_any_case, (*PROJECT_FILES, "node_modules")))
    harmless = "|".join(name.replace(".", "[.]") for name in sorted(CACHES))
    heads = (path.removesuffix("/HEAD") for path in entries if path.endswith("/HEAD"))
    bare = [Path(path) for path in heads if "/.git" not in path and git.is_directory(path)]
    named = [*places.linked, *places.scripts, *places.memory, *places.own, *places.credentials]
    named += (base for _, base, _ in _guarded(gate))
    projects = {Path(path).parent for path in entries if path.endswith((*PROJECT_FILES, "/.git"))}
    for project in (folder, *projects):
        named += (*places.imports(project), *places.git_hooks(project))
    return [
        WriteRule(False, folder, f"{_ANYWHERE}[.]"),
        WriteRule(False, folder, f"{_ANYWHERE}({names})(/|$)"),
        # With a HEAD, any folder can pass for a git directory, whose settings run commands.
        WriteRule(False, folder, f"{_ANYWHERE}({_any_case('HEAD')}|[^/]*[.]env)$"),
        WriteRule(True, folder, f"{_IN_PLAIN_FOLDERS}[.](gitignore|DS_Store)$"),
        WriteRule(True, folder, f"{_IN_PLAIN_FOLDERS}({harmless})(/|$)"),
        WriteRule(True, folder, f"{_IN_PLAIN_FOLDERS}[.]git/{_GITS_BOOKS}"),
        *(
            WriteRule(False, path)
            for path in dict.fromkeys((*bare, *named))
            if within(path, [folder]) or within(folder, [path])
        ),
    ]


def permit(own: Sequence[WriteRule], path: str) -> bool:
    """What the sandbox makes of these rules."""
    for rule in reversed(own):
        below = rules.relative(path, str(rule.folder))
        if below is not None and re.match(rule.pattern, below, re.DOTALL):
            return rule.allows
    return True


def _guarded(gate: Gate) -> Iterator[tuple[str, Path, str]]:
    """Each rule against changing files, with where it starts and what must match below that."""
    for rule in (*gate.deny, *gate.config.permissions.ask):
        name, pattern = rules.split(rule)
        if name.capitalize() in rules.CHANGING_TOOLS or name in rules.READING:
            for base, rest in rules.anchors(pattern or "//", gate.places.workspace, allowing=False):
                # What a Read rule's wildcard matches is hidden, and so cannot be changed either.
                if not (rest and name in rules.READING):
                    yield rule, Path(base).resolve(), rest


def _any_case(name: str) -> str:
    """A Mac's disk ignores letter case."""
    return re.sub(r".", lambda letter: f"[{letter[0].upper()}{letter[0].lower()}]", name)
