"""What the models have cost."""

from rich.console import Console, ConsoleOptions, RenderResult

from assistant.core.text import dollars
from assistant.features.cost.api import CostApi
from assistant.rpc.usage import UsageTotals
from assistant.tui.draw import facts, meter, text
from assistant.tui.views.base import Details, Group, Row, View, act, tiles
from assistant.tui.views.sections import News, TodaySection

PERIODS = (14, 30, 7)  # days
EIGHTHS = " ▁▂▃▄▅▆▇█"


def _cents(cost: float) -> str:
    """Always two decimals, so that a column lines up."""
    return "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


class Chart:
    """A column for each day, the last one being today."""

    def __init__(self, days: list[UsageTotals], height: int) -> None:
        self.days = days
        self.height = height

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        top = max(day["cost"] for day in self.days)
        axis = len(dollars(top)) + 1
        step = max(1, (options.max_width - axis - 1) // len(self.days))
        thick = max(1, step - 1 - step // 6)
        for level in range(self.height - 1, -1, -1):
            label = dollars(top) if level == self.height - 1 else ""
            row = text((f"{label:<{axis}}", "muted"), ("│", "line"))
            for day in self.days:
                eighths = max(day["cost"] > 0, round(day["cost"] / (top or 1) * self.height * 8))
                cell = EIGHTHS[max(0, min(8, eighths - level * 8))]
                role = "accent" if day is self.days[-1] else "info"
                row.append((cell * thick).rjust(step), role)
            yield row
        dates = "".join(str(int(day["name"][-2:])).center(thick).rjust(step) for day in self.days)
        yield text(
            " " * (axis + 1), (dates if step > 2 else f"since {self.days[0]['name']}", "muted")
        )


class CostRow(Row[UsageTotals]):
    async def details(self, view: View) -> Details:
        item = self.data
        unpriced = isinstance(view, Cost) and item["name"] in view.unpriced
        guess = "Its price is a cautious guess. Set it under prices in config.yaml."
        return (
            text((item["name"], "title")),
            facts(
                ("Cost", dollars(item["cost"])),
                ("Calls", f"{item['calls']:,}"),
                ("Tokens in", f"{item['input'] + item['cache_read'] + item['cache_write']:,}"),
                ("Tokens out", f"{item['output']:,}"),
                ("From cache", f"{item['cache_hit_rate']:.0%}"),
            ),
            text((guess, "warn")) if unpriced else None,
        )


class SpentToday(TodaySection):
    async def load(self) -> News:
        today = await self.view.call(CostApi.today)
        spent = text(dollars(today["spent"]))
        cap = ""
        if today["cap"]:
            spent = text(spent, " ", meter(today["spent"] / today["cap"], 8))
            cap = f"of {dollars(today['cap'])}"
        return News(
            tiles=[(f"today, {cap}" if cap else "spent today", spent)],
            beside_chat=[Group("Spent today", [Row("spent", None, spent, "", cap)])],
        )


class Cost(View):
    about = """What the models have cost, by day, job, model and session. The daily cap is
        budget.daily_usd in config.yaml."""
    topics = {"model_replied", "turn_ended"}
    days = PERIODS[0]

    async def load(self, query: str) -> list[Group]:
        report = await self.call(CostApi.report, days=self.days, limit=8)
        today = report["today"]
        self.unpriced = report["unpriced"]
        label = f"today, of {dollars(today['cap'])}" if today["cap"] else "today"
        figures = tiles(
            (label, dollars(today["spent"])),
            (f"in {self.days} days", dollars(report["total"])),
            ("this month", dollars(today["month"])),
            ("read from cache", f"{report['cache_hit_rate']:.0%}"),
        )
        chart = Chart(report["day"], height=max(3, self.app.size.height // 4 - 3))
        self.summary.show(figures, chart if report["total"] else None)

        def rows(by: str, totals: list[UsageTotals]) -> list[CostRow]:
            items = [item for item in totals if item["calls"]]
            # A day is measured against the dearest; the rest are shares of the whole.
            dearest = max((item["cost"] for item in items), default=0)
            top = (dearest if by == "day" else report["total"]) or 1
            return [
                CostRow(
                    (by, item["name"]),
                    item,
                    item["name"],
                    "",
                    text(meter(item["cost"] / top, 16, "info"), f"{_cents(item['cost']):>9}"),
                )
                for item in items
            ]

        return [
            Group(
                "By model",
                rows("model", report["model"]),
                "Nothing spent yet. Esc goes to the chat.",
            ),
            Group("By job", rows("job", report["job"])),
            Group("By session", rows("session", report["session"])),
            Group("By day", rows("day", report["day"])[::-1]),
        ]

    @act("p", "Change the period")
    async def period(self) -> None:
        self.days = PERIODS[(PERIODS.index(self.days) + 1) % len(PERIODS)]
