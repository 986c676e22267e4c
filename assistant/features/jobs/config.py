"""Settings for work in the background."""

import re
from datetime import datetime, time, timedelta
from typing import ClassVar

from assistant.config.document import Duration, Section
from assistant.config.forms import Grant
from assistant.config.models import ModelName


class Hours(str):
    """A part of each day, such as `22:00-07:00`."""

    @classmethod
    def parse(cls, text: str) -> "Hours":
        clock = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*"
        if not (found := re.fullmatch(f"{clock}(?:-|–|to){clock}", text)):
            raise ValueError(f"expected hours such as 22:00-07:00, not {text!r}")
        a, b, c, d = (int(part or 0) for part in found.groups())
        return cls(f"{a % 24:02}:{b:02}-{c % 24:02}:{d:02}")

    def until(self, now: datetime) -> datetime | None:
        """When these hours end, if `now` is within them."""
        start, end = map(time.fromisoformat, self.split("-"))
        clock = now.time()
        if not (start <= clock < end if start < end else clock >= start or clock < end):
            return None
        return datetime.combine(now.date() + timedelta(days=clock >= end), end, now.tzinfo)


class Heartbeat(Section):
    guards: ClassVar = ("paused", "active_hours")

    every: Duration | None = None  # how often HEARTBEAT.md is checked; default: 30m; 0 for never
    allow: list[Grant] = []  # its grants, as for a job
    active_hours: Hours | None = None  # such as 08:00-22:00; default: all day
    model: ModelName | None = None  # default: the background model
    deliver: str = "owner"  # where it speaks up, as for a job
    paused: bool = False  # `yabby jobs pause heartbeat` and `resume` set it

    def __post_init__(self) -> None:
        if self.every and self.every < 1:
            raise ValueError("`every` is at least 1s")


class Notifications(Section):
    desktop: bool = True  # whether background messages raise a desktop notification
    quiet_hours: Hours | None = None  # such as 22:00-07:00: all but reminders wait until they end
