"""What the models have cost, in US dollars."""

from datetime import timedelta

from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.features.cost.spending import Spending
from assistant.providers.models import ASSUMED, prices
from assistant.runtime.runtime import Runtime

MAX_DAYS = 3660
GROUPS = ("day", "job", "model", "session", "purpose")
_SUMS = """total(cost) as cost, count(*) as calls, coalesce(sum(input), 0) as input,
    coalesce(sum(output), 0) as output, coalesce(sum(cache_read), 0) as cache_read,
    coalesce(sum(cache_write), 0) as cache_write,
    total(cache_read) / max(1, total(input + cache_read + cache_write)) as cache_hit_rate"""


def today(runtime: Runtime) -> Json:
    """`spent` and `cap`, and the `month`'s spending with its `monthly_cap` (null if none)."""
    spending, budget = runtime.service(Spending), runtime.service(Spending).budget
    return {
        "spent": spending.today(),
        "cap": budget.daily_usd,
        "month": spending.this_month(),
        "monthly_cap": budget.monthly_usd,
    }


def list_(runtime: Runtime, by: str = "day", days: int = 14, limit: int = -1) -> list[Json]:
    """One row for each day (oldest first), or each job, model, session or purpose (dearest first).

    A row has `name`, `cost`, `calls`, `input`, `output`, `cache_read`, `cache_write` and
    `cache_hit_rate`, from 0 to 1.
    """
    if by not in GROUPS or not 1 <= days <= MAX_DAYS:
        raise UsageError(f"Cost goes by {', '.join(GROUPS)}, over 1 to {MAX_DAYS} days.")
    first = runtime.service(Spending).midnight() - timedelta(days - 1)
    if by != "day":
        return runtime.db.rows(
            f"""select {by} as name, {_SUMS} from usage where time >= ? and time < ?
            and {by} is not null group by +{by} order by cost desc limit ?""",
            *(first.timestamp(), (first + timedelta(days)).timestamp(), limit),
        )
    query = f"select ? as name, {_SUMS} from usage where time >= ? and time < ?"
    return [
        row
        for day in (first + timedelta(n) for n in range(days))
        for row in runtime.db.rows(
            query, str(day.date()), day.timestamp(), (day + timedelta(1)).timestamp()
        )
    ]


def report(runtime: Runtime, days: int = 14, limit: int = 5) -> Json:
    """`today`, the period's `total` and `cache_hit_rate`, `list`'s rows under `day`, `job`, `model`
    and `session`, and the `unpriced` models, whose cost is a cautious guess.
    """
    rows = {by: list_(runtime, by, days, limit) for by in GROUPS[:4]}
    prompt = sum(day["input"] + day["cache_read"] + day["cache_write"] for day in rows["day"])
    models = (row["name"] for row in rows["model"])
    return rows | {
        "today": today(runtime),
        "total": sum(day["cost"] for day in rows["day"]),
        "cache_hit_rate": sum(day["cache_read"] for day in rows["day"]) / max(1, prompt),
        "unpriced": [model for model in models if prices(runtime.settings, model) is ASSUMED],
    }
