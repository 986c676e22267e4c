"""The edits that make the real folders as a layer shows them."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from assistant.changes import disk, git
from assistant.changes.differences import OVERLAY_ATTRIBUTES, Difference
from assistant.changes.edits import Edit, Place, Put, Remove, Rename, Rewrite, SetMode

_RUNS_AS_OWNER = stat.S_ISUID | stat.S_ISGID


def edits_for(differences: Sequence[Difference]) -> list[Edit]:
    """In an order in which each can be made, and in whose reverse each can be taken back."""
    added = {found.path for found in differences if found.verb in ("add", "move")}
    # Folders that files are moved out of go entry by entry. Others go whole, which is quicker.
    origins = {os.path.dirname(found.origin) for found in differences if found.origin}
    vacated = {*origins, *(str(folder) for own in origins for folder in Path(own).parents)}
    emptied: list[Edit] = []
    unlock: list[Edit] = []  # folders must take changes, whatever mode they have or get
    clear: list[Edit] = []
    folders: list[Edit] = []
    files: list[Edit] = []
    rewrites: list[Edit] = []  # after new files, so that a git ref never names a missing object
    removals: list[Edit] = []
    modes: list[Edit] = []
    for found in differences:
        path = Path(found.path)
        before = found.old.st_mode if found.old else None
        mode = found.mode
        is_folder = stat.S_ISDIR(mode)
        unlocked = mode | stat.S_IRWXU
        if found.verb == "delete":
            if is_folder and mode != unlocked:
                unlock.append(SetMode(path, mode, unlocked))
            if found.path in vacated:
                emptied.insert(0, SetMode(path, unlocked, None))
            elif found.path == found.top or os.path.dirname(found.path) in vacated:
                (clear if found.path in added else removals).append(Remove(path))
        elif found.verb == "move":
            files.append(Rename(Path(found.origin), path))
        elif is_folder:
            if before != unlocked and not (before is None and _is_git_object(found.path)):
                (unlock if before else folders).append(SetMode(path, before, unlocked))
            if mode != unlocked:
                modes.insert(0, SetMode(path, unlocked, mode))
        elif not found.old:
            _detach(found)
            files.append(Place(Path(found.source), path, lasting=_is_git_object(found.path)))
        else:
            if found.verb == "change":
                rewrites.append(_rewrite(path, Path(found.source), found.old))
            if mode != before:
                rewrites.append(SetMode(path, before, mode & ~_RUNS_AS_OWNER))
    return [*unlock, *clear, *folders, *files, *rewrites, *removals, *emptied, *modes]


def _rewrite(path: Path, source: Path, old: os.stat_result) -> Put:
    if old.st_nlink > 1:  # an edit to another of its names would look like somebody else's change
        return Put(path, source)
    return Rewrite(path, source, (old.st_ino, old.st_size, old.st_ctime_ns))


def _is_git_object(path: str) -> bool:
    """Of a repository that is there already. Later commits may come to share it."""
    directory, found, rest = path.rpartition("/objects/")
    return bool(found and git.OBJECT.fullmatch(f"objects/{rest}") and git.is_directory(directory))


def _detach(found: Difference) -> None:
    """Make a new file in the layer an ordinary one: with one name, and no marks of overlayfs."""
    assert found.new
    if not stat.S_ISREG(found.mode):
        return
    if found.new.st_nlink > 1:  # or a later change to one name would get round the gate for another
        disk.copy(Path(found.source), Path(found.source))
    marks = [name for name in os.listxattr(found.source) if name.startswith(OVERLAY_ATTRIBUTES)]
    if marks or found.mode & _RUNS_AS_OWNER:
        os.chmod(found.source, 0o600)
        for name in marks:
            os.removexattr(found.source, name)
        os.chmod(found.source, stat.S_IMODE(found.mode) & ~_RUNS_AS_OWNER)
