"""Keeping a write from replacing what the owner saved after the model read the file."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.changes import disk
from assistant.changes.store import Store
from assistant.files import stamp

if TYPE_CHECKING:
    from assistant.runtime.session import Session

MAX_DIGESTED = 2**23  # a larger file is compared by its stamp, since reading it takes long
FIRST_LOOK = "first look"  # in place of a path: its version is a time, in nanoseconds


def version(path: Path, content: bytes | None = None) -> str | None:
    """Of what a file holds, or of the `content` just written to it. None if it is no file."""
    if not os.path.isfile(path):
        return None
    if path.stat().st_size > MAX_DIGESTED:
        return str(stamp(path))
    return disk.state(Path(os.path.realpath(path))) if content is None else disk.digest(content)


def note(session: Session, path: Path, seen: str | None) -> None:
    """The session's model now knows this version of the file."""
    if seen:
        Store(session.runtime.db).set_seen(session.id, _key(session, path), seen)


def note_look(session: Session) -> None:
    """The model is about to use a tool that may show it any file, such as a command."""
    store = Store(session.runtime.db)
    if not store.seen(session.id, FIRST_LOOK):
        store.set_seen(session.id, FIRST_LOOK, str(time.time_ns()))


def note_move(session: Session, source: Path, target: Path) -> None:
    """What the model knew of the files that were at `source` now holds for `target`."""
    store = Store(session.runtime.db)
    for path in filter(disk.is_file, disk.walk(target)):
        old_key = _key(session, source / path.relative_to(target))
        note(session, path, store.seen(session.id, old_key))


def is_outdated(session: Session, path: Path) -> bool:
    """Whether the model may have seen the file, but not as it is now."""
    runtime = session.runtime
    present = version(path)
    seen = Store(runtime.db).seen(session.id, _key(session, path))
    if present in (None, seen):
        return False
    for name in _in_prompt(session, path):
        now = runtime.workspace.prompt_parts([name]).get(name, "")
        return runtime.secrets.mask(now) != session.conversation.parts[name]
    return seen is not None or _changed_since_first_look(session, path)


def _changed_since_first_look(session: Session, path: Path) -> bool:
    looked = Store(session.runtime.db).seen(session.id, FIRST_LOOK)
    return looked is not None and path.stat().st_ctime_ns > int(looked)


def _in_prompt(session: Session, path: Path) -> list[str]:
    """The model reads files such as MEMORY.md in its prompt, with no call."""
    root = session.runtime.workspace.root
    names = (name for name in session.conversation.parts if name.endswith(".md"))
    return [name for name in names if os.path.realpath(root / name) == os.path.realpath(path)]


def _key(session: Session, path: Path) -> str:
    """A digest, since a file's name may be something that the owner wants forgotten."""
    name = session.runtime.workspace.show(Path(os.path.realpath(path)))
    return disk.digest(os.fsencode(name))
