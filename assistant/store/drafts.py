"""What the owner has typed in each session and not yet sent."""

from assistant.store.database import Database


class Drafts:
    def __init__(self, db: Database) -> None:
        self.db = db

    def get(self, session: int) -> str:
        return str(self.db.value("select text from drafts where session = ?", session) or "")

    def put(self, session: int, text: str) -> None:
        self.db.run("replace into drafts values (?, ?)", session, text)
