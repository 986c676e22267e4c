"""Reading and writing files the same way everywhere."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from assistant.core.errors import ConfigError
from assistant.decoding import to_bytes, to_text

Stamp = tuple[int, int, int] | None
DRAFTS = ".yabby-????????.tmp"  # the names that `draft_beside` gives


def stamp(path: str | Path) -> Stamp:
    """Differs whenever the file has changed; None if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def with_tilde(path: str) -> str:
    """`$HOME/a` as `~/a`, since people and models write both."""
    return re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", path)


def read_owner_file(path: Path, limit: int = 2**21) -> str:
    """A file that the owner wrote, in any encoding, with its line ends made plain."""
    try:
        if path.stat().st_size > limit:
            raise ConfigError(f"{path} is larger than the limit of {limit:,} bytes.")
        text = to_text(path.read_bytes(), "strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: this is not readable text. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    return re.sub(r"\r\n?", "\n", text)


def read_note(path: str | Path, limit: int = -1) -> str:
    """A note's first `limit` bytes as text, with a mark for whatever cannot be read."""
    with open(path, "rb") as file:
        return re.sub(r"\r\n?", "\n", to_text(file.read(limit)))


def as_saved(path: Path, text: str) -> bytes:
    """New text for a file, in the encoding and with the line ends that it has now."""
    before = path.read_bytes() if path.exists() else b""
    if "\r\n" in to_text(before):
        text = re.sub(r"\r?\n", "\r\n", text)
    return to_bytes(text, like=before)


def draft_beside(path: Path) -> Path:
    """A free name on the same drive, for what will be renamed to `path`."""
    return path.with_name(f".yabby-{os.urandom(4).hex()}.tmp")


def copy_attributes(source: Path, target: Path) -> None:
    """The extended attributes, such as tags, as far as the target's file system takes them."""
    if sys.platform == "darwin":  # where Python has no calls for them
        import ctypes

        copyfile_xattr = 4
        ctypes.CDLL(None).copyfile(os.fsencode(source), os.fsencode(target), None, copyfile_xattr)
    else:
        with suppress(OSError):
            for name in os.listxattr(source):
                with suppress(OSError):
                    os.setxattr(target, name, os.getxattr(source, name))


def write_atomically(
    path: Path,
    content: bytes | str | Path,
    mode: int = 0o666,
    last_check: Callable[[], None] = lambda: None,
) -> None:
    """Replace a file whole or not at all. Links to it, its mode and its tags are kept.

    A path as `content` stands for what that file holds. `last_check` is called just before the
    file is replaced, and may raise to leave it as it is.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(path)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if path.exists():
                copy_attributes(path, draft)
                os.fchmod(file.fileno(), path.stat().st_mode & 0o7777)
            if isinstance(content, Path):
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file)
            else:
                file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        last_check()
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
