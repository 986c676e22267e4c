"""How a feature adds to the Today, Connections and Permissions views.

Its `view.py` defines a subclass of one of the sections below. The view owns the keys, and offers
each on the rows that derive from the matching class here, such as `Removable`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from assistant.manifest import shipped
from assistant.rpc.health import Health
from assistant.rpc.inbox import InboxItem
from assistant.tui.dialogs import Action, Option
from assistant.tui.draw import Part, facts, text
from assistant.tui.views.base import AnyRow, Details, Group, Row, View

S = TypeVar("S", bound="ViewSection")


class ViewSection:
    place: ClassVar[int] = 50  # among the view's sections, lowest first
    topics: ClassVar[set[str]] = set()  # what makes the view load again

    def __init__(self, view: View) -> None:
        self.view = view


def sections(kind: type[S], view: View) -> list[S]:
    """Every feature's sections of this kind, in order. The view follows their topics."""
    classes = [each for feature in shipped() for each in feature.subclasses("view", kind)]
    classes.sort(key=lambda each: each.place)
    view.topics = view.topics.union(*(each.topics for each in classes))
    return [each(view) for each in classes]


@dataclass
class News:
    """What one feature adds to Today."""

    waiting: Sequence[AnyRow] = ()  # for the owner, after the questions
    broken: Sequence[AnyRow] = ()
    # The kind and name of each `Health` fault that a row of `broken` already shows.
    explained: set[tuple[str, str]] = field(default_factory=set)
    under_way: Sequence[AnyRow] = ()
    upcoming: Sequence[AnyRow] = ()  # soonest first
    tiles: Sequence[tuple[str, Part]] = ()
    beside_chat: Sequence[Group] = ()  # shown there in place of the tiles


class TodaySection(ViewSection):
    async def load(self) -> News:
        raise NotImplementedError

    async def snooze(self, item: InboxItem) -> bool:
        """Have something that arrived come again later. Returns whether it is this feature's."""
        return False


class ConnectionsSection(ViewSection):
    heading: ClassVar[str]
    empty: ClassVar[str]  # what to do when there are no rows
    tile: ClassVar[str] = ""  # the label of its count in the summary, if it has one

    async def load(self, health: list[Health]) -> Sequence[AnyRow]:
        raise NotImplementedError

    async def ways_to_add(self) -> list[Option[Action]]:
        return []


class PermissionsSection(ViewSection):
    """Things that may run without asking. They are counted with the rules."""

    heading: ClassVar[str]

    async def load(self) -> Sequence[AnyRow]:
        raise NotImplementedError


class ConnectionRow(Row[str]):
    """Something that works or does not, with labelled facts about it. Its data is its name."""

    def __init__(self, name: str, ok: bool, note: str, *about: tuple[str, str | None]) -> None:
        shown = note if ok else (note, "bad")
        super().__init__((name, about[:1]), name, name, shown, state="ok" if ok else "failed")
        self.about = about

    async def details(self, view: View) -> Details:
        repeats = any(value == self.note for _, value in self.about)
        return text((self.data, "title")), None if repeats else text(self.note), facts(*self.about)


class Openable:
    """A row that Enter leads on from."""

    async def open(self, view: View) -> None:
        raise NotImplementedError


class Checkable:
    """A row of Connections that can be tried now."""

    async def check(self, view: View) -> None:
        raise NotImplementedError


class Pairable:
    """A row of Connections that can learn who its owner is."""

    async def pair(self, view: View) -> None:
        raise NotImplementedError


class Removable:
    """A row of Connections that can be removed, or of Permissions that can be revoked."""

    async def remove(self, view: View) -> None:
        raise NotImplementedError
