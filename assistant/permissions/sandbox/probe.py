"""Trying the sandbox, since a system may offer one and yet break what runs in it."""

import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from assistant.home import Home
from assistant.permissions import sandbox
from assistant.permissions.sandbox import hidden

_PROGRAMS = {
    "python3": ["python3", "-c", "import tempfile; tempfile.TemporaryFile().close()"],
    "git": ["git", "hash-object", "--stdin"],
}


@cache
def broken_program(name: str, home: Path) -> str | None:
    """Why `python3` or `git` fails in the sandbox.

    Starting them takes a while, so this waits for `yabby doctor` or for a command that fails.
    They are never tried outside it, since the model may have written what has that name.
    """
    with tempfile.TemporaryDirectory() as folder:
        view = hidden.bare_view(Home(home), Path(folder).resolve())
        if not shutil.which(name, path=view.env["PATH"]):
            return None
        if not (fault := sandbox.attempt(view, _PROGRAMS[name])):
            return None
    return f"{name} does not work in the sandbox ({fault})."


def broken_programs(home: Home, names: Sequence[str] = tuple(_PROGRAMS)) -> str | None:
    return " ".join(filter(None, (broken_program(name, home.root) for name in names))) or None
