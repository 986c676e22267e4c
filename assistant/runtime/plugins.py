"""A runtime's plug-ins, which are loaded when a hook is first due."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from assistant.config.settings import Settings
from assistant.core.events import Event
from assistant.manifest import Feature
from assistant.runtime.plugin import Plugin
from assistant.runtime.services import Services

if TYPE_CHECKING:
    from assistant.runtime.session import Session

Listener = Callable[["Session | None", Event, int | None], object]


class Plugins:
    def __init__(self, services: Services, settings: Callable[[], Settings]) -> None:
        self.loaded: tuple[Plugin, ...] = ()
        self._services = services
        self._settings = settings
        self._loaded_for: Settings | None = None
        self._by_feature: dict[Feature, list[Plugin]] = {}

    def __iter__(self) -> Iterator[Plugin]:
        """All of them, after following the features that the settings switch on."""
        settings = self._settings()
        if settings is not self._loaded_for:
            for feature in self._by_feature.keys() - set(settings.features):
                for plugin in self._by_feature.pop(feature):
                    self.remove(plugin)
            for feature in settings.features:
                if feature not in self._by_feature and _is_on(feature, settings):
                    self._load(feature)
            self._loaded_for = settings
        return iter(self.loaded)

    def add(self, plugin: Plugin) -> None:
        self.loaded = (*self.loaded, plugin)

    def remove(self, plugin: Plugin) -> None:
        self.loaded = tuple(other for other in self.loaded if other is not plugin)

    def _load(self, feature: Feature) -> None:
        plugins = [self._services.get(kind) for kind in feature.subclasses("plugin", Plugin)]
        self._by_feature[feature] = plugins
        self.loaded = (*self.loaded, *plugins)


class Subscription(Plugin):
    """Passes every event to a function."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def on_event(self, session: Session | None, event: Event, seq: int | None) -> None:
        self._listener(session, event, seq)


class Wakeup(Plugin):
    """Sets an event whenever the settings change, for a task that depends on them."""

    def __init__(self, changed: asyncio.Event) -> None:
        self._changed = changed

    def on_settings_changed(self) -> None:
        self._changed.set()


def _is_on(feature: Feature, settings: Settings) -> bool:
    keys = feature.switched_on_by
    return not keys or any(getattr(settings.config, key) for key in keys)
