"""The process groups that are running, so that the next runtime can end what a crash left."""

from assistant.store.database import Database


class ProcessStore:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, pid: int, started: float) -> None:
        self.db.run("replace into processes values (?, ?)", pid, started)

    def remove(self, pid: int) -> None:
        self.db.run("delete from processes where pid = ?", pid)

    def start_times(self) -> dict[int, float]:
        return dict(self.db.run("select pid, started from processes"))
