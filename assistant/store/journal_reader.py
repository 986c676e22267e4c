"""Reading the journal from another thread, through a connection to some other database."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

import msgspec

from assistant.core import events as e

Speech = e.MessageReceived | e.ModelReplied | e.Delivered


class ChatEvent(NamedTuple):
    seq: int
    session: int
    time: float
    event: Speech
    with_guests: bool


class JournalReader:
    def __init__(self, connection: sqlite3.Connection, database: Path) -> None:
        """Attaches state.db to the connection, read-only."""
        self._connection = connection
        connection.execute("attach ? as journal", [f"{database.as_uri()}?mode=ro"])

    def last_seq(self) -> int:
        """The highest number ever given out, even if its event has been deleted."""
        query = "select seq from journal.sqlite_sequence where name = 'events'"
        row = self._connection.execute(query).fetchone()
        return row[0] if row else 0

    def time_of(self, seq: int) -> float:
        """0 if there is no such event."""
        query = "select time from journal.events where id = ?"
        row = self._connection.execute(query, [seq]).fetchone()
        return row[0] if row else 0

    def stands(self, seq: int) -> bool:
        """Whether an event has been neither deleted nor rewound."""
        query = "select 1 from journal.events where id = ? and not rewound"
        return bool(self._connection.execute(query, [seq]).fetchone())

    def session_name(self, session: int) -> str | None:
        query = "select name from journal.sessions where id = ?"
        row = self._connection.execute(query, [session]).fetchone()
        return row[0] if row else None

    def chat_events(self, first: int, last: int) -> list[ChatEvent]:
        """The messages, replies and deliveries of chats, among the events of those numbers."""
        query = """select events.id, session, time, body, profile ->> 'guest' from journal.events
            cross join journal.sessions on sessions.id = session
            where not rewound and profile ->> 'kind' is null
            and type in ('message_received', 'model_replied', 'delivered')
            and events.id between ? and ?"""
        rows = self._connection.execute(query, [first, last]).fetchall()
        return [
            ChatEvent(seq, session, time, msgspec.json.decode(body, type=Speech), bool(guest))
            for seq, session, time, body, guest in rows
        ]
