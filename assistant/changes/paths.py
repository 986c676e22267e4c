"""Paths are stored relative to the folder that holds them, so that it can move."""

from __future__ import annotations

import os
import re
from pathlib import Path

from assistant.changes.host import Host

_NOT_TEXT = re.compile("[\udc80-\udcff]")
_ESCAPED = re.compile("\0(....)")


class Paths:
    def __init__(self, host: Host) -> None:
        self._bases = {
            "$WORKSPACE": host.workspace.root,
            "$YABBY_HOME": host.home.root,
            "~": Path(os.path.realpath(Path.home())),
        }

    def stored(self, path: Path) -> str:
        text = str(path)  # comparing text is many times quicker than `relative_to`
        # A name's bytes that are not text cannot stand in JSON. No path holds a NUL.
        text = _NOT_TEXT.sub(lambda byte: f"\0{ord(byte[0]):x}", text)
        for name, base in self._bases.items():
            prefix = str(base).rstrip("/") + "/"
            if text.startswith(prefix) or text == str(base):
                return f"{name}/{text[len(prefix) :]}"
        return text

    def real(self, stored: str) -> Path:
        stored = _ESCAPED.sub(lambda byte: chr(int(byte[1], 16)), stored)
        name, _, rest = stored.partition("/")
        return self._bases[name] / rest if name else Path(stored)

    def from_absolute(self, absolute: str) -> str:
        """For a row from 0.1.0, whose home may have moved since it was written."""
        stored = self.stored(Path(absolute))
        found = re.fullmatch(r"(.*?)/workspace/(.+)", absolute)
        is_default = self._bases["$WORKSPACE"] == self._bases["$YABBY_HOME"] / "workspace"
        if found and is_default and not stored.startswith("$"):
            old_home = Path(found[1])
            if old_home.name == ".yabby" or not old_home.exists():
                return f"$WORKSPACE/{found[2]}"
        return stored
