"""The database's health, and what a deleted session leaves behind in it."""

from collections.abc import Iterator

from assistant.changes.record import Record
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin
from assistant.runtime.session import Session
from assistant.runtime.storage import Storage
from assistant.store.database import Database
from assistant.store.journal import Journal


class StoragePlugin(Plugin):
    def __init__(self, db: Database, journal: Journal, storage: Storage, record: Record) -> None:
        self.db = db
        self.journal = journal
        self.storage = storage
        self.record = record

    def on_session_deleted(self, session: Session) -> None:
        from assistant.store.pruning import drop_keys_of_deleted_sessions  # loads every declaration

        self.record.release(session)
        drop_keys_of_deleted_sessions(self.db, deleting=session.id)

    def health(self) -> Iterator[Health]:
        fault = self.storage.check()
        faults = {self.db.path.name: str(fault)} if fault else self.journal.damaged()
        for name, detail in faults.items():
            yield Health(kind="database", name=name, ok=False, detail=detail)
