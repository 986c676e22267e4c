"""A clone of a folder from before a command wrote in it, and what differs from that afterwards."""

import ctypes
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from assistant.changes import disk, git
from assistant.changes.differences import CACHES, Difference

MAX_ENTRIES = 200_000  # each is listed before and after the command
Listing = dict[str, os.stat_result]


def clone_folder(source: Path, target: Path) -> None:
    """With clonefile(2), which copies no data. It works within one APFS volume."""
    do_not_follow_links = 1
    library = ctypes.CDLL(None, use_errno=True)
    if library.clonefile(os.fsencode(source), os.fsencode(target), do_not_follow_links):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def listing(folder: Path, limit: float = float("inf")) -> Listing:
    """Each folder comes before what is in it. Tools' caches are left out."""
    found: Listing = {}
    pending = [str(folder)]
    while pending:
        with suppress(PermissionError, FileNotFoundError), os.scandir(pending.pop()) as entries:
            for entry in (entry for entry in entries if entry.name not in CACHES):
                with suppress(FileNotFoundError):
                    found[entry.path] = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        if len(found) > limit:
            raise OSError(0, f"it holds more than {limit:,} files")
    return found


class Clone:
    def __init__(self, folder: Path, copy: Path) -> None:
        self.folder = folder
        self.copy = copy
        self.before = listing(folder, MAX_ENTRIES)
        clone_folder(folder, copy)

    def old_version(self, path: str) -> Path:
        return self.copy / os.path.relpath(path, self.folder)

    def differences(self) -> list[Difference]:
        """Deletions first. A file that kept its identity under another name was moved."""
        after = listing(self.folder)
        gone = {
            path: old for path, old in self.before.items() if not _same_type(old, after.get(path))
        }
        found = list(self._new_or_changed(after))
        origins = {_identity(old): path for path, old in gone.items() if stat.S_ISREG(old.st_mode)}
        replaced = tuple(f"{path}/" for path in gone if path in after)
        for new in (own for own in found if own.verb == "add" and own.new):
            origin = origins.pop(_identity(after[new.path]), None)
            if origin and not f"{origin}/".startswith(replaced):
                new.verb, new.origin, new.old = "move", origin, gone.pop(origin)
        deletions: dict[str, Difference] = {}
        for path, old in gone.items():
            outer = deletions.get(os.path.dirname(path))
            deletions[path] = Difference("delete", path, old, top=outer.top if outer else path)
        return [*deletions.values(), *found]

    def _new_or_changed(self, after: Listing) -> Iterator[Difference]:
        for path, new in after.items():
            old = self.before.get(path)
            if not (old and _same_type(old, new)):
                yield Difference("add", path, None, new, path)
            elif not stat.S_ISDIR(new.st_mode) and self._has_new_content(path, old, new):
                yield Difference("change", path, old, new, path)
            elif old.st_mode != new.st_mode:
                yield Difference("chmod", path, old, new, path)

    def _has_new_content(self, path: str, old: os.stat_result, new: os.stat_result) -> bool:
        if (_identity(old), old.st_ctime_ns) == (_identity(new), new.st_ctime_ns):
            return False
        versions = self.old_version(path), Path(path)
        if path.endswith("/.git/index"):  # `git status` rewrites it
            return len({git.staged(version.read_bytes()) for version in versions}) > 1
        return old.st_size != new.st_size or len(set(map(disk.state, versions))) > 1


def _same_type(old: os.stat_result, new: os.stat_result | None) -> bool:
    return bool(new and stat.S_IFMT(old.st_mode) == stat.S_IFMT(new.st_mode))


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns
