"""Copying, moving and comparing files, links and folders. Each happens whole or not at all."""

import errno
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from assistant.changes import git
from assistant.files import copy_attributes, draft_beside

BLOCK = 2**16
FEW_FILES = 16


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def is_file(path: Path) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def walk(root: Path) -> Iterator[Path]:
    """It and all that is in it, links not followed."""
    yield root
    if is_folder(root):
        for folder, folders, files in os.walk(root):
            yield from (Path(folder, name) for name in (*folders, *files))


def size(root: Path) -> int:
    total = 0
    for path in walk(root):
        with suppress(OSError):
            total += path.lstat().st_size
    return total


def state(path: Path, appended: bytes = b"") -> str | None:
    """A digest of what is there, the same for any copy of it. None if nothing is."""
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return None
    if stat.S_ISLNK(mode):
        return f"link {digest(os.fsencode(os.readlink(path)))}"
    if stat.S_ISDIR(mode):
        entries = [(name, state(path / name)) for name in sorted(os.listdir(path))]
        return f"folder {digest(ascii(entries).encode())}"
    if not stat.S_ISREG(mode):
        return "special"
    found = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        block = file.read(BLOCK)
        if block.startswith(git.INDEX_SIGNATURE) and (staged := git.staged(path.read_bytes())):
            return staged
        while block:
            found.update(block)
            block = file.read(BLOCK)
    found.update(appended)
    return found.hexdigest()


def copy(source: Path, target: Path) -> None:
    """With modes, times and extended attributes. It is on the disk when this returns."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(target)
    try:
        if is_folder(source):
            shutil.copytree(source, draft, symlinks=True, copy_function=_copy_file)
        else:
            _copy_file(source, draft)
        draft.replace(target)
    finally:
        remove(draft)


def _copy_file(source: str | Path, target: str | Path) -> None:
    shutil.copyfile(source, target, follow_symlinks=False)
    if not os.path.islink(target):
        copy_attributes(Path(source), Path(target))
        with open(target, "rb") as file:
            os.fsync(file.fileno())
        shutil.copystat(source, target)


def sync(files: Sequence[Path]) -> None:
    """Put files on the disk. A few do not wait for all else that the drive has to write."""
    if len(files) > FEW_FILES:
        sync_drives(files)
        return
    for path in filter(is_file, files):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


def sync_drives(files: Sequence[Path]) -> None:
    """Put many files on the disk, with one wait for each drive rather than for each file."""
    if sys.platform == "linux":
        import ctypes

        libc = ctypes.CDLL(None, use_errno=True)
        folders = {os.path.dirname(file) for file in files}
        for folder in {os.stat(folder).st_dev: folder for folder in folders}.values():
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                if libc.syncfs(descriptor):
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
            finally:
                os.close(descriptor)
    else:
        os.sync()


def move(source: Path, target: Path) -> None:
    """Between two drives, a kill may leave it whole in both places, but never in part."""
    if not os.path.isdir(os.path.dirname(target)):
        target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, target)
        try:
            leftover = source.rename(draft_beside(source))
        except OSError:
            remove(target)
            raise
        remove(leftover)


def place(source: Path, target: Path) -> None:
    """Give a file or link a second name, or else copy it. It never replaces anything."""
    try:
        try:
            os.link(source, target, follow_symlinks=False)
        except FileNotFoundError:
            target.parent.mkdir(parents=True, exist_ok=True)
            os.link(source, target, follow_symlinks=False)
    except OSError:  # such as another drive
        if os.path.lexists(target):
            raise FileExistsError(f"{target} already exists.") from None
        copy(source, target)


def mode(path: Path) -> int | None:
    """With its type. None if nothing is there."""
    try:
        return os.lstat(path).st_mode
    except OSError:
        return None


def set_mode(path: Path, before: int | None, after: int | None) -> None:
    """From None it makes a folder, and to None it removes an empty one."""
    if after is None:
        path.rmdir()
        return
    if before is None:
        path.mkdir(stat.S_IMODE(after), parents=True)
    path.chmod(stat.S_IMODE(after))


def remove(path: Path) -> None:
    if not is_folder(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    folders = [str(path)]
    for folder in folders:  # it grows as they are listed
        with suppress(OSError):
            os.chmod(folder, 0o700)  # a read-only folder does not give up its files
        with suppress(OSError), os.scandir(folder) as entries:
            folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    shutil.rmtree(path, ignore_errors=True)
