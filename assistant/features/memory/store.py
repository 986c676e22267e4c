"""Memory's queries."""

from collections.abc import Iterable

from assistant.core.messages import encode
from assistant.store.database import Database


def add_outside_lines(db: Database, digests: Iterable[int]) -> None:
    if new := list(digests):
        insert = "insert or ignore into outside_lines select value from json_each(?)"
        db.run(insert, encode(new).decode())


def has_outside_lines(db: Database) -> bool:
    return bool(db.value("select 1 from outside_lines limit 1"))


def outside_lines_among(db: Database, digests: Iterable[int]) -> list[int]:
    query = "select digest from json_each(?) cross join outside_lines on digest = value"
    return [digest for (digest,) in db.run(query, encode(list(digests)).decode())]
