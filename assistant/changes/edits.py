"""What can be done to a file. The folders in each path are real, with no links left."""

from pathlib import Path

from msgspec import Struct

from assistant.core.errors import AdvisingToolError
from assistant.files import Stamp


class Put(Struct):
    """Make or replace a file. A path as `content` stands for that file's bytes and date."""

    path: Path
    content: bytes | Path


class Rewrite(Put):
    """As Put, but only while the file is as it was when it was read."""

    read: Stamp


class Append(Struct):
    """Add to a file in place, so that what another program appends meanwhile stays too."""

    path: Path
    content: bytes


class Remove(Struct):
    """Delete a file, a link or a whole folder."""

    path: Path


class Rename(Struct):
    source: Path
    path: Path


class Adopt(Struct):
    """Move a finished regular file to where nothing is yet. Quick enough for thousands at once.

    Only the new file is recorded: neither undo nor a change that fails brings `source` back.
    """

    source: Path
    path: Path


class Place(Adopt):
    """As Adopt, for a link too, but `source` stays: a change that fails has lost nothing."""

    lasting: bool = False  # it is not recorded, so undo leaves it


class SetMode(Struct):
    """Change a mode, which includes the type. None stands for an empty folder's absence."""

    path: Path
    before: int | None
    after: int | None


Edit = Put | Append | Remove | Rename | Adopt | SetMode


class ChangedMeanwhile(AdvisingToolError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} has changed since it was read, so it was left as it is.",
            "Read it again with Read, and keep what is new.",
        )
