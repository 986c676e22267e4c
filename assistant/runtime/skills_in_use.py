"""The skills that a turn has used, whose secrets its commands may have."""

from assistant.runtime.session import Session
from assistant.store.database import Database
from assistant.store.events import Events


class SkillsInUse:
    def __init__(self, db: Database, events: Events) -> None:
        self.db = db
        self.events = events

    def use_skill(self, session: Session, name: str) -> None:
        """Hand a skill's secrets to the commands of the turn that is running, or about to."""
        names = sorted({*self.skills_in_use(session), name})
        since = self.events.last_turn_end(session.id)
        self.db.put(f"skills-in-use:{session.id}", [since, names])

    def skills_in_use(self, session: Session) -> list[str]:
        since, names = self.db.get(f"skills-in-use:{session.id}", [0, []])
        if names and since == self.events.last_turn_end(session.id):
            return list(names)
        return []
