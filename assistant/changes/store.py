"""The tables `changes` and `seen_files`."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from assistant.store.database import Database

IRREVERSIBLE = "irreversible"  # the kind of a change that has no steps
Busy = Literal["making", "reversing"]
# True of the changes of the session ?1 and of its tasks that have ended; of all, if that is null.
_OF_SESSION = """(?1 is null or session = ?1
    or session in (select id from sessions where profile ->> 'started_by' = ?1 and state = 'idle')
)"""


class Change(Struct):
    id: int
    time: float
    session: int | None
    turn: int | None  # the event that began its turn
    label: str
    steps: str
    kind: str
    undone: bool = False  # all of its steps are
    size: int | None = None
    busy: Busy | None = None
    undo: int | None = None
    told: bool = False
    undone_in: int | None = None  # the session whose model took it back


class ChangeStore:
    def __init__(self, db: Database) -> None:
        self.db = db

    def _select(self, where: str, *values: Any) -> list[Change]:
        rows = self.db.rows(f"select * from changes where {where}", *values)
        return msgspec.convert(rows, list[Change], strict=False)

    def insert(self, change: Change) -> int:
        row = self.db.run(
            """insert into changes (time, session, turn, label, steps, kind, size, busy)
            values (?, ?, ?, ?, ?, ?, ?, ?)""",
            change.time,
            change.session,
            change.turn,
            change.label,
            change.steps,
            change.kind,
            change.size,
            change.busy,
        )
        return row.lastrowid or 0

    def update(self, change: Change, **columns: Any) -> None:
        names = ", ".join(f"{name} = ?" for name in columns)
        self.db.run(f"update changes set {names} where id = ?", *columns.values(), change.id)
        for name, value in columns.items():
            setattr(change, name, value)

    def delete(self, change: Change) -> None:
        self.db.run("delete from changes where id = ?", change.id)

    def get(self, id: int) -> Change | None:
        return next(iter(self._select("id = ?", id)), None)

    def newest(self, session: int | None, limit: int) -> list[Change]:
        return self._select(f"{_OF_SESSION} order by id desc limit ?2", session, limit)

    def newest_standing(self, label: str) -> int | None:
        """The id of the last change with this label that has not been undone."""
        query = "select max(id) from changes where label = ? and not undone"
        id: int | None = self.db.value(query, label)
        return id

    def naming(self, kind: str, paths: list[str]) -> list[Change]:
        """The standing changes that have a step for one of these stored paths, newest first."""
        named = "value ->> 'path' in (select value from json_each(?))"
        return self._with_step(kind, named, msgspec.json.encode(paths).decode())

    def moving(self, kind: str, source: str) -> list[Change]:
        """As `naming`, for the changes that moved something away from a stored path."""
        return self._with_step(kind, "value ->> 'source' = ?", source)

    def under(self, kind: str, prefix: str) -> list[Change]:
        """As `naming`, for the stored paths that start with `prefix`."""
        return self._with_step(kind, "instr(value ->> 'path', ?) = 1", prefix)

    def _with_step(self, kind: str, condition: str, parameter: str) -> list[Change]:
        """In `condition`, `value` is one step."""
        where = f"""kind = ? and not undone and busy is null and exists (
            select 1 from json_each(steps) where {condition}
        ) order by id desc"""
        return self._select(where, kind, parameter)

    def oldest(self) -> Change | None:
        return next(iter(self._select("true order by id limit 1")), None)

    def unsettled(self) -> list[Change]:
        return self._select("busy is not null or size is null order by id desc")

    def of_turn(self, session: int, turn: int | None) -> list[Change]:
        return self._select("session = ? and turn is ? order by id", session, turn)

    def turn_before(self, session: int, turn: int | None) -> list[Change]:
        """All changes of the last other turn that made any: the session's or an ended task's."""
        last = f"""select session, turn from changes
            where {_OF_SESSION} and not (session = ?1 and turn is ?2) order by id desc limit 1"""
        return self._select(f"(session, turn) is ({last}) order by id", session, turn)

    def since(self, session: int, turn: int) -> list[Change]:
        return self._select("session = ? and coalesce(turn, 0) >= ? and not undone", session, turn)

    def labels(self, session: int, turn: int | None) -> list[tuple[str, bool]]:
        """Of what still stands of a turn, each with whether it is irreversible.

        There are none if the owner knows of them all.
        """
        query = """select label, kind = ?, told from changes
            where session = ? and turn is ? and not undone order by id"""
        rows = self.db.run(query, IRREVERSIBLE, session, turn).fetchall()
        if all(told for _, _, told in rows):
            return []
        return [(label, is_irreversible) for label, is_irreversible, _ in rows]

    def turns_to_undo(self, session: int | None) -> Iterator[list[Change]]:
        """What still stands of each turn, newest turn first."""
        query = f"""select session, turn from changes
            where not undone and session is not null and {_OF_SESSION}
            and not (kind = ?2 and told) group by session, turn order by max(id) desc"""
        for own, turn in self.db.run(query, session, IRREVERSIBLE).fetchall():
            yield [change for change in self.of_turn(own, turn) if not change.undone]

    def undos_to_redo(self, session: int | None) -> Iterator[list[Change]]:
        """What each undo took back, newest undo first."""
        query = f"""select distinct undo from changes
            where undo is not null and ({_OF_SESSION} or undone_in = ?1) order by undo desc"""
        for (undo,) in self.db.run(query, session).fetchall():
            yield self._select("undo = ?", undo)

    def next_undo(self) -> int:
        return (self.db.value("select max(undo) from changes where undo is not null") or 0) + 1

    def total_size(self) -> int:
        return int(self.db.value("select total(size) from changes"))

    def size_of_turn(self, session: int, turn: int | None) -> int:
        query = "select total(size) from changes where session = ? and turn is ?"
        return int(self.db.value(query, session, turn))

    def replace_digest(self, old: str, new: str) -> None:
        update = "update changes set steps = replace(steps, ?1, ?2) where instr(steps, ?1)"
        self.db.run(update, old, new)

    def release(self, session: int) -> None:
        self.db.run("delete from changes where session = ? and kind = ?", session, IRREVERSIBLE)
        self.db.run("update changes set session = null, turn = null where session = ?", session)
        self.db.run("update changes set undone_in = null where undone_in = ?", session)

    def seen(self, session: int, path_digest: str) -> str | None:
        query = "select version from seen_files where session = ? and path_digest = ?"
        version: str | None = self.db.value(query, session, path_digest)
        return version

    def set_seen(self, session: int, path_digest: str, version: str) -> None:
        self.db.run("replace into seen_files values (?, ?, ?)", session, path_digest, version)
