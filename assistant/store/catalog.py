"""Everything that the packages have declared that they store."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from typing import TypeVar

from assistant.manifest import Feature, loaded
from assistant.store.declarations import BackgroundSessions, Place, StateKeys, Store, Table

T = TypeVar("T", Table, StateKeys, BackgroundSessions, Place)

CORE_PACKAGES = (
    "assistant.changes",
    "assistant.documents",
    "assistant.permissions",
    "assistant.store",
)


@cache
def _stores(features: tuple[Feature, ...]) -> list[Store]:
    modules = [import_module(f"{package}.tables") for package in CORE_PACKAGES]
    modules += [module for feature in features for module in feature.modules("tables")]
    return [store for module in modules for store in module.STORES]


def declared(kind: type[T]) -> list[T]:
    return [store for store in _stores(loaded()) if isinstance(store, kind)]


def place_of(parts: Sequence[str], inside: str = "home") -> Place | None:
    """The place of a path, given as its parts below the home or the workspace."""

    def matches(place: Place) -> bool:
        patterns = place.pattern.split("/")
        return len(patterns) <= len(parts) and all(map(fnmatchcase, parts, patterns))

    places = [place for place in declared(Place) if place.inside == inside and matches(place)]
    return max(places, key=lambda place: len(place.pattern), default=None)
