"""What stored sessions are doing, read without loading their conversations."""

from typing import Literal

from msgspec import Struct

from assistant.store.database import Database

SessionState = Literal["idle", "running", "waiting"]


class SessionActivity(Struct):
    name: str
    state: SessionState
    has_queued_message: bool
    created: float
    updated: float


class Activity:
    def __init__(self, db: Database) -> None:
        self.db = db

    def of(self, session: int) -> SessionActivity:
        query = """select name, state, created, updated,
            exists (select 1 from queue where session = ?1 and queue.state = 'waiting')
            from sessions where id = ?1"""
        name, state, created, updated, queued = self.db.run(query, session).fetchone()
        return SessionActivity(name, state, bool(queued), created, updated)

    def busy_children(self, parent: str) -> dict[str, SessionState]:
        """The sessions that run or wait on behalf of this one, by name."""
        query = """select name, state from sessions
            where profile ->> 'parent' = ? and state != 'idle'"""
        return dict(self.db.run(query, parent).fetchall())

    def note_progress(self, session: int, time: float) -> None:
        """For progress without a model or a tool, so that recovery does not think it stuck."""
        self.db.run("update sessions set updated = ?, resumes = 0 where id = ?", time, session)

    def total_cost(self) -> float:
        """What every model call in this database has cost, in dollars."""
        return float(self.db.value("select total(cost) from usage"))
