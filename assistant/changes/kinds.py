"""What a feature implements so that its changes can be taken back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from msgspec import Struct

from assistant.changes.host import Host
from assistant.permissions.gate import Gate


class Step(Struct, omit_defaults=True, kw_only=True):
    """One part of a change, such as one file or one message.

    Text of the owner's belongs in a copy, never in a field: `forget` searches the copies.
    """

    kept: str | None = None  # the name of a copy in the record's folder
    undone: bool = False  # set by the record


S = TypeVar("S", bound=Step)


class Reversed(Struct, Generic[S]):
    step: S  # reversing this one makes the change again
    name: str  # what the owner calls the thing
    verb: str = "Restored"
    # For things that are counted: the name for so many steps that have this `name`.
    name_for: Callable[[int], str] | None = None


class Left(Struct):
    """A step that could not be reversed."""

    name: str
    reason: str
    temporary: bool = False  # a fault such as a server that is down, rather than a conflict


class Attempt(Struct):
    """What the record gives a kind with each step."""

    spare: Path  # where to keep the version that is about to be replaced
    resumed: bool = False  # a kill cut off an earlier attempt, which had the same `spare`


class Kind(ABC, Generic[S]):
    """Name it in the manifest's `undoes`. Undo and redo both call `reverse`."""

    name: ClassVar[str]
    step_type: type[S]
    # Whether it stands first in a receipt, because an undo that comes late cannot make up for it.
    pressing: ClassVar[bool] = False

    def __init__(self, runtime: Host) -> None:
        self.runtime = runtime
        self.folder = copies_folder(runtime)

    @abstractmethod
    async def reverse(self, steps: Sequence[tuple[S, Attempt]]) -> list[Reversed[S] | Left]:
        """Reverse each step in the given order, never over what has changed since.

        A step is recorded before it is made, so one that never happened counts as reversed.
        """

    async def hold_back(self, steps: Sequence[S]) -> dict[int, Left]:
        """Of all that an undo is about to reverse, in order: the steps to leave, by their place,
        because they belong with one that cannot be reversed."""
        return {}

    def may_reverse_unasked(self, gate: Gate, steps: Sequence[S]) -> bool:
        """Whether the model's own tools could take back a turn's steps without a question."""
        return False

    def deed(self, label: str) -> str:
        """What a change's label says was done, without what held only at the time."""
        return label

    def paths(self, steps: Sequence[S]) -> list[Path]:
        """The files that these steps changed."""
        return []

    def deleted_name(self, step: S) -> str | None:
        """If the step's copy is all that is left of a file: the name for it in the trash."""
        return None


def copies_folder(host: Host) -> Path:
    return host.home.root / "undo"
