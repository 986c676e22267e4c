"""The files that an AGENTS.md or CLAUDE.md brings in, by naming them as in `@rules/house.md`."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from assistant.files import Stamp, read_note, stamp

MAX_DEPTH = 5  # imports within imports
MAX_FOLLOWED = 200
MAX_SCANNED = 2**21  # bytes of one file
_CODE_OR_COMMENT = re.compile(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)")
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s\0])+)")


def imports_of(file: Path, may_read: Callable[[Path], bool] = lambda path: True) -> list[Path]:
    """Whether they exist or not, the nearest first. Only those that it may read are looked into."""
    found = {file: 0}  # with their depth
    queue = [file]
    for importer in queue:
        for name in _names(importer, stamp(importer)):
            path = Path(os.path.normpath(importer.parent / os.path.expanduser(name)))
            if path in found:
                continue
            found[path] = depth = found[importer] + 1
            has_room = depth < MAX_DEPTH and len(queue) < MAX_FOLLOWED
            if has_room and os.path.isfile(path) and may_read(path):
                queue.append(path)
    return list(found)[1:]


@lru_cache(maxsize=256)
def _names(file: Path, version: Stamp) -> list[str]:
    text = ""
    with suppress(OSError):
        text = read_note(file, MAX_SCANNED) if os.path.isfile(file) else ""
    words = _IMPORT.findall(_CODE_OR_COMMENT.sub(" ", text))
    names = (word.partition("#")[0].rstrip(".,;:!?)*").replace("\\ ", " ") for word in words)
    return [name for name in names if name]
