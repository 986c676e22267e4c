"""What really differs between a copy-on-write layer and the folders under it."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal

from msgspec import Struct

from assistant.changes import databases, disk

CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
OVERLAY_ATTRIBUTES = "user.overlay."
MAX_COMPARED_NAMES = 10  # each is compared with each

Verb = Literal["add", "change", "chmod", "move", "delete"]


class Difference(Struct):
    """One file, folder or link. One that is replaced by another type is deleted and then added."""

    verb: Verb
    path: str
    old: os.stat_result | None = None  # for a move: of its origin
    new: os.stat_result | None = None
    source: str = ""  # the new version, in the layer
    origin: str = ""  # where it is moved from
    top: str = ""  # for a deletion: the outermost thing that goes, of which it is a part

    @property
    def mode(self) -> int:
        status = self.new or self.old
        assert status
        return status.st_mode

    @property
    def paths(self) -> list[str]:
        return [self.origin, self.path] if self.origin else [self.path]


class Baseline(Struct):
    """How things stood when the command began."""

    time: int  # in nanoseconds
    indexes: dict[str, str] = {}  # what each git index staged, by its path


def compare(upper: Path, root: Path, baseline: Baseline) -> Iterator[Difference]:
    """Each folder comes before what is in it."""
    pending = [(str(upper), str(root), True, False)]
    while pending:
        layered, folder, existed, emptied = pending.pop()
        # A folder that was deleted and made again hides all that was in it.
        emptied = existed and (emptied or _attribute(layered, "opaque") == b"y")
        names = sorted(os.listdir(layered))
        for name in sorted(set(os.listdir(folder)) - set(names)) if emptied else ():
            yield from _deletions(f"{folder}/{name}")
        for name in names:
            source = f"{layered}/{name}"
            path = f"{folder}/{name}"
            new = os.lstat(source)
            old = _status(path) if existed else None
            if stat.S_ISDIR(new.st_mode):
                if name in CACHES:
                    continue
                pending.append((source, path, bool(old and stat.S_ISDIR(old.st_mode)), emptied))
            yield from _entry(Difference("add", path, old, new, source), baseline)


def _entry(found: Difference, baseline: Baseline) -> Iterator[Difference]:
    old = found.old
    kind = stat.S_IFMT(found.mode)
    if old and kind == stat.S_IFMT(old.st_mode) and not stat.S_ISCHR(kind):
        has_new_content = kind != stat.S_IFDIR and _differs(found, baseline)
        if has_new_content and kind == stat.S_IFREG:
            found.verb = "change"
            yield found
        elif not has_new_content and found.mode != old.st_mode:
            found.verb = "chmod"
            yield found
        if not (has_new_content and kind == stat.S_IFLNK):
            return
    if old:
        yield from _deletions(found.path)
    # Not the device by which overlayfs marks a deletion, nor a pipe or a socket.
    if kind in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
        found.old = None
        yield found


def _differs(found: Difference, baseline: Baseline) -> bool:
    assert found.old and found.new
    if found.old.st_size != found.new.st_size and not found.path.endswith("/index"):
        return True
    content = disk.state(Path(found.source))
    return content not in (baseline.indexes.get(found.path), disk.state(Path(found.path)))


def _deletions(top: str) -> Iterator[Difference]:
    for path in disk.walk(Path(top)):
        if old := _status(str(path)):
            yield Difference("delete", str(path), old, top=top)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _attribute(path: str, name: str) -> bytes | None:
    with suppress(OSError):
        return os.getxattr(path, OVERLAY_ATTRIBUTES + name, follow_symlinks=False)
    return None


def with_moves(differences: Sequence[Difference]) -> list[Difference]:
    """A layer shows a move as a deletion and an identical new file. This joins the two."""
    added = {found.path for found in differences if found.verb == "add"}
    deleted: dict[tuple[int, int], list[Difference]] = defaultdict(list)
    for found in differences:
        is_file = found.verb == "delete" and (stat.S_ISREG(found.mode) or stat.S_ISLNK(found.mode))
        # What is replaced must go first, and so cannot be moved afterwards.
        if found.old and is_file and found.top not in added:
            deleted[found.old.st_size, found.mode].append(found)
    gone: dict[tuple[str | None, int], list[Difference]] = defaultdict(list)
    arrived: dict[tuple[str | None, int], list[Difference]] = defaultdict(list)
    for found in differences if deleted else ():
        if not (found.new and found.verb == "add" and (found.new.st_size, found.mode) in deleted):
            continue
        alike = deleted[found.new.st_size, found.mode]
        while alike:  # each is read only once a new file has its size
            old = alike.pop()
            gone[disk.state(Path(old.path)), old.mode].append(old)
        arrived[disk.state(Path(found.source)), found.mode].append(found)
    moved = set()
    for content, twins in arrived.items():
        for old, found in _pairs(gone[content], twins):
            found.verb = "move"
            found.origin = old.path
            found.old = old.old
            moved.add(old.path)
    return [found for found in differences if found.verb != "delete" or found.path not in moved]


def _pairs(
    gone: list[Difference], arrived: list[Difference]
) -> Iterator[tuple[Difference, Difference]]:
    """Which of several identical files went where: by name, by time, then by the nearest name."""
    for mark in (_name, _modified):
        marked: dict[object, list[Difference]] = defaultdict(list)
        for old in gone:
            marked[mark(old)].append(old)
        unpaired = []
        for new in arrived:
            if candidates := marked[mark(new)]:
                yield _take_nearest(candidates, new), new
            else:
                unpaired.append(new)
        gone = [old for rest in marked.values() for old in rest]
        arrived = unpaired
    for new in arrived[: len(gone)]:
        yield _take_nearest(gone, new), new


def _name(found: Difference) -> str:
    return os.path.basename(found.path)


def _modified(found: Difference) -> int:
    """A move keeps this time."""
    status = found.new or found.old
    assert status
    return status.st_mtime_ns


def _take_nearest(candidates: list[Difference], new: Difference) -> Difference:
    if not 1 < len(candidates) <= MAX_COMPARED_NAMES:
        return candidates.pop()
    likeness = [SequenceMatcher(None, _name(old), _name(new)).ratio() for old in candidates]
    return candidates.pop(likeness.index(max(likeness)))


def databases_in(differences: Sequence[Difference]) -> set[str]:
    """The existing SQLite databases of which any file differs."""
    paths = (path for found in differences if found.old for path in found.paths)
    sides = (
        found.path for found in differences if found.path.endswith(("-wal", "-shm", "-journal"))
    )
    return set(filter(databases.is_database, map(databases.main_file, {*paths, *sides})))


def conflicts(differences: Sequence[Difference], baseline: Baseline) -> list[str]:
    """The paths that something else has changed since the command began."""

    def is_newer(path: str) -> bool:
        if not (status := _status(path)) or status.st_ctime_ns <= baseline.time:
            return False
        return path not in baseline.indexes or disk.state(Path(path)) != baseline.indexes[path]

    found = [own.paths[0] for own in differences if own.old and is_newer(own.paths[0])]
    found += _replaced_folders(differences, baseline)
    # Rows that another program has written may still be in the log alone.
    logs = (f"{database}-wal" for database in databases_in(differences))
    found += (log for log in logs if is_newer(log) and os.path.getsize(log))
    # What was copied up existed before, so it has been deleted since. A file that the command
    # moved and then edited looks the same, and counts too: running again costs less than a mistake.
    added = [own for own in differences if own.verb == "add"]
    folders = set(filter(is_newer, {os.path.dirname(own.path) for own in added}))
    suspects = (own for own in added if os.path.dirname(own.path) in folders)
    found += (own.path for own in suspects if _attribute(own.source, "origin") is not None)
    return list(dict.fromkeys(found))


def _replaced_folders(differences: Sequence[Difference], baseline: Baseline) -> Iterator[str]:
    """Another folder that is moved to the name brings files which seem old and unchanged."""
    folders = {os.path.dirname(own.paths[0]) for own in differences if own.old}
    for folder in sorted(
        {*folders, *(str(outer) for own in folders for outer in Path(own).parents)}
    ):
        status = _status(folder)
        # Adding or removing an entry sets both times. A move sets only the first.
        if status and status.st_ctime_ns > max(baseline.time, status.st_mtime_ns):
            yield folder
