"""The skills that a turn has used, whose secrets its commands may have."""

from assistant.runtime.session import Session
from assistant.store.database import Database
from assistant.store.decisions import Decisions


class SkillsInUse:
    def __init__(self, db: Database, decisions: Decisions) -> None:
        self.db = db
        self.decisions = decisions

    def use_skill(self, session: Session, name: str) -> None:
        """Hand a skill's secrets to the commands of the turn that is running, or about to."""
        names = sorted({*self.skills_in_use(session), name})
        since = self.decisions.last_turn_end(session.id)
        self.db.put(f"skills-in-use:{session.id}", [since, names])

    def skills_in_use(self, session: Session) -> list[str]:
        since, names = self.db.get(f"skills-in-use:{session.id}", [0, []])
        if names and since == self.decisions.last_turn_end(session.id):
            return list(names)
        return []
