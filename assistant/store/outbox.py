"""What must reach a chat. Rows are written with the fact that causes them, and sent later."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypedDict, cast

from assistant.core.clock import Now
from assistant.core.messages import Json, encode
from assistant.store.database import Database

# Once a row is settled its words go; a card keeps the id of its approval.
_FORGET = "body = json_remove(body, '$.text', '$.note', '$.files')"
LONGEST_HOLD = 25 * 3600  # seconds; quiet hours end within a day, even one on which clocks change
# With the time now as ?2.
_DUE = f"iif(postponed > ?2 or not_before > ?2 + {LONGEST_HOLD}, 0, not_before)"


class OutboxRow(TypedDict):
    """A message that waits to be sent."""

    id: int
    key: str | None
    time: float
    address: str
    kind: str
    body: str  # JSON
    due: float
    attempts: int
    error: str | None  # of the last attempt
    parts_sent: int
    quiet: int  # true if its failure is not to be reported


class KeyedRow(TypedDict):
    id: int
    address: str
    state: str  # waiting, sent or failed
    body: str  # JSON
    message: str | None  # the service's id for its last part, once that is sent


class Progress(TypedDict):
    address: str
    state: str  # waiting, sent or failed
    error: str | None  # of the last attempt
    due: float


class Backlog(TypedDict):
    count: int
    error: str | None  # of one of them


class Outbox:
    """An address is `GATEWAY:CHAT[:THREAD]`, a bare `GATEWAY` for the owner's chat on it, or
    `owner` for wherever the owner is best reached."""

    def __init__(self, db: Database, now: Now) -> None:
        self.db = db
        self.now = now
        self.on_added: list[Callable[[], object]] = []

    def add(
        self,
        address: str,
        body: Json,
        *,
        kind: str = "text",  # whose body is {"text": Markdown, "files": [paths]}
        key: str | None = None,
        not_before: float = 0,
    ) -> None:
        """A second row with the same key is ignored."""
        self.db.run(
            """insert or ignore into outbox (key, time, address, kind, body, not_before)
            values (?, ?, ?, ?, ?, ?)""",
            key,
            self.now(),
            address,
            kind,
            encode(body).decode(),
            not_before,
        )
        for wake in self.on_added:
            self.db.after_commit(wake)

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """The failure of rows added within is not reported, so a report cannot cause another."""
        with self.db.atomic():
            newest = self.newest_id()
            yield
            self.db.run("update outbox set quiet = 1 where id > ?", newest)

    def progress(self, key: str) -> Progress | None:
        """Of the row with this key, if there is one."""
        query = f"select address, state, error, {_DUE} as due from outbox where key = ?1"
        return cast(Progress | None, self.db.row(query, key, self.now()))

    def newest_id(self) -> int:
        return int(self.db.value("select coalesce(max(id), 0) from outbox"))

    def keyed(self, prefix: str) -> list[KeyedRow]:
        """The rows whose key is `PREFIX:...`."""
        query = """select id, address, state, body, message from outbox
            where key > ?1 || ':' and key < ?1 || ';'"""
        return cast(list[KeyedRow], self.db.rows(query, prefix))

    def message_id(self, id: int) -> str | None:
        """The service's id for the last part of a row that was sent."""
        message: str | None = self.db.value("select message from outbox where id = ?", id)
        return message

    def backlog(self, service: str) -> Backlog:
        """What waits for a service or for the owner, but for rows that are meant for later."""
        query = """select count(*) as count, max(error) as error
            from outbox indexed by outbox_waiting
            where state = 'waiting' and (attempts or not_before = 0)
            and (address in (?1, 'owner') or address like ?1 || ':%')"""
        return cast(Backlog, self.db.row(query, service))

    def addresses(self) -> list[str]:
        """Those that something waits for."""
        query = (
            "select distinct address from outbox indexed by outbox_waiting where state = 'waiting'"
        )
        return [address for (address,) in self.db.run(query)]

    def next(self, address: str) -> OutboxRow | None:
        """A row that is being retried holds up those behind it; one meant for later does not.

        Its `due` is when to send it. A wait that was set before the clock went back is over.
        """
        query = f"""select *, {_DUE} as due from outbox indexed by outbox_waiting
            where address = ?1 and state = 'waiting'
            order by iif(attempts = 0 and due > ?2, due, 0), id limit 1"""
        return cast(OutboxRow | None, self.db.row(query, address, self.now()))

    def readdress(self, old: str, new: str) -> None:
        """Only rows that are due: by a later one's time, the owner may be elsewhere."""
        update = f"""update outbox set address = ?3
            where address = ?1 and state = 'waiting' and (attempts or {_DUE} <= ?2)"""
        self.db.run(update, old, self.now(), new)

    def advance(self, id: int, parts_sent: int, message: str | None) -> None:
        update = "update outbox set parts_sent = ?, message = ? where id = ?"
        self.db.run(update, parts_sent, message, id)

    def postpone(self, id: int, seconds: float, error: str) -> None:
        update = """update outbox set attempts = attempts + 1, postponed = ?1, not_before = ?1 + ?2,
            error = ?3 where id = ?4"""
        self.db.run(update, self.now(), seconds, error, id)

    def settle(self, id: int, error: str | None = None) -> None:
        """Sent or, with an error, given up."""
        update = f"""update outbox set state = ?, error = ?, attempts = attempts + 1, {_FORGET}
            where id = ?"""
        self.db.run(update, "failed" if error else "sent", error, id)

    def settle_all(self, address: str) -> None:
        update = f"""update outbox indexed by outbox_waiting set state = 'sent', {_FORGET}
            where address = ? and state = 'waiting'"""
        self.db.run(update, address)
