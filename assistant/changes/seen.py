"""Keeping a write from replacing what the owner saved after the model read the file."""

import os
import time
from pathlib import Path

from assistant.changes import disk
from assistant.changes.host import Author, Host
from assistant.changes.store import ChangeStore
from assistant.files import stamp

MAX_DIGESTED = 2**23  # a larger file is compared by its stamp, since reading it takes long
FIRST_LOOK = "first look"  # in place of a path: its version is a time, in nanoseconds


def version_of(path: Path, content: bytes | None = None) -> str | None:
    """The version of a file, or of the `content` just written to it. None if it is no file."""
    if not os.path.isfile(path):
        return None
    if path.stat().st_size > MAX_DIGESTED:
        return str(stamp(path))
    return disk.state(Path(os.path.realpath(path))) if content is None else disk.digest(content)


class SeenFiles:
    """Which version of each file a session's model knows."""

    def __init__(self, host: Host, store: ChangeStore) -> None:
        self.host = host
        self.store = store

    def note(self, session: Author, path: Path, version: str | None) -> None:
        """The session's model now knows this version of the file."""
        if version:
            self.store.set_seen(session.id, self._key(path), version)

    def note_look(self, session: Author) -> None:
        """The model is about to use a tool that may show it any file, such as a command."""
        if not self.store.seen(session.id, FIRST_LOOK):
            self.store.set_seen(session.id, FIRST_LOOK, str(time.time_ns()))

    def note_move(self, session: Author, source: Path, target: Path) -> None:
        """What the model knew of the files that were at `source` now holds for `target`."""
        for path in filter(disk.is_file, disk.walk(target)):
            old_key = self._key(source / path.relative_to(target))
            self.note(session, path, self.store.seen(session.id, old_key))

    def is_outdated(self, session: Author, path: Path) -> bool:
        """Whether the model may have seen the file, but not as it is now."""
        present = version_of(path)
        seen = self.store.seen(session.id, self._key(path))
        if present in (None, seen):
            return False
        if name := self._name_in_prompt(session, path):
            text = self.host.workspace.prompt_parts([name]).get(name, "")
            return self.host.mask_secrets(text) != session.conversation.parts[name]
        return seen is not None or self._changed_since_first_look(session, path)

    def _changed_since_first_look(self, session: Author, path: Path) -> bool:
        looked = self.store.seen(session.id, FIRST_LOOK)
        return looked is not None and path.stat().st_ctime_ns > int(looked)

    def _name_in_prompt(self, session: Author, path: Path) -> str | None:
        """The model reads files such as MEMORY.md in its prompt, with no call."""
        root = self.host.workspace.root
        for name in session.conversation.parts:
            if name.endswith(".md") and os.path.realpath(root / name) == os.path.realpath(path):
                return name
        return None

    def _key(self, path: Path) -> str:
        """A digest, since a file's name may be something that the owner wants forgotten."""
        name = self.host.workspace.show(Path(os.path.realpath(path)))
        return disk.digest(os.fsencode(name))
