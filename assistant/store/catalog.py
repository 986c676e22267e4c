"""Everything that the packages have declared that they store."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from typing import TypeVar

from assistant.store.declarations import BackgroundSessions, Place, StateKeys, Store, Table

T = TypeVar("T", Table, StateKeys, BackgroundSessions, Place)

# Each has a `tables.py`.
PACKAGES = (
    "assistant.features.accounts",
    "assistant.changes",
    "assistant.features.cost",
    "assistant.features.mcp",
    "assistant.features.memory",
    "assistant.features.openclaw",
    "assistant.permissions",
    "assistant.features.jobs",
    "assistant.store",
    "assistant.features.workflows",
    "gateways",
)


@cache
def _stores() -> list[Store]:
    return [store for name in PACKAGES for store in import_module(f"{name}.tables").STORES]


def declared(kind: type[T]) -> list[T]:
    return [store for store in _stores() if isinstance(store, kind)]


def place_of(parts: Sequence[str], inside: str = "home") -> Place | None:
    """The place of a path, given as its parts below the home or the workspace."""

    def matches(place: Place) -> bool:
        patterns = place.pattern.split("/")
        return len(patterns) <= len(parts) and all(map(fnmatchcase, parts, patterns))

    places = [place for place in declared(Place) if place.inside == inside and matches(place)]
    return max(places, key=lambda place: len(place.pattern), default=None)
