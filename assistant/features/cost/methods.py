"""Reports of what was spent."""

from datetime import timedelta
from typing import cast, get_args

from assistant.core.errors import UsageError
from assistant.features.cost.api import CostApi, CostReport, Today
from assistant.features.cost.spending import Spending
from assistant.providers.models import ASSUMED, prices
from assistant.rpc.usage import Grouping, UsageTotals
from assistant.runtime.runtime import Runtime
from assistant.store.usage import UsageStore

MAX_DAYS = 3660
GROUPINGS = ("day", *get_args(Grouping))


class CostMethods(CostApi):
    def __init__(self, runtime: Runtime, spending: Spending, usage: UsageStore) -> None:
        self.runtime = runtime
        self.spending = spending
        self.usage = usage

    async def today(self) -> Today:
        budget = self.spending.budget
        return Today(
            spent=self.spending.today(),
            cap=budget.daily_usd,
            month=self.spending.this_month(),
            monthly_cap=budget.monthly_usd,
        )

    async def list_(self, by: str = "day", days: int = 14, limit: int = -1) -> list[UsageTotals]:
        if by not in GROUPINGS or not 1 <= days <= MAX_DAYS:
            raise UsageError(f"Cost goes by {', '.join(GROUPINGS)}, over 1 to {MAX_DAYS} days.")
        first = self.spending.midnight() - timedelta(days - 1)
        if by != "day":
            return self.usage.by(cast(Grouping, by), first, first + timedelta(days), limit)
        midnights = (first + timedelta(number) for number in range(days))
        return [self.usage.total(str(day.date()), day, day + timedelta(1)) for day in midnights]

    async def report(self, days: int = 14, limit: int = 5) -> CostReport:
        by_day = await self.list_("day", days)
        by_model = await self.list_("model", days)
        whole = _sum("all", by_day)
        models = (row["name"] for row in by_model)
        settings = self.runtime.settings
        return CostReport(
            day=by_day,
            job=_top(await self.list_("job", days), limit),
            model=_top(by_model, limit),
            session=_top(await self.list_("session", days), limit),
            today=await self.today(),
            total=whole["cost"],
            cache_hit_rate=whole["cache_hit_rate"],
            unpriced=[model for model in models if prices(settings, model) is ASSUMED],
        )


def _top(rows: list[UsageTotals], limit: int) -> list[UsageTotals]:
    """The first rows, and one for the rest, so that they add up."""
    rest = rows[limit:] if limit >= 0 else []
    return [*rows[:limit], _sum(f"{len(rest):,} others", rest)] if len(rest) > 1 else rows


def _sum(name: str, rows: list[UsageTotals]) -> UsageTotals:
    input = sum(row["input"] for row in rows)
    read = sum(row["cache_read"] for row in rows)
    written = sum(row["cache_write"] for row in rows)
    return UsageTotals(
        name=name,
        cost=sum(row["cost"] for row in rows),
        calls=sum(row["calls"] for row in rows),
        input=input,
        output=sum(row["output"] for row in rows),
        cache_read=read,
        cache_write=written,
        cache_hit_rate=read / max(1, input + read + written),
    )
