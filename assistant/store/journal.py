"""The journal: each session's events, in order. It is the truth about a conversation."""

from collections.abc import Iterator

import msgspec

from assistant.core import events as e
from assistant.core.conversation import Conversation
from assistant.core.errors import YabbyError
from assistant.core.text import shorten
from assistant.rpc.sessions import HistoryEntry, SessionState
from assistant.store.database import Database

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
