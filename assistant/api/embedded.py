"""Where an Agent's runtime lives: apart from the owner's own, but with their models and keys."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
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


class _SharedRuntime:
    def __init__(self) -> None:
        self.mutex = asyncio.Lock()  # held while it opens or closes
        self.users = 0
        self.runtime: Runtime | None = None
        self.closers = AsyncExitStack()


# For each event loop, by home folder.
_shared: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Path, _SharedRuntime]] = (
    WeakKeyDictionary()
)


@asynccontextmanager
async def embedded_runtime(home: Home, workspace: Path) -> AsyncIterator[Runtime]:
    """Runs that overlap share one runtime. The last to finish closes it."""
    by_home = _shared.setdefault(asyncio.get_running_loop(), {})
    shared = by_home.setdefault(home.root, _SharedRuntime())
    shared.users += 1
    try:
        async with shared.mutex:
            if shared.runtime is None:
                shared.runtime, lock = await _open(home, workspace)
                shared.closers.callback(os.close, lock)
                shared.closers.push_async_callback(shared.runtime.close)
        yield shared.runtime
    finally:
        async with shared.mutex:
            shared.users -= 1
            if not shared.users:
                shared.runtime = None
                await shared.closers.aclose()
            if not shared.users:  # another run may have come while it closed
                del by_home[home.root]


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
