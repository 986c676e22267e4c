"""Taking back changes, and making them again."""

from assistant.builtin.methods.sessions import SessionsMethods
from assistant.changes.undo import Report, Undo
from assistant.rpc.undo import ChangeRow, UndoApi, UndoResult
from assistant.runtime.sessions import Sessions


class UndoMethods(UndoApi):
    def __init__(self, sessions: Sessions, sessions_methods: SessionsMethods, undo: Undo) -> None:
        self.sessions_methods = sessions_methods
        self.sessions = sessions
        self.undo = undo

    async def list_(self, session: str | None = None, limit: int = 50) -> list[ChangeRow]:
        return self.undo.changes(self.sessions.get(session) if session else None, limit)

    async def turn(self, session: str | None = None, skip: bool = False) -> UndoResult:
        own = self.sessions.get(session) if session else None
        return _result(await self.undo.last_turn(own, skip))

    async def redo(self, session: str | None = None, skip: bool = False) -> UndoResult:
        own = self.sessions.get(session) if session else None
        return _result(await self.undo.redo(own, skip), "redo")

    async def change(self, id: int) -> UndoResult:
        return _result(await self.undo.revert([id]))

    async def rewind(self, name: str, turns: int = 1, before: int | None = None) -> UndoResult:
        first = await self.sessions_methods.rewind(name, turns, before)
        return _result(await self.undo.since(self.sessions.get(name).id, first))


def _result(report: Report, verb: str = "undo") -> UndoResult:
    text = str(report) or f"There is nothing to {verb}."
    return UndoResult(restored=report.restored, kept=report.kept, text=text)
