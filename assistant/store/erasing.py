"""Taking a fact out of the declared tables, in the open database or in a copy of any age."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import msgspec

from assistant.core.messages import encode
from assistant.store.catalog import declared
from assistant.store.declarations import StateKeys, Table
from assistant.store.journal import title_for

_TREATMENTS = ("text", "json_fields", "json_values", "whole_row", "no_text")
# Tables that grow large, and whose text is never changed once a row has been added.
_APPENDED_TO = ("events", "inbox")
# What was said in an event, as plain text.
_SAID = """coalesce(body ->> 'text', (select group_concat(value ->> 'text', char(10))
    from json_each(body, '$.reply.blocks')), '')"""


class Eraser(Protocol):
    hints: list[str]  # for LIKE: whatever it finds matches one of them

    def finds(self, text: str) -> bool: ...
    def text(self, text: str) -> str: ...
    def value(self, value: Any, free: bool = False) -> Any: ...


@dataclass
class ErasedRows:
    rows: set[tuple[str, Any]] = field(default_factory=set)  # the table and key of each
    sessions: set[int] = field(default_factory=set)  # those whose events changed
    left: set[str] = field(default_factory=set)  # tables that have it in a name or a path

    @property
    def events(self) -> list[int]:
        return [key[0] for table, key in self.rows if table == "events"]


@dataclass
class _Column:
    table: str
    name: str
    key: str  # the columns that identify a row
    treatment: str
    rows: str = "true"  # SQL


@dataclass
class Survey:
    """What a search of the large tables has found, so that the transaction need not read them."""

    last: dict[str, int] = field(default_factory=dict)  # by table, the last id that was searched
    to_change: dict[str, set[int]] = field(default_factory=dict)  # by table, the ids of rows
    left: set[str] = field(default_factory=set)  # as in `ErasedRows`


def messages_holding(db: sqlite3.Connection, eraser: Eraser) -> list[tuple[int, str]]:
    """The event and the text of each message or reply in which it is found."""
    query = f"""select id, {_SAID} from events where {_like("body", eraser)}
        and type in ('message_received', 'model_replied', 'delivered') and json_valid(body)"""
    return [(id, text) for id, text in db.execute(query, eraser.hints) if eraser.finds(text)]


def messages_apart_from(db: sqlite3.Connection, events: Sequence[int], eraser: Eraser) -> list[str]:
    """The texts in which it is found, from the sessions that have none of those events."""
    query = """select 1 from events where id = ? and session not in
        (select session from events where id in (select value from json_each(?)))"""
    ids = encode(events).decode()
    found = messages_holding(db, eraser)
    return [text for id, text in found if db.execute(query, [id, ids]).fetchone()]


def answers_to(db: sqlite3.Connection, events: Sequence[int]) -> Iterator[str]:
    """What ended the turn of each of those events that is a message."""
    query = """select (select body ->> 'text' from events as later
        where session = events.session and rewound = events.rewound and id > events.id
        and type = 'turn_ended' and json_valid(body) order by id limit 1)
        from events where id = ? and type = 'message_received'"""
    for event in events:
        yield from (text for (text,) in db.execute(query, [event]) if text)


def survey(db: sqlite3.Connection, eraser: Eraser) -> Survey:
    """The long part of erasing. It only reads, so others may write meanwhile."""
    found = Survey()
    for column in list(_columns(db)):
        table = column.table
        if column.treatment == "no_text":
            if _search(db, column, eraser)[1]:
                found.left.add(table)
        elif table in _APPENDED_TO:
            last = db.execute(f"select max(id) from {table}").fetchone()[0] or 0
            found.last.setdefault(table, last)
            edits, is_left = _search(db, column, eraser)
            found.to_change.setdefault(table, set()).update(id for _, (id,) in edits)
            if is_left:
                found.left.add(table)
    return found


def erase_rows(db: sqlite3.Connection, eraser: Eraser, found: Survey) -> ErasedRows:
    """Call it inside a transaction. Rows that were added since the survey are searched too."""
    erased = ErasedRows(left=set(found.left))
    for column in list(_columns(db)):
        if column.treatment == "no_text":
            continue
        if column.table in found.last:
            ids = ", ".join(map(str, found.to_change[column.table]))
            added = f"select id from {column.table} where id > {found.last[column.table]}"
            column.rows = f"(id in ({ids}) or id in ({added}))"
        _erase_column(db, column, eraser, erased)
    query = "select session from events where id in (select value from json_each(?))"
    erased.sessions = {id for (id,) in db.execute(query, [encode(erased.events).decode()])}
    for session in erased.sessions:
        _renew(db, session)
    return erased


def erase_in_copy(path: Path, eraser: Eraser) -> bool:
    """In a database that no runtime has open. Returns whether that worked."""
    try:
        with closing(sqlite3.connect(path)) as db:
            with db:
                erase_rows(db, eraser, survey(db, eraser))
            db.execute("vacuum")  # see `rewriting.py`
            return not db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
    except sqlite3.Error:
        return False


def _columns(db: sqlite3.Connection) -> Iterator[_Column]:
    """Those that exist: a copy has an older schema."""
    for table in declared(Table):
        if table.name == "state":
            continue
        query = "select name, pk from pragma_table_info(?)"
        present = dict(db.execute(query, [table.name]).fetchall())
        key = ", ".join(f'"{name}"' for name, in_key in present.items() if in_key) or "rowid"
        for treatment in _TREATMENTS:
            for name in getattr(table, treatment):
                if name in present:
                    yield _Column(table.name, f'"{name}"', key, treatment)
    for keys in declared(StateKeys):
        if keys.holds != "no_text":
            yield _Column("state", "value", "key", keys.holds, f"key glob '{keys.prefix}*'")


def _like(column: str, eraser: Eraser) -> str:
    return "({})".format(" or ".join(f"{column} like ?" for _ in eraser.hints))


def _search(
    db: sqlite3.Connection, column: _Column, eraser: Eraser
) -> tuple[list[tuple[str | None, list[Any]]], bool]:
    """The new value and the key of each row to change, and whether the fact would be left."""
    query = f"""select {column.name}, {column.key} from {column.table}
        where {column.rows} and typeof({column.name}) = 'text' and {_like(column.name, eraser)}"""
    edits = []
    any_left = False
    for old, *key in db.execute(query, eraser.hints):
        new, is_left = _without(old, column.treatment, eraser)
        any_left |= is_left
        if new != old:
            edits.append((new, key))
    return edits, any_left


def _erase_column(
    db: sqlite3.Connection, column: _Column, eraser: Eraser, erased: ErasedRows
) -> None:
    edits, is_left = _search(db, column, eraser)
    if is_left:
        erased.left.add(column.table)
    for new, key in edits:
        row = f"({column.key}) = ({', '.join('?' * len(key))})"
        if new is None:
            db.execute(f"delete from {column.table} where {row}", key)
        else:
            db.execute(f"update {column.table} set {column.name} = ? where {row}", [new, *key])
        erased.rows.add((column.table, tuple(key)))


def _without(old: str, treatment: str, eraser: Eraser) -> tuple[str | None, bool]:
    """The new value, which is None if the row must go, and whether the fact is still in it."""
    if treatment == "no_text":
        return old, eraser.finds(old)
    if treatment == "whole_row":
        return (None if eraser.finds(old) else old), False
    if treatment == "text":
        return eraser.text(old), False
    try:
        value = msgspec.json.decode(old)
    except msgspec.DecodeError:  # a damaged row
        return eraser.text(old), False
    new = eraser.value(value, free=treatment == "json_values")
    is_left = eraser.value(new, free=True) != new
    return (old if new == value else encode(new).decode()), is_left


def _renew(db: sqlite3.Connection, session: int) -> None:
    """Make the next step rebuild the prompt, by giving its epoch a key that no settings have.

    The title is made again, since it may have been cut off in the middle of the phrase.
    """
    db.execute(
        """update events set body = json_set(body, '$.key', '') where id = (select max(id)
        from events where session = ? and type = 'epoch_started' and not rewound)
        and json_valid(body)""",
        [session],
    )
    first = """select body ->> 'text' from events where session = ? and type = 'message_received'
        and json_valid(body) order by id limit 1"""
    for (text,) in db.execute(first, [session]).fetchall():
        db.execute("update sessions set title = ? where id = ?", [title_for(text), session])
