"""Finding the sessions that are background tasks."""

from assistant.store.database import Database
from assistant.store.sessions import SessionRow


class TaskStore:
    def __init__(self, db: Database) -> None:
        self.db = db

    def newest(self, limit: int = -1, heard_in: int | None = None) -> list[SessionRow]:
        """The unfinished first. With `heard_in`, only those whose result that session gets."""
        query = """select * from sessions where profile ->> 'kind' = 'task' and (?1 is null
                or ?1 in (profile ->> 'started_by', profile ->> '$.data.task.also_joins'))
            order by state = 'idle', id desc limit ?2"""
        return [SessionRow(**row) for row in self.db.rows(query, heard_in, limit)]
