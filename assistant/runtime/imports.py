"""Putting the files that AGENTS.md or CLAUDE.md imports into the prompt."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.context.workspace import PROMPT_FILES
from assistant.core.messages import ToolCall
from assistant.file_imports import imports_of
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Reads
from assistant.permissions.places import within

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

MAX_IMPORTS = 20
_SURELY_FILES = (".md", ".mdc", ".txt")  # `@kim` is a person, and `@types/node` a package


class Imports:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._told: set[str] = set()

    def parts(self, session: Session, file: Path) -> dict[str, str]:
        """A section for each import that `Read` could read unasked. The owner hears of the rest."""
        workspace = self.runtime.workspace
        gate = Gate(session)
        why_closed = cache(lambda path: _why_closed(gate, path))
        names: list[str] = []
        hooked: list[str] = []
        for path in imports_of(file, lambda path: not (why_closed(path) or _is_hooked(gate, path))):
            name = workspace.show(path)
            exists = os.path.isfile(path)
            if name in PROMPT_FILES or not (exists or path.suffix.lower() in _SURELY_FILES):
                continue
            problem = why_closed(path) if exists else "there is no such file"
            if not problem and len(names) == MAX_IMPORTS:
                problem = f"it is past the limit of {MAX_IMPORTS} imports"
            if problem:
                self._tell(f"{workspace.show(file)} imports {name}, which is left out: {problem}.")
            else:
                (hooked if _is_hooked(gate, path) else names).append(name)
        parts = workspace.prompt_parts(names)
        if hooked:
            shown = workspace.show(file)
            parts[f"imports of {shown}"] = f"{shown} imports {', '.join(hooked)}. Read them first."
        return parts

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self.runtime.notify_owner(text, "imports", key=text, session=None)


def _is_hooked(gate: Gate, path: Path) -> bool:
    """A hook can judge only a call, so the model must make one for such a file."""
    groups = gate.config.hooks.get("PreToolUse", ())
    hooks = (hook for group in groups if group.matches("Read") for hook in group.hooks)
    return any(
        gate.policy(ToolCall("", "Read"), [Reads(path)]).caught_by(hook.rule or "*")
        for hook in hooks
        if not hook.background
    )


def _why_closed(gate: Gate, path: Path) -> str:
    file = Reads(path)
    if within(file.real, [gate.places.scratch]):
        return "any command can write in scratch/"
    if not gate.can_read(path):
        return "it is closed to the model"
    if gate.policy(ToolCall("", "Read"), [file]).weigh(None).verdict != "allow":
        return "it is outside the folders that you share (permissions.directories)"
    return ""
