"""Paid calls that have begun, kept on disk so that a kill does not forget what they cost."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from assistant.core.messages import Usage
from assistant.runtime.ledger import Ledger
from assistant.store.database import Database

_KEY = "calls.under_way"


class Call(Struct):
    time: float
    session: str
    job: str | None
    model: str
    purpose: str
    estimate: Usage


class CallsInFlight:
    def __init__(self, db: Database, ledger: Ledger) -> None:
        self.db = db
        self.ledger = ledger
        self._calls: list[Call] = []

    @contextmanager
    def noting(self, call: Call) -> Iterator[None]:
        """Count the call's real cost inside the block."""
        self.db.put(_KEY, [*self._calls, call])
        self._calls.append(call)
        try:
            yield
        finally:
            self._calls.remove(call)
            with suppress(sqlite3.DatabaseError):  # the next call corrects the list
                self.db.put(_KEY, self._calls)

    def count_cut_off(self) -> None:
        """On starting: count by its estimate each call that the last process left."""
        if calls := msgspec.convert(self.db.get(_KEY, []), list[Call]):
            with self.db.atomic():
                for call in calls:
                    self.ledger.count(
                        call.session, call.job, call.model, call.purpose, call.estimate, call.time
                    )
                self.db.drop(_KEY)
