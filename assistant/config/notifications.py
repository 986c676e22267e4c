"""Settings for how background messages reach the owner."""

import re
from datetime import datetime, time, timedelta

from assistant.config.document import Section


class Hours(str):
    """A part of each day, such as `22:00-07:00`."""

    @classmethod
    def parse(cls, text: str) -> "Hours":
        clock = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*"
        if not (found := re.fullmatch(f"{clock}(?:-|–|to){clock}", text)):
            raise ValueError(f"expected hours such as 22:00-07:00, not {text!r}")
        from_hour, from_minute, to_hour, to_minute = (int(part or 0) for part in found.groups())
        return cls(f"{from_hour % 24:02}:{from_minute:02}-{to_hour % 24:02}:{to_minute:02}")

    def until(self, now: datetime) -> datetime | None:
        """When these hours end, if `now` is within them."""
        start, end = map(time.fromisoformat, self.split("-"))
        clock = now.time()
        if not (start <= clock < end if start < end else clock >= start or clock < end):
            return None
        return datetime.combine(now.date() + timedelta(days=clock >= end), end, now.tzinfo)


class Notifications(Section):
    desktop: bool = True  # whether background messages raise a desktop notification
    quiet_hours: Hours | None = None  # such as 22:00-07:00: all but reminders wait until they end
