"""The rows of sessions. `runtime/sessions.py` makes live objects of them."""

from typing import Any, Literal

import msgspec

from assistant.core.clock import Now
from assistant.rpc.sessions import SessionState, SessionSummary
from assistant.store.database import Database

# Starts a query with the table `family`: the session of that id, and all that work for it.
FAMILY = """with recursive family (id, name) as (select id, name from sessions where id = ?
    union select sessions.id, sessions.name from family join sessions
    on profile ->> 'parent' = +family.name)"""


class SessionRow(msgspec.Struct):
    id: int
    name: str
    profile: str  # a `Profile` as JSON
    title: str
    state: SessionState
    resumes: int  # since its turn last made progress
    cost: float
    created: float
    updated: float


class SessionStore:
    def __init__(self, db: Database, now: Now) -> None:
        self.db = db
        self.now = now

    def find(self, name: str) -> SessionRow | None:
        return next(iter(self._select("select * from sessions where name = ?", name)), None)

    def by_id(self, session: int) -> SessionRow | None:
        return next(iter(self._select("select * from sessions where id = ?", session)), None)

    def name_of(self, session: int) -> str | None:
        name: str | None = self.db.value("select name from sessions where id = ?", session)
        return name

    def children(self, name: str) -> list[SessionRow]:
        """The sessions that work directly for this one."""
        return self._select("select * from sessions where profile ->> 'parent' = ?", name)

    def started_by(self, name: str, calls: list[str]) -> dict[str, str]:
        """For each of this session's calls that started a subagent, the subagent's session."""
        query = """select profile ->> '$.data.call' as call, name from sessions
            where profile ->> 'parent' = ? and call in (select value from json_each(?))"""
        return dict(self.db.run(query, name, msgspec.json.encode(calls).decode()).fetchall())

    def in_state(self, state: Literal["running", "waiting"]) -> list[SessionRow]:
        # The test for 'idle' lets SQLite use its index of busy sessions.
        return self._select("select * from sessions where state != 'idle' and state = ?", state)

    def unfinished(self) -> list[SessionRow]:
        """Those that were running, or have a queued message that they could take."""
        return self._select(
            """select * from sessions where state != 'idle' and state = 'running'
            union select sessions.* from queue join sessions on sessions.id = session
            where queue.state = 'waiting' and (steers or sessions.state != 'waiting') order by 1"""
        )

    def newest(self, limit: int, only_chats: bool) -> list[SessionSummary]:
        query = """select name, coalesce(profile ->> 'kind', 'chat') as kind, title, state, created,
            updated, cost from sessions where not ? or profile ->> 'kind' is null
            order by updated desc limit ?"""
        return msgspec.convert(self.db.rows(query, only_chats, limit), list[SessionSummary])

    def last_used(self) -> str | None:
        """The owner's own chat that was used last, of those that are not empty."""
        query = """select name from sessions where profile ->> 'kind' is null
            and profile ->> 'guest' is null
            and exists (select 1 from events where session = sessions.id)
            order by updated desc limit 1"""
        name: str | None = self.db.value(query)
        return name

    def unused_since(self, time: float) -> list[str]:
        """Idle sessions, but for `main`, those with a parent and those with an open approval."""
        query = """select name from sessions where updated < ? and state = 'idle' and name != 'main'
            and profile ->> 'parent' is null
            and id not in (select session from approvals where state = 'waiting')"""
        return [name for (name,) in self.db.run(query, time)]

    def add(self, name: str, profile: str) -> None:
        insert = "insert into sessions (name, profile, created, updated) values (?, ?, ?3, ?3)"
        self.db.run(insert, name, profile, self.now())

    def set_profile(self, session: int, profile: str) -> None:
        self.db.run("update sessions set profile = ? where id = ?", profile, session)

    def set_created(self, session: int, time: float) -> None:
        self.db.run("update sessions set created = ? where id = ?", time, session)

    def rename(self, old: str, new: str) -> None:
        self.db.run("update sessions set name = ? where name = ?", new, old)
        self.db.run("update usage set session = ? where session = ?", new, old)

    def mark_running(self, session: int) -> None:
        """Write this with whatever lets a paused turn go on, so that a restart resumes it."""
        update = "update sessions set state = 'running', updated = ? where id = ?"
        self.db.run(update, self.now(), session)

    def mark_progress(self, session: int) -> None:
        update = "update sessions set updated = ?, resumes = 0 where id = ?"
        self.db.run(update, self.now(), session)

    def count_resume(self, session: int) -> None:
        self.db.run("update sessions set resumes = resumes + 1 where id = ?", session)

    def set_title(self, session: int, title: str) -> None:
        self.db.run("update sessions set title = ? where id = ?", title, session)

    def delete(self, session: int) -> None:
        self.db.run("delete from sessions where id = ?", session)

    # Forks

    def note_fork(self, source: int, fork: int) -> None:
        """The fork takes its source's title and ancestors, and the source becomes one of them."""
        self.db.run(
            "update sessions set title = (select title from sessions where id = ?1) where id = ?2",
            source,
            fork,
        )
        insert = """insert into ancestors
            select ?2, ?1 union select ?2, ancestor from ancestors where session = ?1"""
        self.db.run(insert, source, fork)

    def ancestors(self, session: int) -> list[int]:
        query = "select ancestor from ancestors where session = ?"
        return [ancestor for (ancestor,) in self.db.run(query, session)]

    def exists_or_has_forks(self, session: int) -> bool:
        query = """select 1 from sessions where id = ?1
            union select 1 from ancestors where ancestor = ?1"""
        return bool(self.db.value(query, session))

    def _select(self, query: str, *values: Any) -> list[SessionRow]:
        return [SessionRow(**row) for row in self.db.rows(query, *values)]
