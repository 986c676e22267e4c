"""Where an Agent's runtime lives: apart from the owner's own, but with their models and keys."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

from assistant.config.settings import Settings
from assistant.core.errors import YabbyError
from assistant.daemon.protocol import try_lock
from assistant.home import Home
from assistant.runtime.runtime import Runtime

_BORROWED = ("model", "fallback_models", "background_model", "providers", "prices", "timezone")


def home_for(workspace: Path) -> Home:
    """A durable agent's state is kept in the home folder, where no tool can reach it."""
    owner = Home()
    owner.create()
    digest = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
    return Home(owner.root / "agents" / f"{workspace.name}-{digest}")


class _Lodging:
    def __init__(self) -> None:
        self.door, self.guests = asyncio.Lock(), 0
        self.open: tuple[Runtime, int] | None = None


_lodgings: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Path, _Lodging]] = WeakKeyDictionary()


@asynccontextmanager
async def lodged(home: Home, workspace: Path) -> AsyncIterator[Runtime]:
    """Runs that overlap share one runtime; the last to finish closes it."""
    here = _lodgings.setdefault(asyncio.get_running_loop(), {})
    lodging = here.setdefault(home.root, _Lodging())
    lodging.guests += 1
    try:
        async with lodging.door:
            lodging.open = lodging.open or await _open(home, workspace)
        yield lodging.open[0]
    finally:
        async with lodging.door:
            lodging.guests -= 1
            if not lodging.guests and lodging.open:
                (runtime, lock), lodging.open = lodging.open, None
                await runtime.close()
                os.close(lock)
            if not lodging.guests:
                del here[home.root]


async def _open(home: Home, workspace: Path) -> tuple[Runtime, int]:
    def settings(home: Home) -> Settings:
        own = Settings(Home())
        borrowed = {name: getattr(own.config, name) for name in _BORROWED}
        own.is_embedded = True
        own.config = own.schema(workspace=str(workspace), **borrowed)
        return own

    home.create()
    (workspace / ".yabby").mkdir(parents=True, exist_ok=True)  # so that it gets no template
    if (lock := try_lock(home.runtime_lock)) is None:
        raise YabbyError(f"An agent in another program or thread is working in {workspace}.")
    try:
        runtime = Runtime(home, read_settings=settings)
        await runtime.start()
    except BaseException:
        os.close(lock)
        raise
    return runtime, lock
