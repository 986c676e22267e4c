"""Questions about past events, so that nobody else depends on how an event is stored.

Sessions are given by id. Events that were rewound are left out, unless `rewound` is set.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Generic, NamedTuple, TypeVar, cast

from msgspec import DecodeError, Raw

from assistant.core import events as e
from assistant.core.messages import Json, encode
from assistant.rpc.sessions import HistoryEntry
from assistant.store.database import Database
from assistant.store.journal import END, Journal, decode
from assistant.store.sessions import FAMILY

EXPORT_PAGE_CHARS = 200_000
E = TypeVar("E", bound=e.Event)
E_co = TypeVar("E_co", bound=e.Event, covariant=True)


class Stored(NamedTuple, Generic[E_co]):
    seq: int
    time: float
    event: E_co


class Events:
    def __init__(self, db: Database, journal: Journal) -> None:
        self.db = db
        self.journal = journal

    def newest_first(
        self,
        session: int,
        *kinds: type[E],
        after: int = 0,
        before: int | None = None,
        rewound: bool = False,
    ) -> Iterator[Stored[E]]:
        """The events of these kinds. Each is decoded on demand, so it is cheap to stop early."""
        query = f"""select id, time, body from events
            where session = ? and {"true" if rewound else "rewound = 0"}
            and id > ? and id < ? and type in ({_tags(*kinds)}) order by id desc"""
        for seq, time, body in self.db.run(query, session, after, before or END):
            yield Stored(seq, time, cast(E, self.journal.decode(session, body)))

    def oldest_first(
        self, session: int, *kinds: type[E], after: int = 0, rewound: bool = False
    ) -> list[Stored[E]]:
        return list(self.newest_first(session, *kinds, after=after, rewound=rewound))[::-1]

    def latest(self, session: int, kind: type[E], before: int | None = None) -> Stored[E] | None:
        return next(self.newest_first(session, kind, before=before), None)

    def last_turn_end(self, session: int) -> int:
        """The number of the event that ended the last turn, or 0."""
        query = """select id from events where session = ? and rewound = 0 and type = 'turn_ended'
            order by id desc limit 1"""
        return int(self.db.value(query, session) or 0)

    def for_transcript(self, session: int, limit: int, before: int | None) -> list[HistoryEntry]:
        """The newest that are shown, oldest first, ready to send. Prompts are empty.

        So are images, but for one blank that stands for those of a tool's result.
        """
        query = """select id, time, json_replace(body,
                '$.images', json('[]'),
                '$.result.images', json(iif(json_array_length(body, '$.result.images'),
                    '[{"type": "image", "media_type": "", "data": ""}]', '[]')),
                '$.parts', json('{}'), '$.tools', json('[]'), '$.messages', json('[]'))
            from events where session = ? and rewound = 0 and id < ?
            and type not in ('note_added', 'marked') order by id desc limit ?"""
        rows = self.db.run(query, session, before or END, limit).fetchall()
        return [HistoryEntry(seq=seq, time=time, event=Raw(body)) for seq, time, body in rows[::-1]]

    def for_export(self, session: int, after: int, types: Sequence[str]) -> list[HistoryEntry]:
        """The next events of those types, or of all. A page ends by size, since pictures vary."""
        query = """select id, time, body from events where session = ?1 and rewound = 0 and id > ?2
            and (?3 = '[]' or type in (select value from json_each(?3))) order by id"""
        page = []
        size = 0
        for seq, time, body in self.db.run(query, session, after, encode(types).decode()):
            page.append(HistoryEntry(seq=seq, time=time, event=self.journal.decode(session, body)))
            if (size := size + len(body)) > EXPORT_PAGE_CHARS:
                break
        return page

    def owner_texts(self, session: int, limit: int, after: int = 0) -> list[str]:
        """What the owner typed after an event, newest first."""
        query = """select body ->> 'text' from events where session = ? and rewound = 0
            and type = 'message_received' and body ->> 'author' = 'owner' and id > ?
            order by id desc limit ?"""
        return [text for (text,) in self.db.run(query, session, after, limit)]

    def turn_request(self, session: int, start: int) -> str:
        """The first message of the turn that this event began, if the owner typed it."""
        query = """select iif(body ->> 'author' = 'owner', body ->> 'text', '') from events
            where session = ? and type = 'message_received' and id > ? order by id limit 1"""
        return str(self.db.value(query, session, start) or "")

    def turn_end(self, session: int, start: int) -> int | None:
        """The event that ended the turn which this one began."""
        query = "select min(id) from events where session = ? and type = 'turn_ended' and id > ?"
        seq: int | None = self.db.value(query, session, start)
        return seq

    def owner_messages(self, after: int, since: float) -> list[Stored[e.MessageReceived]]:
        """The owner's messages in all their own chats, oldest first, without a fork's copies.

        What they told a persona with a memory of its own is left out.
        """
        query = """select session, events.id, time, body
            from events cross join sessions on sessions.id = session
            where events.id > ? and time > ? and type = 'message_received' and not rewound
            and body ->> 'author' = 'owner' and time >= created and profile ->> 'memory' is null
            and profile ->> 'kind' is null and profile ->> 'guest' is null order by events.id"""
        return [
            Stored(seq, time, cast(e.MessageReceived, self.journal.decode(session, body)))
            for session, seq, time, body in self.db.run(query, after, since)
        ]

    def owner_wrote_from(self, address: str) -> bool:
        """Whether their main conversation holds a message of theirs from that chat."""
        query = """select 1 from events where type = 'message_received'
            and session = (select id from sessions where name = 'main')
            and body ->> 'reply_to' = ? limit 1"""
        return bool(self.db.value(query, address))

    def reply_address_before(self, session: int, call_id: str) -> str | None:
        """Where the message came from that led to the approval of this call."""
        query = """select body ->> 'reply_to' from events where session = ?1 and id < (
                select min(id) from events where session = ?1 and type = 'approval_requested'
                and body ->> '$.approval.call.id' = ?2
            ) and type = 'message_received' order by id desc"""
        address: str | None = self.db.value(query, session, call_id)
        return address

    def last_reply_or_compaction(self, session: int) -> float | None:
        """When the provider last saw this session's prompt, or compaction replaced it."""
        query = """select time from events where session = ? and rewound = 0
            and (type = 'model_replied'
                or type = 'epoch_started' and body ->> 'reason' = 'compaction')
            order by id desc limit 1"""
        time: float | None = self.db.value(query, session)
        return time

    def marks(self, session: int, name: str) -> list[Json]:
        """The data of each `Marked` event with this name, oldest first."""
        stored = self.oldest_first(session, e.Marked)
        return [mark.data for _, _, mark in stored if mark.name == name]

    def of_family(self, session: int) -> Iterator[tuple[str, Stored[e.Fact]]]:
        """All events of a session and those that work for it, rewound or not, with their names."""
        query = f"""{FAMILY} select name, session, events.id, time, body
            from family cross join events on events.session = family.id order by events.id"""
        for name, member, seq, time, body in self.db.run(query, session):
            yield name, Stored(seq, time, self.journal.decode(member, body))

    def everywhere(self, *kinds: type[E]) -> Iterator[tuple[str, Stored[E]]]:
        """Events of all sessions, newest first, each with its session's name."""
        for name, session, seq, time, body in self.db.run(_everywhere(kinds)):
            yield name, Stored(seq, time, cast(E, self.journal.decode(session, body)))

    async def search(
        self, *kinds: type[E], wanted: Callable[[E], bool], holding: tuple[str, ...], limit: int
    ) -> list[tuple[str, Stored[E]]]:
        """As `everywhere`, but only the first that are wanted.

        `holding` narrows them by ASCII words, whatever their case, anywhere in the stored event.
        All history may be read, so that is done in a thread, where `wanted` is called too.
        """

        def is_wanted(body: str) -> bool:
            try:
                return wanted(cast(E, decode(body)))
            except DecodeError:
                return True  # so that it is reported below

        def read(db: sqlite3.Connection) -> list[tuple[str, int, int, float, str]]:
            rows = db.execute(_everywhere(kinds, len(holding)), [f"%{word}%" for word in holding])
            found = (row for row in rows if is_wanted(row[-1]))
            return list(islice(found, limit if limit > 0 else None))

        return [
            (name, Stored(seq, time, cast(E, self.journal.decode(session, body))))
            for name, session, seq, time, body in await self.db.scan(read)
        ]


def _everywhere(kinds: Sequence[type[e.Event]], patterns: int = 0) -> str:
    return f"""select name, session, events.id, time, body
        from events cross join sessions on sessions.id = session
        where type in ({_tags(*kinds)}) and not rewound
        {" and body like ?" * patterns} order by events.id desc"""


def _tags(*kinds: type[e.Event]) -> str:
    return ", ".join(f"'{kind.__struct_config__.tag}'" for kind in kinds)
