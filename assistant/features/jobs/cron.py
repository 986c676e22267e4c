"""Cron expressions, as people spell them and as cron reads them."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from assistant.features.jobs.times import exists, instant

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RESPELLINGS = {
    r"[“”]": "",
    r"\s*,\s*": ",",
    "–": "-",
    r"\?": "*",
    r"\b([a-z]{3})[a-z]+": r"\1",  # monday
    r"\b(mon|tue|wed|thu|fri|sat|[1-6])-(sun|0)\b(?=\S*$)": r"\1-7",  # a week may end on Sunday
}


class Cron(str):
    """Five fields with the meaning that cron gives them; a sixth in front is seconds."""

    @classmethod
    def parse(cls, text: str) -> "Cron":
        from cronsim import CronSim, CronSimError

        spelt = " ".join(text.lower().split())
        spelt = _NICKNAMES.get(spelt, spelt)
        for odd, usual in _RESPELLINGS.items():
            spelt = re.sub(odd, usual, spelt)
        try:
            next(CronSim(spelt, datetime(2025, 1, 1)))
        except StopIteration:
            raise ValueError(f"{text!r} never comes") from None
        except CronSimError as error:
            example = 'minute, hour, day, month and weekday, such as "30 7 * * 1-5"'
            raise ValueError(f"{str(error).lower()} in {text!r}; expected {example}") from None
        for field, most, unit in zip(spelt.split()[-5:], (60, 24), "mh", strict=False):
            if (step := re.fullmatch(r"\*/(\d+)", field)) and int(step[1]) > most:
                raise ValueError(f"cron cannot count past {most}; use `every: {step[1]}{unit}`")
        return cls(spelt)

    def after(self, moment: float, zone: ZoneInfo) -> float | None:
        """As in cron, a fixed time runs once a day, and a starred one whenever the clock shows it.

        The library is given no zone: it loses times where clocks change by less than an hour.
        """
        from cronsim import CronSim

        now = datetime.fromtimestamp(moment, zone)
        start = now.replace(tzinfo=None)
        starred = any(field.startswith("*") for field in self.split()[-5:-3])

        def first(start: datetime, fold: int) -> float | None:
            for wall in CronSim(self, start):
                local = wall.replace(tzinfo=zone, fold=fold if (wall - start).days < 1 else 0)
                if (not starred or exists(local)) and (due := instant(local)) > moment:
                    return due
            return None

        due = first(start, now.fold if starred else 0)
        repeat = now.replace(fold=1).timestamp() - now.timestamp()  # the clocks are to go back
        if starred and repeat and due and due - moment >= 60:
            return min(due, first(start - timedelta(seconds=repeat), 1) or due)
        return due

    def describe(self) -> str:
        from cronsim import CronSim

        fields = self.split()
        cron = CronSim(self, datetime.min)
        if not cron.day_and and (cron.days >= {*range(1, 32)} or _whole_week(cron.weekdays)):
            fields[-3] = fields[-1] = "*"  # the library would name only the narrower field
        words = CronSim(" ".join(fields), datetime.min).explain()
        return words[0].lower() + words[1:]


def _whole_week(days: set[int | tuple[int, int]]) -> bool:
    return days >= {*range(7)} or days >= {*range(1, 8)}
