"""The messages and events that the model has been shown, and how far each job has read."""

import hashlib
from typing import TypeVar

import msgspec
from msgspec import Struct

from assistant.core.clock import Now
from assistant.core.errors import ToolError
from assistant.core.messages import encode
from assistant.runtime.runtime import Runtime
from assistant.store.database import Database

T = TypeVar("T")

KEEP_IDS = 90 * 86400  # seconds


def _short_id(identity: object) -> str:
    return hashlib.sha256(encode(identity)).hexdigest()[:10]


class ShownItems:
    """Keeps each under a short id, so that an approval can show it without asking a server."""

    def __init__(self, runtime: Runtime, db: Database, now: Now) -> None:
        self.storable = runtime.storable
        self.db = db
        self.now = now

    def add(self, item: Struct, identity: object) -> str:
        """Gives the item's id, which depends on `identity` alone."""
        id = _short_id(identity)
        now = self.now()
        self.db.run("delete from shown where time < ?", now - KEEP_IDS)
        self.db.run("replace into shown values (?, ?, ?)", id, self.storable(item).decode(), now)
        return id

    def find(self, identity: object, kind: type[T]) -> T | None:
        body = self.db.value("select body from shown where id = ?", _short_id(identity))
        return msgspec.json.decode(body, type=kind) if body else None

    def get(self, id: str, kind: type[T], listed_by: str) -> T:
        """`listed_by` is the tool to recommend if there is no such item."""
        body = self.db.value("select body from shown where id = ?", id.strip("[] "))
        try:
            return msgspec.json.decode(body or "null", type=kind)
        except msgspec.ValidationError:
            raise ToolError(f"Nothing has the id {id}. Use one that {listed_by} gives.") from None


class MailCursor(Struct):
    mailbox: str  # empty until the server has been reached
    validity: int  # the folder's UIDVALIDITY
    uid: int  # the last one handed over
    time: float  # when that arrived, for when the server numbers its messages anew


class MailCursors:
    def __init__(self, db: Database, now: Now) -> None:
        self.db = db
        self.now = now

    def get(self, name: str) -> MailCursor | None:
        cursor: MailCursor | None = msgspec.convert(self.db.get(f"mail:{name}"), MailCursor | None)
        return cursor

    def put(self, name: str, cursor: MailCursor) -> None:
        self.db.put(f"mail:{name}", cursor)

    def reset(self, name: str) -> None:
        """Start anew from now, however long it takes until a daemon reaches the server."""
        self.put(name, MailCursor(mailbox="", validity=0, uid=0, time=self.now()))
