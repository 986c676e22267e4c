"""What the journal says about permissions: who decided on each call, and what the owner gave."""

from collections.abc import Iterator, Sequence

import msgspec

from assistant.core import events as e
from assistant.core.messages import encode
from assistant.core.text import headline
from assistant.rpc.permissions import AuditEntry
from assistant.store.database import Database
from assistant.store.events import Events
from assistant.store.journal import decode
from assistant.store.sessions import FAMILY


class Decisions:
    def __init__(self, db: Database, events: Events) -> None:
        self.db = db
        self.events = events

    def answers_for_turn(self, session: int) -> Iterator[e.ApprovalAnswered]:
        """The owner's answers that hold for the rest of the present turn."""
        query = """select body from events where session = ? and rewound = 0 and id > ?
            and type = 'approval_answered' and body ->> '$.answer.scope' = 'turn'"""
        for (body,) in self.db.run(query, session, self.events.last_turn_end(session)):
            yield msgspec.json.decode(body, type=e.ApprovalAnswered)

    def mentioning(
        self, session: int, word: str, tools: Sequence[str]
    ) -> Iterator[e.MessageReceived | e.ToolFinished]:
        """The messages, and the results of these tools, that may hold a word. Newest first.

        For a background task, those of the conversation that started it count too.
        """
        query = """select body from events
            where session in (?1, (select profile ->> 'started_by' from sessions where id = ?1))
            and rewound = 0 and body like ?
            and (type = 'message_received' or type = 'tool_finished'
            and body ->> '$.call.name' in (select value from json_each(?))) order by id desc"""
        for (body,) in self.db.run(query, session, f"%{word}%", encode(tools).decode()):
            yield msgspec.json.decode(body, type=e.MessageReceived | e.ToolFinished)

    def family(self, session: int) -> set[int]:
        """A session and all that work for it."""
        return {id for (id,) in self.db.run(f"{FAMILY} select id from family", session)}

    def audit(self, session: int | None, limit: int) -> list[AuditEntry]:
        """The decision on each call, newest first, rewound turns included."""
        query = """select events.id, session, rewound, name, time, body from events
            join sessions on sessions.id = session where (?1 is null or session = ?1)
            and (type in ('tool_started', 'approval_requested') or type = 'tool_finished'
            and body ->> '$.outcome' = 'denied') order by events.id desc limit ?2"""
        entries = []
        for seq, id, rewound, name, time, body in self.db.run(query, session, limit).fetchall():
            event = decode(body)
            assert isinstance(event, e.ToolStarted | e.ToolFinished | e.ApprovalRequested)
            about = event.approval if isinstance(event, e.ApprovalRequested) else event
            decision = about.decision or e.Decision("deny", "")
            decider, _, surface = decision.by.partition(":")
            answered = decider == "owner"
            entry = AuditEntry(
                seq=seq,
                time=time,
                session=name,
                tool=about.call.name,
                call=headline(about.call.name, about.call.input),
                input=about.call.input,
                verdict=decision.verdict,
                by=decider if answered else decision.by,
                reason=decision.reason,
                surface=surface if answered else self._source_before(id, rewound, seq),
            )
            entries.append(entry)
        return entries

    def _source_before(self, session: int, rewound: int, seq: int) -> str | None:
        """Where the last message before an event came from."""
        query = """select body ->> '$.source' from events where session = ? and rewound = ?
            and id < ? and type = 'message_received' order by id desc limit 1"""
        source: str | None = self.db.value(query, session, rewound, seq)
        return source
