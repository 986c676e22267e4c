"""What a daemon does for memory by itself: the nightly tidy, the index, and the day's card."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from assistant.core.errors import YabbyError
from assistant.features.memory.config import MemoryConfig

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

NIGHT = timedelta(hours=3, minutes=30)  # when one day's upkeep falls due


def night(runtime: Runtime) -> str:
    return str((runtime.local_now() - NIGHT).date())


async def catch_up(runtime: Runtime) -> None:
    """Do whatever has fallen due. A night that the machine slept through is made up once."""
    db, tonight = runtime.db, night(runtime)
    if db.value("select 1 from unreviewed where state != 'offered'"):
        from assistant.features.memory import review

        await review.write_accepted(runtime)
        review.offer(runtime)
    if db.get("memory.night", "") >= tonight:
        return
    db.put("memory.night", tonight)
    if runtime.settings.of(MemoryConfig).memory.tidy:
        from assistant.features.memory.tidy import tidy

        await tidy(runtime)
    if (runtime.home.root / "index.db").exists() or runtime.journal.last_seq() > 10_000:
        from assistant.features.memory.recall import Recall

        await runtime.service(Recall).refresh()


async def attempt(runtime: Runtime) -> None:
    try:
        await catch_up(runtime)
    except (YabbyError, OSError) as error:
        text = f"The nightly upkeep of memory failed, and will be tried again tomorrow. {error}"
        runtime.notify_owner(text, "memory", key=f"upkeep:{night(runtime)}")
