"""Whether Yabby can save, and since when it cannot. None of this needs the database to work."""

from __future__ import annotations

import asyncio
import sqlite3
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.files import stamp
from assistant.store import faults
from assistant.store.faults import Fault

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

SMALL_DATABASE = 8 * 2**20  # bytes; one up to this size is checked while a client waits
RELAPSE_SECONDS = 60  # a fault that is back this soon had never really gone
NOTICED_WITHIN = 20  # seconds from a job's due time to the write that fails for it


class StorageOutage(Struct):
    fault: Fault
    since: float
    until: float | None = None


class Storage:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.outage: StorageOutage | None = None  # the latest, which may be over
        self.troubled = asyncio.Event()  # set at each sign of a fault
        # An empty file fits on a full disk. It carries the cause across a restart.
        self._marker = runtime.home.root / "disk-was-full"
        self._checked: object = None  # the file's stamp when it was last read through
        self.db.on_fault.append(self.note)
        if self._marker.exists():
            self.outage = StorageOutage(faults.DISK_FULL, self._marker.stat().st_mtime)
            self.troubled.set()

    @property
    def fault(self) -> Fault | None:
        return self.outage.fault if self.outage and self.outage.until is None else None

    def note(self, fault: Fault) -> None:
        now = self.runtime.now()
        last = self.outage
        if self.fault and self.fault.kind == "damaged":
            return  # only a restore ends that
        if last and last.fault.kind == fault.kind and now - (last.until or now) < RELAPSE_SECONDS:
            last.until = None
        else:
            self.outage = StorageOutage(fault, now)
        if fault.kind == "full" and not self._marker.exists():
            with suppress(OSError):
                self._marker.touch()
        self.troubled.set()

    def cause_at(self, moment: float) -> str | None:
        """Why nothing could be saved at that time, if that was so."""
        outage = self.outage
        if not outage or moment < outage.since - NOTICED_WITHIN:
            return None
        return None if outage.until and moment > outage.until else outage.fault.cause

    def probe(self) -> Fault | None:
        """Try a write, and give the fault that there is now."""
        if self.fault and self.fault.kind == "damaged":
            return self.fault
        if faults.is_disk_full(self.runtime.home.root):
            self.note(faults.DISK_FULL)
            return self.fault
        try:
            # A small write may fit where the real ones do not.
            self.db.try_writing(256 * 1024 if self.fault else 1)
        except sqlite3.DatabaseError:
            return self.fault
        if self.outage and self.fault:
            self.outage.until = self.runtime.now()
        self._marker.unlink(missing_ok=True)
        return None

    def check(self) -> Fault | None:
        """The same, after a look for damage if that takes no more than a moment."""
        path = self.db.path
        if self._checked != stamp(path) and path.exists() and path.stat().st_size < SMALL_DATABASE:
            self._checked = stamp(path)
            self._note_damage(faults.find_damage(path))
        return self.probe()

    async def look_for_damage(self) -> None:
        """Read the whole database, whatever its size."""
        sign = await asyncio.to_thread(
            faults.find_damage, self.db.path, lambda: self.runtime.closing
        )
        self._note_damage(sign)

    def _note_damage(self, sign: str | None) -> None:
        if sign:
            self.note(faults.damaged(sign))
