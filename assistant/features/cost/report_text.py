"""Spending as plain text, for every surface. Standard library only."""

from collections.abc import Mapping
from typing import Any

from assistant.core.charts import bars
from assistant.core.text import dollars


def spending(report: Mapping[str, Any]) -> str:
    """From the method `cost.report`."""
    today, days = report["today"], report["day"]
    monthly = "" if today["monthly_cap"] is None else f" of {dollars(today['monthly_cap'])}"
    lines = [
        f"Today: {dollars(today['spent'])} of {dollars(today['cap'])}",
        f"This month: {dollars(today['month'])}{monthly}",
        f"Last {len(days)} days: {dollars(report['total'])}",
        f"Cache hit rate: {report['cache_hit_rate']:.0%}",
    ]
    used = next((at for at, day in enumerate(days) if day["calls"]), len(days))
    for by, rows in (
        ("day", days[used:]),
        *((by, report[by]) for by in ("model", "job", "session")),
    ):
        if rows:
            lines += ["", f"By {by}", *bars([(row["name"], row["cost"]) for row in rows], dollars)]
    for model in report["unpriced"]:
        lines += ["", f"No price is known for {model}. Set it under prices in config.yaml."]
    return "\n".join(lines)
