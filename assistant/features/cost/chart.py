"""Spending as plain text, for every surface. Standard library only."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assistant.core.text import dollars, shorten

WIDTH = 20


def bars(rows: Sequence[tuple[str, float]], show: Callable[[float], str] = dollars) -> list[str]:
    top = max((value for _, value in rows), default=0) or 1
    names = [shorten(name, 32) for name, _ in rows]
    width = max(map(len, names), default=0)
    return [
        f"{name:<{width}} {show(value):>8} {'█' * round(WIDTH * value / top)}".rstrip()
        for name, (_, value) in zip(names, rows, strict=True)
    ]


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
            lines += ["", f"By {by}", *bars([(row["name"], row["cost"]) for row in rows])]
    for model in report["unpriced"]:
        lines += ["", f"No price is known for {model}. Set it under prices in config.yaml."]
    return "\n".join(lines)
