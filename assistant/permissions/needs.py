"""What a call would touch. A tool states its needs; the gate alone decides on them."""

import os
from functools import cached_property
from pathlib import Path

from msgspec import Struct


class Reads(Struct, dict=True):
    path: Path

    @cached_property
    def real(self) -> Path:
        """Where it leads, looked up once so that every check sees the same."""
        return Path(os.path.realpath(self.path))


class Writes(Struct, dict=True):
    path: Path
    vetted: bool = False  # the tool itself keeps outside text out of MEMORY.md and USER.md
    itself: bool = False  # a link is moved or deleted, not followed
    leaves: bool = False  # it is only moved away or deleted

    @cached_property
    def real(self) -> Path:
        return entry(self.path) if self.itself else Path(os.path.realpath(self.path))


class Runs(Struct):
    command: str
    sandboxed: bool = True
    hosts: list[str] = []  # what it may reach from the sandbox
    folders: list[Path] = []  # what it may also read and change from there, with no links left


class Fetches(Struct):
    url: str
    private: bool = False  # known to lead to this machine or its network
    given: bool = False  # known not to be of the model's making
    by_command: bool = False  # a command could send anything there


class Free(Struct):
    """Runs without asking, unless a rule or a hook says otherwise."""

    reason: str


class Asks(Struct):
    """Asks, unless a rule, a hook or the mode allows the tool."""

    reason: str
    always: bool = True  # whether a standing rule may be offered for it
    rule: str | None = None  # the one to offer; by default the tool's name
    aliases: list[str] = []  # other rules that name the same recipient or calendar
    target: str = ""  # what it acts on that its input does not name; a yes holds only for this


class AlwaysAsks(Asks):
    """No rule, mode, hook or grant allows it, nor does a yes to the whole card that it is on."""

    always: bool = False


Need = Reads | Writes | Runs | Fetches | Free | Asks


def entry(path: Path) -> Path:
    """Where a name really is, even if it is itself a link."""
    if path.name in ("", ".."):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)
