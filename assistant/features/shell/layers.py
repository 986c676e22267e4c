"""The folder in which commands' changes lie until they are applied."""

import asyncio
import time
from collections.abc import Iterable
from pathlib import Path

from assistant.changes import disk
from assistant.core.turn import new_id
from assistant.home import Home

RETRY_SECONDS = 300  # until a folder that took no layer is tried again


class Layers:
    """A layer that waits for the owner is named after its approval."""

    def __init__(self, home: Home) -> None:
        self.folder = home.root / "layers"
        self.lock = asyncio.Lock()  # no layer is applied between another's check and its use
        self._obstacles: dict[Path, tuple[float, str]] = {}

    def discard(self, name: str) -> None:
        """In a thread, for which nobody waits."""
        asyncio.get_running_loop().run_in_executor(None, disk.remove, self.folder / name)

    def obstacle(self, root: Path) -> str | None:
        until, cause = self._obstacles.get(root, (0, ""))
        return cause if time.monotonic() < until else None

    def find_obstacles(self, roots: Iterable[Path]) -> bool:
        """After a mount has failed: try each folder alone. Returns whether one is to blame."""
        from assistant.permissions.sandbox import overlay

        found = {}
        for root in roots:
            trial = self.folder / new_id()
            try:
                if cause := overlay.obstacle(root, trial):
                    found[root] = time.monotonic() + RETRY_SECONDS, cause
            finally:
                disk.remove(trial)
        self._obstacles |= found
        return bool(found)
