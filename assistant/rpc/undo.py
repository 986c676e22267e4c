"""Taking back changes, and making them again. The topic `changes` changes when they do."""

from typing import Protocol, TypedDict

from assistant import rpc


class ChangeRow(TypedDict):
    id: int
    time: float
    session: str | None
    kind: str
    label: str
    paths: list[str]
    undone: bool


class UndoResult(TypedDict):
    restored: list[str]  # the names of what was reversed
    kept: list[str]  # a sentence for each thing that stays as it is
    text: str  # both, for the owner to read


@rpc.group("undo")
class UndoApi(Protocol):
    async def list_(self, session: str | None = None, limit: int = 50) -> list[ChangeRow]:
        """Newest first."""

    async def turn(self, session: str | None = None, skip: bool = False) -> UndoResult:
        """Undo the newest turn that changed anything. `skip` goes past one that keeps failing."""

    async def redo(self, session: str | None = None, skip: bool = False) -> UndoResult:
        """Reverse the newest undo."""

    async def change(self, id: int) -> UndoResult:
        """Undo just this change."""

    async def rewind(self, name: str, turns: int = 1, before: int | None = None) -> UndoResult:
        """As `sessions.rewind`, and take back what those turns changed."""
