"""Counting what model calls used, even while the disk is full."""

import sqlite3
from collections import deque
from contextlib import suppress

from msgspec.structs import replace

from assistant.core.clock import Now
from assistant.core.messages import Usage
from assistant.store.usage import UsageRow, UsageStore


class Ledger:
    """Writes down what each model call used."""

    def __init__(self, store: UsageStore, now: Now) -> None:
        self._store = store
        self._now = now
        self.also: Ledger | None = None  # the owner's, when this runtime is a trial copy
        self._unsaved: deque[UsageRow] = deque()

    def count(
        self,
        session: str,
        job: str | None,
        model: str,
        purpose: str,
        usage: Usage,
        time: float | None = None,
    ) -> None:
        """Never fails, so that the reply is not lost with it. `save` makes up for a full disk."""
        time = time or self._now()
        self._unsaved.append(UsageRow(time, session, job, model, purpose, replace(usage)))
        with suppress(sqlite3.OperationalError):
            self.save()
        if self.also:
            self.also.count("(evals)", job, model, purpose, usage)

    def save(self) -> None:
        """Raises while the disk refuses. No call may start until all earlier ones are counted."""
        while self._unsaved:
            self._store.add(self._unsaved[0])
            self._unsaved.popleft()
