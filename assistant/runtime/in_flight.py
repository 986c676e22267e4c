"""Paid calls that have begun, kept on disk so that a kill does not forget what they cost."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from assistant.core.messages import Usage

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

_KEY = "calls.under_way"


class Call(Struct):
    time: float
    session: str
    job: str | None
    model: str
    purpose: str
    estimate: Usage


class CallsInFlight:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._calls: list[Call] = []

    @contextmanager
    def noting(self, call: Call) -> Iterator[None]:
        """Count the call's real cost inside the block."""
        db = self.runtime.db
        db.put(_KEY, [*self._calls, call])
        self._calls.append(call)
        try:
            yield
        finally:
            self._calls.remove(call)
            with suppress(sqlite3.DatabaseError):  # the reply matters more; the next call mends it
                db.put(_KEY, self._calls)

    def count_cut_off(self) -> None:
        """On starting: count by its estimate each call that the last process left."""
        db = self.runtime.db
        if calls := msgspec.convert(db.get(_KEY, []), list[Call]):
            with db.atomic():
                for call in calls:
                    self.runtime.ledger.count(
                        call.session, call.job, call.model, call.purpose, call.estimate, call.time
                    )
                db.drop(_KEY)
