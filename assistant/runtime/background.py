"""The features' background work, which a daemon runs for as long as each feature is on."""

from __future__ import annotations

import asyncio
from types import ModuleType
from typing import TYPE_CHECKING

from assistant.manifest import Feature

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime


class Background:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._tasks: dict[Feature, list[asyncio.Task[None]]] = {}

    def follow_features(self) -> None:
        """Start the work of each feature that is new, and end that of any that was switched off."""
        features = self.runtime.features
        for feature in self._tasks.keys() - set(features):
            for task in self._tasks.pop(feature):
                task.cancel()
        for feature in features:
            if feature not in self._tasks:
                work = map(self._serve, feature.modules("background"))
                self._tasks[feature] = [self.runtime.spawn(one) for one in work]

    async def _serve(self, module: ModuleType) -> None:
        try:
            await module.serve(self.runtime)
        except Exception as error:
            name = [part for part in module.__name__.split(".") if part != "background"][-1]
            text = f"Yabby's {name} stopped: {error}. Restart the daemon to try again."
            self.runtime.notify_owner(text, "yabby")
            raise
