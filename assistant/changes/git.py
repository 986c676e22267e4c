"""What Yabby must know of a git repository's files. It never runs git, which obeys them."""

import hashlib
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from assistant.files import Stamp, stamp

INDEX_SIGNATURE = b"DIRC"
# These two match a path within a git directory.
OBJECT = re.compile(r"objects/([0-9a-f]{2}(/[0-9a-f]{38,62})?|pack(/pack-[0-9a-f]+\.\w+)?)")
# What git only keeps its books in. It takes no setting or command from these.
BOOKKEEPING = re.compile(
    r"(refs|logs|reftable|rr-cache|lfs/(objects|tmp)|objects/info/commit-graphs)(/.*)?"
    r"|index|packed-refs|shallow|[A-Z_]*(HEAD|MSG)|AUTO_MERGE|MERGE_(MODE|RR)|BISECT_[A-Z_]+"
    r"|info(/refs)?|objects/info(/packs|/commit-graph)?|lfs|gc\.(pid|log)",
    re.DOTALL,
)


def is_directory(folder: str, exists: Callable[[str], bool] = os.path.lexists) -> bool:
    """Whether git would take it for a git directory, whatever its name."""
    if not exists(f"{folder}/HEAD"):
        return False
    has_own = exists(f"{folder}/objects") and exists(f"{folder}/refs")
    return has_own or exists(f"{folder}/commondir")


def _entries(index: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each name with its mode, object and flags, as gitformat-index(5) describes them.

    Raises ValueError, IndexError or struct.error for anything else.
    """
    signature, version, count = struct.unpack_from(">4sII", index)
    if signature != INDEX_SIGNATURE:
        raise ValueError("not an index")
    is_sha256 = hashlib.sha256(index[:-32]).digest() == index[-32:]
    flags_at = 40 + (32 if is_sha256 else 20)
    at = 12
    name = b""
    for _ in range(count):
        start = at + flags_at + (4 if index[at + flags_at] & 0x40 else 2)
        staged = index[at + 24 : at + 28] + index[at + 40 : start]
        if version == 4:  # a name is the one before it, less so many bytes, and then the rest
            dropped = index[start] & 0x7F
            while index[start] & 0x80:
                start += 1
                dropped = (dropped + 1) << 7 | index[start] & 0x7F
            end = index.index(0, start + 1)
            name = name[: len(name) - dropped] + index[start + 1 : end]
            at = end + 1
        else:
            end = index.index(0, start)
            name = index[start:end]
            at += (end - at + 8) // 8 * 8
        yield name, staged


def staged(index: bytes) -> str | None:
    """A digest of what an index stages, without the files' times, which `git status` refreshes."""
    with suppress(ValueError, IndexError, struct.error):
        listed = b"\0".join(name + b"\0" + entry for name, entry in _entries(index))
        return f"index {hashlib.sha256(listed).hexdigest()}"
    return None


def repository_tracking(path: Path) -> Path | None:
    """The working tree whose index lists this file, or anything in this folder."""
    for tree in path.parents:
        directory = f"{tree}/.git"
        if os.path.isfile(directory):  # a submodule or a linked working tree
            named = os.fsdecode(Path(directory).read_bytes()).removeprefix("gitdir:").strip()
            directory = os.path.join(tree, named)
        index = f"{directory}/index"
        if (now := stamp(index)) and _lists(index, now, os.fsencode(path.relative_to(tree))):
            return tree
    return None


@lru_cache(maxsize=1024)
def _lists(index: str, version: Stamp, wanted: bytes) -> bool:
    """`version` only renews the cache."""
    try:
        names = (name for name, _ in _entries(Path(index).read_bytes()))
        return any(name == wanted or name.startswith(wanted + b"/") for name in names)
    except (OSError, ValueError, IndexError, struct.error):
        return True  # it cannot be ruled out
