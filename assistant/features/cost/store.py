"""The table `spending`, and what the owner has answered at a cap."""

from datetime import datetime

import msgspec
from msgspec import Struct

from assistant.store.database import Database

QUARTER = 900  # seconds in a row of the table `spending`
_RAISED = "budget.raised"
_PAUSED = "budget.paused"


class Paused(Struct):
    sessions: list[str] = []  # those whose turns wait for an answer
    refused: dict[str, int | None] = {}  # by session, the turn in which the owner said no


class CostStore:
    def __init__(self, db: Database) -> None:
        self.db = db

    def spent(self, start: datetime, end: datetime, job: str | None = None) -> float:
        """The end matters too: a clock that was wrong leaves rows in the future."""
        query = """select total(cost) from spending
            where quarter >= ?1 and quarter < ?2 and (?3 is null or job = ?3)"""
        first = start.timestamp() // QUARTER
        after_last = end.timestamp() // QUARTER
        return float(self.db.value(query, first, after_last, job))

    def raised_caps(self) -> dict[str, float]:
        """The most that may be spent, by a cap's key or by that key and a turn."""
        raised: dict[str, float] = self.db.get(_RAISED, {})
        return raised

    def set_raised_caps(self, raised: dict[str, float]) -> None:
        self.db.put(_RAISED, raised)

    def paused(self) -> Paused:
        return msgspec.convert(self.db.get(_PAUSED, {}), Paused)

    def set_paused(self, paused: Paused) -> None:
        self.db.put(_PAUSED, paused)
