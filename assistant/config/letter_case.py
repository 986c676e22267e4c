"""A rule against `~/documents` holds nothing back if the folder is called `Documents`."""

import os
import re
from pathlib import Path

from assistant.config.document import TypedValue
from assistant.config.rule_syntax import PATH_TOOLS, tool_of
from assistant.core.errors import ConfigError


def check_path(guard: TypedValue, workspace: Path) -> None:
    """Raise ConfigError if a guard's path misses a file or folder by letter case alone."""
    if tool_of(guard.value).lower() not in PATH_TOOLS:
        return
    pattern = guard.value.partition("(")[2].removesuffix(")").strip()
    folder = Path()
    for name in (workspace / os.path.expanduser(pattern)).parts:
        if re.search(r"[*?\[{]", name):
            return
        if not os.path.lexists(folder / name):
            if actual := _in_another_case(folder, name):
                problem = f"there is no `{name}` in {folder}, so this guards nothing"
                raise ConfigError(f"{guard.place}: {problem}. Did you mean `{actual}`?")
            return
        folder /= name


def _in_another_case(folder: Path, name: str) -> str | None:
    try:
        return next((own for own in os.listdir(folder) if own.lower() == name.lower()), None)
    except OSError:
        return None
