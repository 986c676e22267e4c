"""The notes that wait for the owner's review."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from assistant.features.memory.api import UnreviewedNote
from assistant.store.database import Database

# An accepted note keeps its row until it has been written to MEMORY.md.
NoteState = Literal["new", "offered", "accepted"]


class StoredNote(Struct):
    id: int
    time: float
    session: str
    text: str
    replaces: str
    section: str
    state: NoteState

    def shown(self) -> UnreviewedNote:
        return UnreviewedNote(
            id=self.id, time=self.time, session=self.session, text=self.text, replaces=self.replaces
        )


class UnreviewedStore:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, time: float, session: str, text: str, replaces: str, section: str) -> None:
        insert = """insert or ignore into unreviewed (time, session, text, replaces, section)
            values (?, ?, ?, ?, ?)"""
        self.db.run(insert, time, session, text, replaces, section)

    def count(self) -> int:
        return int(self.db.value("select count(*) from unreviewed"))

    def in_state(self, *states: NoteState) -> list[StoredNote]:
        """Oldest first."""
        marks = ", ".join("?" * len(states))
        query = f"select * from unreviewed where state in ({marks}) order by id"
        return msgspec.convert(self.db.rows(query, *states), list[StoredNote])

    def set_state(self, ids: Iterable[int], state: NoteState) -> None:
        for id in ids:
            self.db.run("update unreviewed set state = ? where id = ?", state, id)

    def delete(self, ids: Iterable[int]) -> None:
        for id in ids:
            self.db.run("delete from unreviewed where id = ?", id)
