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
        by_model = await self.list_("model", days, limit)
        prompt_tokens = sum(day["input"] + day["cache_read"] + day["cache_write"] for day in by_day)
        models = (row["name"] for row in by_model)
        settings = self.runtime.settings
        return CostReport(
            day=by_day,
            job=await self.list_("job", days, limit),
            model=by_model,
            session=await self.list_("session", days, limit),
            today=await self.today(),
            total=sum(day["cost"] for day in by_day),
            cache_hit_rate=sum(day["cache_read"] for day in by_day) / max(1, prompt_tokens),
            unpriced=[model for model in models if prices(settings, model) is ASSUMED],
        )
