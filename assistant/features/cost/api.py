"""What the models have cost, in US dollars."""

from typing import Protocol, TypedDict

from assistant import rpc
from assistant.rpc.usage import UsageTotals


class Today(TypedDict):
    spent: float
    cap: float
    month: float  # what was spent in this calendar month
    monthly_cap: float | None


class CostReport(TypedDict):
    day: list[UsageTotals]
    job: list[UsageTotals]
    model: list[UsageTotals]
    session: list[UsageTotals]
    today: Today
    total: float  # over the period
    cache_hit_rate: float
    unpriced: list[str]  # the models whose cost is a cautious guess


@rpc.group("cost")
class CostApi(Protocol):
    async def today(self) -> Today:
        """What was spent today and this month, and the caps on both."""

    async def list_(self, by: str = "day", days: int = 14, limit: int = -1) -> list[UsageTotals]:
        """A row for each day (oldest first), or job, model, session or purpose (dearest first)."""

    async def report(self, days: int = 14, limit: int = 5) -> CostReport:
        """The period by day, its `limit` dearest jobs, models and sessions, and the rest's sums."""
