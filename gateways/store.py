"""Chat messages, from their arrival until a session's queue has them."""

from typing import Literal

import msgspec

from assistant.store.database import Database
from gateways.adapter import Incoming


class Arrival(msgspec.Struct):
    id: int
    key: str  # SERVICE:MESSAGE_ID
    time: float
    address: str
    state: Literal["waiting", "started"]  # started: a command or an answer has begun to act
    message: Incoming


class Arrivals:
    """A row outlives its message's text, so that a redelivery is recognised."""

    def __init__(self, db: Database) -> None:
        self.db = db

    def has(self, key: str) -> bool:
        return bool(self.db.value("select 1 from arrivals where key = ?", key))

    def add(self, key: str, time: float, address: str, body: bytes) -> int:
        insert = "insert into arrivals (key, time, address, body) values (?, ?, ?, ?)"
        return self.db.run(insert, key, time, address, body.decode()).lastrowid or 0

    def add_done(self, key: str, time: float, address: str) -> None:
        """For a message that was dealt with as it arrived, such as a pairing code."""
        insert = "insert into arrivals (key, time, address, state) values (?, ?, ?, 'done')"
        self.db.run(insert, key, time, address)

    def open_addresses(self) -> list[str]:
        query = "select distinct address from arrivals where state != 'done'"
        return [address for (address,) in self.db.run(query)]

    def open(self, address: str, limit: int = 100) -> list[Arrival]:
        """Those of one chat that are not done, oldest first."""
        query = """select id, key, time, state, body from arrivals
            where address = ? and state != 'done' order by id limit ?"""
        return [
            Arrival(id, key, time, address, state, msgspec.json.decode(body, type=Incoming))
            for id, key, time, state, body in self.db.run(query, address, limit)
        ]

    def newest(self, address: str) -> Incoming | None:
        """The last of one chat that is not done."""
        query = "select body from arrivals where address = ? and state != 'done' order by id desc"
        body = self.db.value(query, address)
        return msgspec.json.decode(body, type=Incoming) if body else None

    def before(self, row: Arrival) -> tuple[str, float] | None:
        """The key and time of the one before it in its chat, which may be done."""
        query = "select key, time from arrivals where address = ? and id < ? order by id desc"
        found = self.db.row(f"{query} limit 1", row.address, row.id)
        return (found["key"], found["time"]) if found else None

    def mark_started(self, id: int) -> None:
        """So that a kill cannot make it take effect twice."""
        self.db.run("update arrivals set state = 'started' where id = ?", id)

    def mark_done(self, id: int) -> None:
        self.db.run("update arrivals set state = 'done', body = null where id = ?", id)
