"""Spending as plain text, for every surface. Standard library only."""

from itertools import dropwhile

from assistant.core.charts import bars
from assistant.core.text import dollars
from assistant.features.cost.api import CostReport


def report_lines(report: CostReport) -> list[str]:
    today = report["today"]
    days = report["day"]
    monthly = "" if today["monthly_cap"] is None else f" of {dollars(today['monthly_cap'])}"
    lines = [
        f"Today: {dollars(today['spent'])} of {dollars(today['cap'])}",
        f"This month: {dollars(today['month'])}{monthly}",
        f"Last {len(days)} days: {dollars(report['total'])}",
        f"Cache hit rate: {report['cache_hit_rate']:.0%}",
    ]
    sections = {
        "day": list(dropwhile(lambda day: not day["calls"], days)),
        "model": report["model"],
        "job": report["job"],
        "session": report["session"],
    }
    for by, rows in sections.items():
        if rows:
            lines += ["", f"By {by}", *bars([(row["name"], row["cost"]) for row in rows], dollars)]
    for model in report["unpriced"]:
        lines += ["", f"No price is known for {model}. Set it under prices in config.yaml."]
    return lines
