"""Trust is given to a folder: which one a question is about, and which a command may be lent."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from assistant.core.errors import ToolError
from assistant.permissions.caller import Environment
from assistant.permissions.places import Places, within

_KERNEL = [Path(name) for name in ("/proc", "/sys", "/dev", "/run")]


def lendable(environment: Environment, named: Iterable[Path]) -> list[Path]:
    """The folders that a command names, where they really are, apart from the workspace."""
    folders = list(dict.fromkeys(Path(os.path.realpath(path)) for path in named))
    if not folders:
        return []
    places = Places(environment)
    folders = [folder for folder in folders if not within(folder, [places.workspace])]
    for folder in (folder for folder in folders if not within(folder, places.writable)):
        if not folder.is_dir():
            raise ToolError(f"{folder} is not a folder. In `folders`, name one that exists.")
        if within(Path.home().resolve(), [folder]) or within(folder, _KERNEL):
            raise ToolError(f"The sandbox cannot have all of {folder}. Name the folders you need.")
        if places.credential(folder):
            raise ToolError(f"{folder} holds keys or passwords, which the sandbox never sees.")
    return folders
