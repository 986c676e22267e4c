"""What was delivered to the owner in the background. The topic `inbox` changes when it does."""

from assistant.core.messages import Json, encode
from assistant.runtime.runtime import Runtime


def list_(runtime: Runtime, limit: int = 200, unseen: bool = False) -> list[Json]:
    """The newest, oldest first: `id`, `time`, `source`, `text` and `seen`."""
    query = "select id, time, source, text, seen from inbox where not (? and seen)"
    rows = runtime.db.rows(f"{query} order by id desc limit ?", unseen, limit)
    return [row | {"seen": bool(row["seen"])} for row in reversed(rows)]


def mark_seen(runtime: Runtime, ids: list[int] | None = None) -> None:
    """Those, or all."""
    chosen = "(?1 = 'null' or id in (select value from json_each(?1)))"
    update = f"update inbox set seen = 1 where not seen and {chosen}"
    if runtime.db.run(update, encode(ids).decode()).rowcount:
        runtime.changed("inbox")
