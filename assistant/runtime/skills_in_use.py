"""What other features add to the gate's view: `runtime.service(SkillsInUse)`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


class SkillsInUse:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def use_skill(self, session: Session, name: str) -> None:
        """Hand a skill's secrets to the commands of the turn that is running, or about to."""
        names = sorted({*self.skills_in_use(session), name})
        self.runtime.db.put(f"skills-in-use:{session.id}", [last_turn_end(session), names])

    def skills_in_use(self, session: Session) -> list[str]:
        since, names = self.runtime.db.get(f"skills-in-use:{session.id}", [0, []])
        return list(names) if names and since == last_turn_end(session) else []


def last_turn_end(session: Session) -> int:
    """The number of the event after which all belongs to the present turn."""
    query = """select id from events where session = ? and rewound = 0 and type = 'turn_ended'
        order by id desc limit 1"""
    return int(session.runtime.db.value(query, session.id) or 0)
