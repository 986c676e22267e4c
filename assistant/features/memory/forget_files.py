"""The files that forgetting visits, sorted by what their declared places say to do with them."""

import codecs
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from assistant.decoding import encoding_of
from assistant.features.memory.eraser import Eraser
from assistant.features.memory.sources import SUFFIXES
from assistant.home import Home
from assistant.store.catalog import place_of

MAX_BYTES = 50 * 2**20  # of a file
_NOT_SEARCHED = (".git", ".venv", "node_modules")  # among the owner's own files


def notes(workspace: Path) -> list[Path]:
    daily = (path for path in workspace.glob("memory/**/*") if path.suffix.lower() in SUFFIXES)
    paths = [workspace / "MEMORY.md", workspace / "USER.md", *sorted(daily)]
    return [path for path in paths if path.is_file()]


def by_content(home: Home, workspace: Path) -> dict[str, list[Path]]:
    """The files of a home and its workspace, by `Place.holds`. The notes are under "notes"."""
    found: dict[str, list[Path]] = defaultdict(list, notes=notes(workspace))
    known = set(found["notes"])
    for inside, root in (("workspace", workspace), ("home", home.root)):
        for path, holds in _walk(root, inside, without=workspace):
            if path not in known:
                found[holds].append(path)
    return found


def _walk(root: Path, inside: str, without: Path) -> Iterator[tuple[Path, str]]:
    def holds(path: Path) -> str:
        place = place_of(path.relative_to(root).parts, inside)
        return place.holds if place else "owners"

    def is_searched(folder: Path) -> bool:
        is_tooling = folder.name in _NOT_SEARCHED and holds(folder) == "owners"
        return folder != without and not is_tooling

    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in sorted(folders) if is_searched(Path(parent, name))]
        for path in (Path(parent, name) for name in sorted(files)):
            # What a link leads to is somebody else's file, which is never changed.
            yield path, "owners" if path.is_symlink() and holds(path) != "no_text" else holds(path)


def readings(path: Path) -> Iterator[tuple[str, str]]:
    """A file's text and its encoding: as UTF-8, and as what it seems to be if that differs.

    Both count, since one stray byte can make UTF-8 seem to be something else. A file that is not
    text gives nothing. Raises OSError if it cannot be read, or is too large.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(4096)
        is_database = start.startswith(b"SQLite format")  # its text lies in it as UTF-8
        if b"\0" in start and not is_database and not _is_wide(encoding_of(start)):
            return
        if path.stat().st_size > MAX_BYTES:
            raise OSError(f"it is over {MAX_BYTES >> 20} MB")
        data = start + file.read()
    encoding = "utf-8" if is_database else encoding_of(data)
    if _is_wide(encoding):
        yield data.decode(encoding, "replace"), encoding
        return
    yield data.decode("utf-8", "surrogateescape"), "utf-8"
    if not encoding.startswith("utf-8"):
        yield data.decode(encoding, "surrogateescape"), encoding


def _is_wide(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def holds(path: Path, eraser: Eraser) -> bool:
    return any(eraser.finds(text) for text, _ in readings(path))


def edited(path: Path, edit: Callable[[str], str]) -> bytes | None:
    """The new content of a text file, or None if it stays as it is."""
    for text, encoding in reversed(list(readings(path))):  # the likelier reading first
        if "\0" not in text and (new := edit(text)) != text:
            return new.encode(encoding, "surrogateescape")
    return None
