"""Keeping the record within its bounds. A deleted file that expires goes to the system's trash."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from assistant.changes.host import Author, Host
from assistant.changes.record import Record
from assistant.changes.store import Change, ChangeStore

KEEP_SECONDS = 30 * 86400
MAX_BYTES = 2 * 2**30
MAX_TURN_BYTES = 2**30  # a change that would take its turn past this asks first
TURNS_AT_ONCE = 20  # so that no one write waits long


class Expiry:
    def __init__(self, host: Host, record: Record, store: ChangeStore) -> None:
        self.host = host
        self.record = record
        self.store = store
        self._measured: int | None = None

    def has_room(self, session: Author, size: int) -> bool:
        """Whether the session's turn may keep this many more bytes without a question."""
        return self.store.size_of_turn(*self.record.turn_of(session)) + size <= MAX_TURN_BYTES

    async def run(self) -> bool:
        """Drop the oldest turns, each whole. Returns whether more may be due."""
        if self.record.lock.locked():
            return False
        async with self.record.lock:
            for _ in range(TURNS_AT_ONCE):
                if not (changes := self._due()):
                    return False
                try:
                    for change in changes:
                        await self._expire(change)
                except OSError as error:  # the write that set this off has not failed
                    text = f"Old copies in {self.record.folder} cannot be cleared: {error}"
                    self.host.notify_owner(text, "undo", key=f"expiry:{changes[0].id}")
                    return False
        return True

    def _due(self) -> list[Change]:
        if not (oldest := self.store.oldest()):
            return []
        cutoff = self.host.now() - KEEP_SECONDS
        if oldest.time >= cutoff and not self._is_full():
            return []
        changes = self.store.of_turn(oldest.session, oldest.turn) if oldest.session else [oldest]
        if any(change.busy == "making" for change in changes):
            return []
        [newest] = self.store.newest(None, 1)
        # The last turn stays however large it is: the owner was asked about that.
        return [] if newest.id == changes[-1].id and newest.time >= cutoff else changes

    def _is_full(self) -> bool:
        """The table is added up only when the bound may have been passed."""
        if self._measured is None or self._measured + self.record.growth > MAX_BYTES:
            self._measured = self.store.total_size()
            self.record.growth = 0
        return self._measured > MAX_BYTES

    async def _expire(self, change: Change) -> None:
        notes = []
        if change.kind in self.record.kinds:
            kind = self.record.kind_of(change)
            for step in self.record.steps_of(change):
                if step.kept and (name := kind.deleted_name(step)):
                    notes += await asyncio.to_thread(_trash, self.record.folder / step.kept, name)
        self.record.drop(change)
        if notes:
            text = "\n".join([f"This can no longer be undone: {change.label}.", *notes[:20]])
            self.host.notify_owner(text, "undo", outside=False, to="inbox")


def _trash(copy: Path, name: str) -> list[str]:
    """Gives a sentence on where it went. Where there is no trash, it is kept."""
    from send2trash import send2trash  # type: ignore[import-untyped]

    named = copy.parent / "expired" / copy.name / name
    if os.path.lexists(copy):
        named.parent.mkdir(parents=True, exist_ok=True)
        copy.rename(named)
    if not os.path.lexists(named):
        return []
    try:
        send2trash(named)
    except OSError as error:
        return [f"The trash did not take {name} ({error}). It is {named} until you delete it."]
    with suppress(OSError):
        named.parent.rmdir()
        named.parent.parent.rmdir()
    return [f"{name} is now in the system's trash."]
