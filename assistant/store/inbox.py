"""What has been delivered to the owner in the background."""

from collections.abc import Sequence

from assistant.core.messages import encode
from assistant.rpc.inbox import InboxItem
from assistant.store.database import Database

_AMONG = "id in (select value from json_each(?))"


class Inbox:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, key: str | None, time: float, source: str, text: str) -> int | None:
        """The new item's id, or None if there already is one with this key."""
        insert = "insert or ignore into inbox (key, time, source, text) values (?, ?, ?, ?)"
        cursor = self.db.run(insert, key, time, source, text)
        return cursor.lastrowid if cursor.rowcount else None

    def has(self, key: str) -> bool:
        return bool(self.db.value("select 1 from inbox where key = ?", key))

    def is_unseen(self, id: int) -> bool:
        return bool(self.db.value("select not seen from inbox where id = ?", id))

    def id_of(self, key: str) -> int | None:
        id: int | None = self.db.value("select id from inbox where key = ?", key)
        return id

    def key_of(self, id: int) -> str | None:
        key: str | None = self.db.value("select key from inbox where id = ?", id)
        return key

    def newest_ids(self, limit: int, only_unseen: bool = False) -> list[int]:
        """Oldest first."""
        query = "select id from inbox where not (? and seen) order by id desc limit ?"
        return [id for (id,) in self.db.run(query, only_unseen, limit)][::-1]

    def items(self, ids: Sequence[int]) -> list[InboxItem]:
        """Oldest first."""
        query = f"select id, time, source, text, seen from inbox where {_AMONG} order by id"
        return [
            InboxItem(id=id, time=time, source=source, text=text, seen=bool(seen))
            for id, time, source, text, seen in self.db.run(query, encode(ids).decode())
        ]

    def newest(self, limit: int, only_unseen: bool = False) -> list[InboxItem]:
        """Oldest first."""
        return self.items(self.newest_ids(limit, only_unseen))

    def mark_seen(self, ids: Sequence[int] | None) -> bool:
        """Those items, or all. Returns whether any was unseen."""
        update = "update inbox set seen = 1 where not seen"
        if ids is None:
            return self.db.run(update).rowcount > 0
        return self.db.run(f"{update} and {_AMONG}", encode(ids).decode()).rowcount > 0
