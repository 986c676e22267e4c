"""How a package says what it stores. Standard library only.

Each package lists its tables, its keys in the `state` table and its files as `STORES` in a
`tables.py` of its own. Forgetting, deleting, pruning and backup walk those lists, and
`tests/store/test_declarations.py` fails for whatever is stored without being declared.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class Expires:
    """Pruning removes it once it is this old."""

    days: float
    _: KW_ONLY
    time: str = "time"  # for a table: SQL that gives a row's time, in seconds
    only: str = "true"  # for a table: SQL that is true of the rows that are finished with


@dataclass(frozen=True)
class WithSession:
    """It goes when its session is deleted. A table does so by `on delete cascade`."""


@dataclass(frozen=True)
class Limited:
    """Something other than pruning keeps it small, or it is the owner's to keep."""

    by: str


Bound = Expires | WithSession | Limited


@dataclass(frozen=True)
class Table:
    """Every text column is in exactly one of the five lists, which tell `forget` what to do."""

    name: str
    _: KW_ONLY
    bound: Bound
    text: Sequence[str] = ()  # the owner's text
    json_fields: Sequence[str] = ()  # JSON with text in some fields: see `memory/eraser.py`
    json_values: Sequence[str] = ()  # JSON in which every string is text
    whole_row: Sequence[str] = ()  # text that would mislead with a part missing: the row goes
    no_text: Sequence[str] = ()  # names, ids and states
    # SQL for a restored database, which calls off the work that was waiting when the backup was
    # made. It may use `:now`. A text that it returns is shown to the owner, as not sent.
    on_restore: Sequence[str] = ()


@dataclass(frozen=True)
class StateKeys:
    """The rows of the `state` table whose keys start with `prefix`."""

    prefix: str
    _: KW_ONLY
    bound: Bound  # with `WithSession`, the rest of the key is the session's id
    holds: Literal["no_text", "json_fields", "json_values"] = "no_text"
    session: str = ""  # for keys that expire, and also go with a session: SQL that gives its id
    on_restore: Sequence[str] = ()  # as for a table


@dataclass(frozen=True)
class BackgroundSessions:
    """Sessions that are not the owner's own, and so are pruned."""

    kind: str  # of their profile
    _: KW_ONLY
    names: str  # a pattern
    days: float
    newest: int  # how many are kept at most, for each job


@dataclass(frozen=True)
class Place:
    """Files or folders, by a pattern that starts at the top of the home or of the workspace.

    A file belongs to the place with the longest pattern that matches it or a folder above it.
    """

    pattern: str
    _: KW_ONLY
    bound: Bound  # `Expires` removes each match that has not changed for that long
    inside: Literal["home", "workspace"] = "home"
    # What `forget` does:
    #   no_text    nothing
    #   text       erases sentences, and marks the gap
    #   copies     erases sentences as it does in the notes, of which these may be copies
    #   database   erases from the declared tables
    #   owners     changes nothing, and names the files that hold the fact
    #   cache      deletes it, since it is made again when it is needed
    holds: Literal["no_text", "text", "copies", "database", "owners", "cache"] = "no_text"
    backup: Literal["always", "with_secrets", "never"] = "always"


Store = Table | StateKeys | BackgroundSessions | Place
