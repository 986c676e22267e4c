"""Finding the files that a message names after an `@`."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
MAX_COMPLETIONS = 50
MAX_WALK = 5000  # files looked at for one completion


def mentioned_files(text: str, workspace: Path, cwd: str) -> list[str]:
    found: list[str] = []
    for quoted, bare in MENTION.findall(text):
        names = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)")]
        paths = (
            os.path.join(base, os.path.expanduser(name))
            for name in names
            for base in (workspace, cwd)
        )
        found += islice(filter(os.path.isfile, paths), 1)
    return list(dict.fromkeys(found))


def completions(text: str, workspace: Path, cwd: str) -> list[str]:
    if text.startswith(("/", "~/", "./", "../")):
        return _in_folder(text, cwd)[:MAX_COMPLETIONS]
    paths = islice(_walk(workspace), MAX_WALK)
    return list(islice((path for path in paths if text.lower() in path.lower()), MAX_COMPLETIONS))


def _in_folder(text: str, cwd: str) -> list[str]:
    """Hidden entries are offered only once their dot is typed."""
    folder, _, start = text.rpartition("/")
    try:
        entries = list(os.scandir(Path(cwd, os.path.expanduser(f"{folder}/"))))
    except OSError:
        return []
    names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
    return [
        f"{folder}/{name}"
        for name in names
        if name.lower().startswith(start.lower()) and (start or not name.startswith("."))
    ]


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if not name.startswith("."):
                yield os.path.relpath(os.path.join(folder, name), root)
