"""Noting a change before it is made."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from assistant.changes import disk
from assistant.changes.host import Author, Host
from assistant.changes.kinds import Kind, Step, copies_folder
from assistant.changes.store import Busy, Change, ChangeStore
from assistant.core.errors import YabbyError
from assistant.core.messages import encode
from assistant.core.turn import new_id
from assistant.manifest import defined_in
from assistant.store.journal import Journal

ROW_BYTES = 4096  # counted for each change, so that the bound on size also bounds their number
# The changes that the running tool call has recorded.
OF_THIS_CALL: ContextVar[list[Change]] = ContextVar("changes")


class Record:
    def __init__(self, host: Host, store: ChangeStore, journal: Journal) -> None:
        self.host = host
        self.store = store
        self.journal = journal
        self.folder = copies_folder(host)
        self.lock = asyncio.Lock()  # held by an undo, a redo and the expiry
        self.growth = 0  # bytes added since the expiry last measured the record

    def add(
        self,
        kind: str,
        steps: Sequence[Step],
        label: str,
        session: Author | None,
        busy: Busy | None = None,
    ) -> Change:
        """Note a change of any number of steps, as part of the session's turn."""
        host = self.host
        owner, turn = self.turn_of(session) if session else (None, None)
        text = encode(steps).decode()
        change = Change(0, host.now(), owner, turn, host.mask_secrets(label), text, kind, busy=busy)
        change.size = self._size(steps, text)
        change.id = self.store.insert(change)
        self.growth += change.size
        OF_THIS_CALL.get([]).append(change)
        host.changed("changes")
        return change

    def save(self, change: Change, steps: Sequence[Step], **columns: Any) -> None:
        """Store a change's steps as they turned out. It is no longer busy."""
        text = encode(steps).decode()
        size = self._size(steps, text)
        self.growth += max(size - (change.size or 0), 0)
        self.store.update(change, steps=text, size=size, busy=None, **columns)
        self.host.changed("changes")

    def relabel(self, change: Change, label: str) -> None:
        self.store.update(change, label=self.host.mask_secrets(label))

    def drop(self, change: Change) -> None:
        """Take out a change, with its copies."""
        for copy in self.copies(msgspec.json.decode(change.steps, type=list[Step])):
            disk.remove(copy)
        self.store.delete(change)
        self.host.changed("changes")

    def turn_of(self, session: Author) -> tuple[int, int | None]:
        """The session and turn that a change belongs to. A subagent's work is its parent's."""
        while session.parent and session.parent.conversation.turn:
            session = session.parent
        return session.id, self.journal.turn_start(session.id)

    @property
    def kinds(self) -> dict[str, str]:
        """The module that can take back each kind of change. A manifest names a feature's."""
        modules = {"files": "assistant.changes.files"}
        for feature in self.host.features:
            modules |= {kind: f"{feature.package}.{part}" for kind, part in feature.undoes.items()}
        return modules

    def kind_of(self, change: Change) -> Kind[Any]:
        if change.kind not in self.kinds:
            raise YabbyError(f"Nothing here can take back a change of the kind {change.kind}.")
        module = import_module(self.kinds[change.kind])
        [kind] = defined_in(module, Kind)  # type: ignore[type-abstract]
        return self.host.service(kind)

    def steps_of(self, change: Change) -> list[Any]:
        step_type = self.kind_of(change).step_type
        return msgspec.convert(msgspec.json.decode(change.steps), list[step_type])  # type: ignore[valid-type]

    # Copies

    def new_copy(self) -> Path:
        """A free name in the folder of copies."""
        self.folder.mkdir(0o700, exist_ok=True)
        return self.folder / new_id(8)

    def copies(self, steps: Sequence[Step]) -> list[Path]:
        return [self.folder / step.kept for step in steps if step.kept]

    def _size(self, steps: Sequence[Step], text: str) -> int:
        return ROW_BYTES + len(text) + sum(map(disk.size, self.copies(steps)))

    def release(self, session: Author) -> None:
        """Let a deleted conversation's changes stand alone: they are still the owner's things."""
        self.store.release(session.id)
