"""Messages that were accepted and what became of each."""

from typing import Literal, TypedDict

import msgspec

from assistant.core import events as e
from assistant.store.database import Database


class QueueItem(TypedDict):
    state: Literal["waiting", "taken", "answered", "dropped"]
    outcome: int | None  # the event that ended its turn


class Queue:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, session: int, body: bytes, key: str | None, steers: bool, time: float) -> int:
        insert = "insert into queue (session, key, steers, body, time) values (?, ?, ?, ?, ?)"
        return self.db.run(insert, session, key, steers, body.decode(), time).lastrowid or 0

    def find(self, key: str | None) -> int | None:
        item: int | None = self.db.value("select id from queue where key = ?", key)
        return item

    def key_under(self, prefix: str) -> str | None:
        """Some item's key of the form `PREFIX:...`."""
        query = "select key from queue where key > ?1 || ':' and key < ?1 || ';'"
        key: str | None = self.db.value(query, prefix)
        return key

    def latest(self, session: int) -> int | None:
        item: int | None = self.db.value("select max(id) from queue where session = ?", session)
        return item

    def get(self, item: int) -> QueueItem | None:
        row = self.db.row("select state, outcome from queue where id = ?", item)
        return QueueItem(state=row["state"], outcome=row["outcome"]) if row else None

    def session_of(self, item: int) -> str | None:
        """The name of the session that an item was queued for."""
        query = "select name from queue join sessions on sessions.id = session where queue.id = ?"
        name: str | None = self.db.value(query, item)
        return name

    def count(self, session: int, steering_only: bool = False) -> int:
        query = "select count(*) from queue where session = ? and state = 'waiting' and steers >= ?"
        return int(self.db.value(query, session, steering_only))

    def waiting(
        self, session: int, steering_only: bool = False, limit: int = -1
    ) -> list[e.MessageReceived]:
        query = """select id, body from queue
            where session = ? and state = 'waiting' and steers >= ? order by id limit ?"""
        return [
            msgspec.structs.replace(msgspec.json.decode(body, type=e.MessageReceived), item=item)
            for item, body in self.db.run(query, session, steering_only, limit)
        ]

    def follow(self, session: int, event: e.Fact, seq: int) -> None:
        """Keep the rows in step with an event that is being stored."""
        if isinstance(event, e.MessageReceived | e.MessageDropped):
            state = "taken" if isinstance(event, e.MessageReceived) else "dropped"
            self.db.run("update queue set state = ?, body = null where id = ?", state, event.item)
        elif isinstance(event, e.TurnEnded):
            self.db.run(
                """update queue set state = 'answered', outcome = ?
                where session = ? and state = 'taken'""",
                seq,
                session,
            )
