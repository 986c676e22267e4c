"""The workspace's files, the search over them, and the notes that wait for review.

The topic `memory` changes when they do.
"""

from typing import Protocol, TypedDict

from assistant import rpc

# How the answer of `forget` begins when something still holds the fact.
NOT_WHOLLY_FORGOTTEN = "It is not wholly forgotten."


class MemoryFile(TypedDict):
    path: str
    size: int
    time: float
    in_prompt: bool
    oversized: bool  # the prompt shows only its start and end


class FileVersion(TypedDict):
    path: str
    version: str  # what `save` wants back


class FileText(FileVersion):
    text: str


class Passage(TypedDict):
    source: str  # a file's path, or "conversation NAME"
    date: str
    lines: list[str]


class SearchResult(TypedDict):
    text: str  # what Recall gives the model
    passages: list[Passage]
    remark: str  # what kept the search from being complete


class UnreviewedNote(TypedDict):
    id: int
    time: float
    session: str
    text: str
    replaces: str


class MemoryChange(TypedDict):
    id: int
    time: float
    label: str
    paths: list[str]
    undone: bool
    diff: str


class Tidied(TypedDict):
    added: list[str]
    retired: list[str]


def describe_note(note: UnreviewedNote) -> str:
    replaces = f" (replaces: {note['replaces']})" if note["replaces"] else ""
    return f"{note['id']}. {note['text']}{replaces}"


@rpc.group("memory")
class MemoryApi(Protocol):
    async def files(self) -> list[MemoryFile]:
        """The prompt's files, other Markdown beside them, then the notes, newest first."""

    async def read(self, path: str) -> FileText:
        """A missing file reads as empty."""

    async def save(self, path: str, text: str, version: str = "") -> FileVersion:
        """Write a file, undoably, unless it has changed since it was read."""

    async def search(self, query: str, wait: bool = False) -> SearchResult:
        """Search notes and past conversations, as Recall does.

        With `wait`, all of history is indexed first, however long that takes.
        """

    async def unreviewed(self) -> list[UnreviewedNote]:
        """Oldest first."""

    async def accept(self, ids: list[int]) -> None:
        """Move unreviewed notes into MEMORY.md."""

    async def reject(self, ids: list[int]) -> None:
        """Drop unreviewed notes."""

    async def changes(self, limit: int = 50) -> list[MemoryChange]:
        """Recent changes to memory, newest first."""

    async def undo(self, id: int | None = None) -> str:
        """Take back one of `changes`, by default the last tidy. Gives words for the owner."""

    async def tidy(self) -> Tidied:
        """Do the nightly tidy now."""

    async def forget(self, text: str, dry_run: bool = False, values: bool = True) -> str:
        """Erase each statement that holds `text`, for good. Gives words for the owner.

        With `values`, the numbers and codes of those sentences go from history too.
        """

    async def progress(self) -> str:
        """What a long `search` or `forget` is doing now, in words for the owner, or nothing."""
