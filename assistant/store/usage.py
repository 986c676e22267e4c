"""What each model call used. A row outlives its session, so deleting one refunds nothing."""

from datetime import datetime
from typing import NamedTuple, cast

from assistant.core.messages import Usage
from assistant.rpc.usage import Grouping, UsageTotals
from assistant.store.database import Database
from assistant.store.sessions import FAMILY

RECENT_CALLS = 50
_SUMS = """total(cost) as cost, count(*) as calls, coalesce(sum(input), 0) as input,
    coalesce(sum(output), 0) as output, coalesce(sum(cache_read), 0) as cache_read,
    coalesce(sum(cache_write), 0) as cache_write,
    total(cache_read) / max(1, total(input + cache_read + cache_write)) as cache_hit_rate"""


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
        used = row.usage
        amounts = used.input, used.output, used.cache_read, used.cache_write, used.cost
        self.db.run(insert, row.time, row.session, row.job, row.model, row.purpose, *amounts)

    def total_cost(self) -> float:
        return float(self.db.value("select total(cost) from usage"))

    def family_cost(self, session: int) -> float:
        """What a session and all that work for it have spent."""
        query = f"{FAMILY} select total(cost) from family cross join usage on usage.session = name"
        return float(self.db.value(query, session))

    def total(self, name: str, start: datetime, end: datetime) -> UsageTotals:
        query = f"select ? as name, {_SUMS} from usage where time >= ? and time < ?"
        return cast(UsageTotals, self.db.row(query, name, start.timestamp(), end.timestamp()))

    def by(self, column: Grouping, start: datetime, end: datetime, limit: int) -> list[UsageTotals]:
        """The dearest first."""
        query = f"""select {column} as name, {_SUMS} from usage where time >= ? and time < ?
            and {column} is not null group by +{column} order by cost desc limit ?"""
        rows = self.db.rows(query, start.timestamp(), end.timestamp(), limit)
        return cast(list[UsageTotals], rows)

    def has_charged(self, model: str, start: datetime, end: datetime) -> bool:
        query = """select 1 from usage
            where time >= ? and time < ? and model = ? and cost > 0 limit 1"""
        return bool(self.db.value(query, start.timestamp(), end.timestamp(), model))

    def dearest_recent_call(self, model: str) -> float | None:
        """None if no recent call went to this model."""
        query = """select max(cost) from (select model, cost from usage order by rowid desc limit ?)
            where model = ?"""
        cost: float | None = self.db.value(query, RECENT_CALLS, model)
        return cost
