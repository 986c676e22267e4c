"""Events that are about to start: the source of a job's `calendar:` trigger."""

import asyncio
from collections.abc import Callable
from datetime import UTC, timedelta

from assistant.core.errors import ToolError
from assistant.features.accounts.calendars import Calendars
from assistant.features.accounts.events import CalendarEvent
from assistant.features.accounts.times import DAY
from assistant.runtime.runtime import Runtime
from assistant.store.restoring import restored_at

READ_SECONDS = 300  # CalDAV cannot push
MAX_SLEEP_SECONDS = 30.0  # short, since timers stand still while the machine sleeps
MAX_FAILURES = 3  # reads that may fail in a row before the owner is told


class Alerts:
    """Calls `take(key, text)` for each event that starts within `lead` seconds.

    An event may come again, with the same key unless it was moved or renamed.
    """

    def __init__(self, runtime: Runtime, lead: float, take: Callable[[str, str], object]) -> None:
        self.runtime = runtime
        self.lead = lead
        self.take = take
        self.calendars = runtime.service(Calendars)
        self.coming: dict[str, CalendarEvent] = {}
        self.taken: set[str] = set()
        self.failures = 0

    async def watch(self) -> None:
        next_read = 0.0
        while True:
            now = self.runtime.now()
            # It reads again before each alert, since the event may have been called off.
            if self._due(now) or not 0 < next_read - now <= READ_SECONDS:
                await self._read()
                if not next_read:  # those that were due before a restore may have been given
                    self.taken.update(self._due(restored_at(self.runtime.db, now)))
                next_read = now + READ_SECONDS
                for key in self._due(now):
                    event = self.coming[key]
                    calendar = await self.calendars.in_words(event.source)
                    self.take(key, event.show(self.runtime.settings.zone, calendar))
                    self.taken.add(key)
            starts = (self._start(e) for key, e in self.coming.items() if key not in self.taken)
            waits = (start - self.lead - self.runtime.now() for start in starts)
            await asyncio.sleep(min([MAX_SLEEP_SECONDS, *waits]))

    def _start(self, event: CalendarEvent) -> float:
        return event.span(self.runtime.settings.zone)[0].timestamp()

    def _due(self, now: float) -> list[str]:
        near = (key for key, event in self.coming.items() if self._start(event) - now <= self.lead)
        return [key for key in near if key not in self.taken]

    async def _read(self) -> None:
        now = self.calendars.now
        calendars = self.calendars
        try:
            found, problems = await calendars.between(
                (now, now + timedelta(0, self.lead) + DAY), ""
            )
        except ToolError as error:
            found = []
            problems = [str(error)]
        # What a server said before it failed is better than nothing.
        failing = calendars.accounts.failing
        found += [e for e in self.coming.values() if failing("calendar", e.source.account)]
        self.coming = {
            f"{event.uid}/{event.in_zone(UTC).start}/{event.title}": event
            for event in found
            if "T" in event.start and self._start(event) > self.runtime.now()
            if not calendars.declined(event)
        }
        self.taken &= self.coming.keys()
        self.failures = self.failures + 1 if problems else 0
        if self.failures == MAX_FAILURES:
            self.runtime.notify_owner(
                f"Alerts for events may be missed. {' '.join(problems)}", "calendar"
            )
