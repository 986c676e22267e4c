"""What each model call used. A row outlives its session, so deleting one refunds nothing."""

from typing import NamedTuple

from msgspec.structs import astuple

from assistant.core.messages import Usage
from assistant.store.database import Database
from assistant.store.sessions import FAMILY


class UsageRow(NamedTuple):
    time: float
    session: str
    job: str | None
    model: str
    purpose: str
    usage: Usage


class UsageStore:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, row: UsageRow) -> None:
        insert = "insert into usage values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.db.run(
            insert, row.time, row.session, row.job, row.model, row.purpose, *astuple(row.usage)
        )

    def total_cost(self) -> float:
        return float(self.db.value("select total(cost) from usage"))

    def family_cost(self, session: int) -> float:
        """What a session and all that work for it have spent."""
        query = f"{FAMILY} select total(cost) from family cross join usage on usage.session = name"
        return float(self.db.value(query, session))
