"""Finding a file by the name that the model gave."""

import json
import os
import unicodedata
from contextlib import suppress
from pathlib import Path

from assistant.core.errors import ToolError


def existing(path: Path) -> Path:
    """A name with an accent or a narrow space, as macOS writes them, is easily typed otherwise."""
    if os.path.lexists(path):
        return path

    def plain(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold()

    with suppress(OSError):
        for name in os.listdir(path.parent):
            if plain(name) == plain(path.name):
                raise ToolError(f"{path} does not exist. Its name is spelt {json.dumps(name)}.")
    raise ToolError(f"{path} does not exist.")
