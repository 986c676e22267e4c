"""What a daemon does for memory by itself: the nightly tidy, the index, and the day's card."""

from datetime import timedelta

from assistant.core.errors import YabbyError
from assistant.features.memory.config import MemoryConfig
from assistant.runtime.runtime import Runtime

LAST_NIGHT = "memory.night"  # the key of the last night whose upkeep was begun
NIGHT = timedelta(hours=3, minutes=30)  # when one day's upkeep falls due
LONG_HISTORY = 10_000  # events


def night(runtime: Runtime) -> str:
    return str((runtime.local_now() - NIGHT).date())


async def catch_up(runtime: Runtime) -> None:
    """Do whatever has fallen due. A night that the machine slept through is made up once."""
    from assistant.features.memory.store.unreviewed import UnreviewedStore

    db = runtime.db
    tonight = night(runtime)
    if runtime.service(UnreviewedStore).in_state("new", "accepted"):
        from assistant.features.memory.review import Review

        review = runtime.service(Review)
        await review.write_accepted()
        review.offer()
    is_due = db.get(LAST_NIGHT, "") < tonight
    if is_due:
        db.put(LAST_NIGHT, tonight)
    if is_due and runtime.settings.of(MemoryConfig).memory.tidy:
        from assistant.features.memory.tidy import Tidy

        await runtime.service(Tidy).run()
    has_index = (runtime.home.root / "index.db").exists()
    # A long history with no index, as after a restore, does not wait for the night.
    if is_due if has_index else runtime.journal.last_seq() > LONG_HISTORY:
        from assistant.features.memory.recall import Recall

        await runtime.service(Recall).refresh()


async def attempt(runtime: Runtime) -> None:
    try:
        await catch_up(runtime)
    except (YabbyError, OSError) as error:
        text = f"The nightly upkeep of memory failed, and will be tried again tomorrow. {error}"
        runtime.notify_owner(text, "memory", key=f"upkeep:{night(runtime)}")
