"""What was about to happen when a backup was made may have happened since, so none of it starts."""

from assistant.store.catalog import declared
from assistant.store.database import Database
from assistant.store.declarations import StateKeys, Table

_KEY = "restored"


def call_off(db: Database, now: float) -> list[str]:
    """Run every store's `on_restore`. Gives the texts that were waiting to be sent."""
    stores: list[Table | StateKeys] = [*declared(Table), *declared(StateKeys)]
    texts: list[str] = []
    with db.atomic():
        for statement in (statement for store in stores for statement in store.on_restore):
            rows = db.connection.execute(statement, {"now": now}).fetchall()
            texts += [text for (text,) in rows if text]
        mark(db, now)
    return texts


def mark(db: Database, now: float) -> None:
    db.put(_KEY, now)


def restored_at(db: Database, now: float) -> float:
    """When this home was last restored, or 0. A time ahead of `now` came from a wrong clock."""
    time: float = db.get(_KEY, 0)
    return time if time <= now else 0
