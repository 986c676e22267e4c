"""The row that each run has beside its session. Its steps are in that session's journal."""

from typing import Literal

from msgspec import Struct

from assistant.store.database import Database

FinalStatus = Literal["completed", "blocked"]
_SELECT = "select id, session, name, status, reason, origin, report_to from workflow_runs"


class RunRow(Struct):
    id: str
    session: int
    name: str
    status: FinalStatus | None  # None until it has come to its end
    reason: str | None
    origin: str | None  # RUN:STEP, for a fork
    report_to: str | None  # the session that is told how it ended


class WorkflowStore:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(
        self, id: str, session: int, name: str, specs: bytes, inputs: bytes, report_to: str | None
    ) -> None:
        """`specs` and `inputs` are JSON."""
        insert = """insert into workflow_runs (id, session, name, specs, inputs, report_to)
            values (?, ?, ?, ?, ?, ?)"""
        self.db.run(insert, id, session, name, specs.decode(), inputs.decode(), report_to)

    def find(self, id: str) -> RunRow | None:
        row = self.db.run(f"{_SELECT} where id = ?", id).fetchone()
        return RunRow(*row) if row else None

    def of_session(self, session: int) -> RunRow | None:
        row = self.db.run(f"{_SELECT} where session = ?", session).fetchone()
        return RunRow(*row) if row else None

    def newest(self, name: str | None = None, limit: int = -1) -> list[RunRow]:
        query = f"""{_SELECT} where ?1 is null or name = ?1 collate nocase
            order by session desc limit ?2"""
        return [RunRow(*row) for row in self.db.run(query, name, limit)]

    def specs_and_inputs(self, id: str) -> tuple[str, str]:
        """The JSON that it was added with."""
        query = "select specs, inputs from workflow_runs where id = ?"
        specs, inputs = self.db.run(query, id).fetchone()
        return specs, inputs

    def sessions_with_deadline(self) -> set[int]:
        """Those of the unfinished runs that have asked a question with a time limit."""
        query = "select session from workflow_runs where timed and status is null"
        return {session for (session,) in self.db.run(query)}

    def note_deadline(self, id: str) -> None:
        self.db.run("update workflow_runs set timed = 1 where id = ?", id)

    def set_origin(self, id: str, origin: str) -> None:
        self.db.run("update workflow_runs set origin = ? where id = ?", origin, id)

    def finish(self, id: str, status: FinalStatus, reason: str | None) -> None:
        update = "update workflow_runs set status = ?, reason = ? where id = ?"
        self.db.run(update, status, reason, id)
