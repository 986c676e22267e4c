"""The journal: each session's events, in order. It is the truth about a conversation."""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from assistant.core import events as e
from assistant.core.conversation import Conversation
from assistant.core.errors import YabbyError
from assistant.core.text import shorten
from assistant.rpc.sessions import HistoryEntry, SessionState
from assistant.store.database import Database
from assistant.store.sessions import FAMILY

F = TypeVar("F", bound=e.Event)

decode = msgspec.json.Decoder(e.Fact).decode
_STATES: dict[type, SessionState] = {
    e.TurnStarted: "running",
    e.TurnPaused: "waiting",
    e.TurnEnded: "idle",
}
_PROGRESS = """with recursive line(name, parent) as (
        select name, profile ->> 'parent' from sessions where id = ?2 union
        select s.name, s.profile ->> 'parent' from sessions s join line on s.name = line.parent)
    update sessions set updated = ?1, resumes = 0 where name in (select name from line)"""
END = 2**62  # after every event
_BOUNDARY = """select max(id) from events where session = ? and type = ? and id < ?
    and type in ('epoch_started', 'turn_started') and not rewound"""


class DamagedSession(YabbyError):
    """An event of the conversation cannot be read."""


def _explain(name: str, sign: str) -> str:
    fix = f"`yabby sessions delete {name}` removes it, and `yabby restore` takes a backup."
    return f"The conversation {name} is damaged ({sign}). {fix}"


def title_for(first_message: str) -> str:
    return shorten(first_message, 60)


class Journal:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._damaged: dict[int, str] = {}  # the sign of it, by session

    def append(self, session: int, event: e.Fact, body: bytes, time: float) -> int:
        """Store an event, keep its session's row in step, and return its number."""
        db = self.db
        insert = "insert into events (session, time, type, body) values (?, ?, ?, ?)"
        seq = db.run(insert, session, time, event.type, body.decode()).lastrowid
        if state := _STATES.get(type(event)):
            self.set_state(session, state)
        if state or isinstance(event, e.ModelReplied | e.ToolFinished):  # its parents' too
            db.run(_PROGRESS, time, session)
        if isinstance(event, e.MessageReceived):
            name = "update sessions set title = ? where id = ? and title = ''"
            db.run(name, title_for(event.text), session)
        return seq or 0

    def set_state(self, session: int, state: SessionState) -> None:
        self.db.run("update sessions set state = ?1 where id = ?2 and state != ?1", state, session)

    def load(self, session: int) -> Conversation:
        """Replay from the turn in which the prompt was last rebuilt: all earlier is in there."""
        epoch = self.db.value(_BOUNDARY, session, "epoch_started", END) or 0
        start = self.db.value(_BOUNDARY, session, "turn_started", epoch) or 0
        conversation = Conversation()
        for _, event in self.events(session, start - 1):
            conversation.apply(event)
        return conversation

    def decode(self, session: int, body: str) -> e.Fact:
        try:
            event: e.Fact = decode(body)
        except msgspec.DecodeError as error:
            self._damaged[session] = str(error)
            raise DamagedSession(_explain(self._name(session), str(error))) from None
        return event

    def _name(self, session: int) -> str:
        return str(self.db.value("select name from sessions where id = ?", session) or "")

    def damaged(self) -> dict[str, str]:
        """What to tell the owner of each conversation that was found damaged, by its name."""
        signs = {self._name(session): sign for session, sign in self._damaged.items()}
        return {name: _explain(name, sign) for name, sign in signs.items() if name}

    def events(self, session: int, after: int = 0) -> Iterator[tuple[int, e.Fact]]:
        query = "select id, body from events where session = ? and rewound = 0 and id > ?"
        for seq, body in self.db.run(f"{query} order by id", session, after):
            yield seq, self.decode(session, body)

    def event(self, seq: int) -> e.Fact:
        event: e.Fact = decode(self.db.value("select body from events where id = ?", seq))
        return event

    def of_kind(self, session: int, kind: type[F]) -> list[F]:
        """A session's events of one kind, oldest first."""
        query = "select body from events where session = ? and rewound = 0 and type = ? order by id"
        rows = self.db.run(query, session, kind.__struct_config__.tag)
        return [msgspec.json.decode(body, type=kind) for (body,) in rows]

    def newest(self, session: int, kind: type[F]) -> F | None:
        query = """select body from events where session = ? and rewound = 0 and type = ?
            order by id desc limit 1"""
        body = self.db.value(query, session, kind.__struct_config__.tag)
        return msgspec.json.decode(body, type=kind) if body else None

    def start_of_call(self, session: int, call_id: str) -> int | None:
        """The number of the event that last started a tool call with this id."""
        query = """select id from events where session = ? and not rewound and type = 'tool_started'
            and body ->> '$.call.id' = ? order by id desc limit 1"""
        seq: int | None = self.db.value(query, session, call_id)
        return seq

    def time_of_answer(self, session: int, call_id: str) -> float:
        """When the owner answered the approval for this call, which they must have done."""
        query = """select time from events where session = ? and type = 'approval_answered'
            and body ->> '$.approval.call.id' = ?"""
        return float(self.db.value(query, session, call_id))

    def called_tools(self) -> list[str]:
        """The name in each finished call of every session, in order. Denied calls count too."""
        query = "select body ->> '$.call.name' from events where type = 'tool_finished' order by id"
        return [name for (name,) in self.db.run(query)]

    def family_events(self, session: int) -> list[tuple[str, int, float, str]]:
        """Session name, number, time and JSON of each event of a session and its descendants."""
        query = f"""{FAMILY} select name, events.id, time, body from family
            cross join events on events.session = family.id order by events.id"""
        return self.db.run(query, session).fetchall()

    def page(self, session: int, after: int | None = None, limit: int = -1) -> list[HistoryEntry]:
        """The `limit` events after a number, or else the newest; oldest first, ready to send."""
        order = "desc" if after is None else "asc"
        rows = self.db.run(
            f"""select id, time, body from events where session = ? and rewound = 0 and id > ?
            order by id {order} limit ?""",
            *(session, after or 0, limit),
        )
        return [
            HistoryEntry(seq=seq, time=time, event=self.decode(session, body))
            for seq, time, body in sorted(rows)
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

    def owner_messages(self, session: int, limit: int) -> list[str]:
        """The texts that the owner sent in a session, newest first."""
        query = """select body ->> 'text' from events where session = ? and rewound = 0
            and type = 'message_received' and body ->> 'author' = 'owner'
            order by id desc limit ?"""
        return [text for (text,) in self.db.run(query, session, limit)]

    def owner_chat_messages(self, after: int, since: float) -> list[tuple[int, float, str]]:
        """The number, time and text of what the owner sent in all their chats, oldest first."""
        query = """select events.id, time, body ->> 'text' from events
            cross join sessions on sessions.id = session
            where events.id > ? and time > ? and type = 'message_received' and not rewound
            and body ->> 'author' = 'owner' and profile ->> 'kind' is null
            and profile ->> 'guest' is null and time >= created  -- not what a fork copied
            order by events.id"""
        return self.db.run(query, after, since).fetchall()

    def last_reply_or_compaction(self, session: int) -> float | None:
        """Its time."""
        query = """select time from events where session = ? and rewound = 0
            and (type = 'model_replied'
                or type = 'epoch_started' and body ->> 'reason' = 'compaction')
            order by id desc limit 1"""
        time: float | None = self.db.value(query, session)
        return time

    def last_seq(self) -> int:
        return int(self.db.value("select max(id) from events") or 0)

    def turn_start(self, session: int, before: int | None = None, back: int = 1) -> int | None:
        """The event that began the `back`th turn before an event, or before the end."""
        seq = before or END
        for _ in range(back):
            if (seq := self.db.value(_BOUNDARY, session, "turn_started", seq)) is None:
                return None
        return int(seq)

    def rewind(self, session: int, first: int) -> None:
        """Take events out of the conversation from `first` on. They stay in the table."""
        self.db.run("update events set rewound = 1 where session = ? and id >= ?", session, first)

    def copy(self, source: int, target: int, before: int | None = None) -> None:
        """Approvals are left out: a yes belongs to the session in which it was given."""
        self.db.run(
            """insert into events (session, time, type, body) select ?, time, type, body
            from events where session = ? and rewound = 0 and id < ?
            and type not like 'approval%' order by id""",
            *(target, source, before or END),
        )
