"""Digests of the lines that the model added to notes after it had read outside text."""

from collections.abc import Iterable

from assistant.core.messages import encode
from assistant.store.database import Database


class OutsideLines:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, digests: Iterable[int]) -> None:
        if new := list(digests):
            insert = "insert or ignore into outside_lines select value from json_each(?)"
            self.db.run(insert, encode(new).decode())

    def has_any(self) -> bool:
        return bool(self.db.value("select 1 from outside_lines limit 1"))

    def among(self, digests: Iterable[int]) -> list[int]:
        query = "select digest from json_each(?) cross join outside_lines on digest = value"
        return [digest for (digest,) in self.db.run(query, encode(list(digests)).decode())]
