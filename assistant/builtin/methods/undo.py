"""Taking back changes, and making them again."""

from assistant.builtin.methods import sessions
from assistant.changes.undo import Report, Undo
from assistant.core.messages import Json
from assistant.runtime.runtime import Runtime


def list_(runtime: Runtime, session: str | None = None, limit: int = 50) -> list[Json]:
    """Newest first: `id`, `time`, `session`, `kind`, `label`, `paths` and `undone`."""
    return runtime.service(Undo).changes(runtime.sessions.get(session) if session else None, limit)


async def turn(runtime: Runtime, session: str | None = None, skip: bool = False) -> Json:
    """Undo the newest turn that changed anything. Gives `restored`, `kept` and both as `text`."""
    own = runtime.sessions.get(session) if session else None
    return _report(await runtime.service(Undo).last_turn(own, skip))


async def redo(runtime: Runtime, session: str | None = None, skip: bool = False) -> Json:
    """Reverse the newest undo. Gives the same as `turn`."""
    own = runtime.sessions.get(session) if session else None
    return _report(await runtime.service(Undo).redo(own, skip), "redo")


async def change(runtime: Runtime, id: int) -> Json:
    return _report(await runtime.service(Undo).revert([id]))


async def rewind(runtime: Runtime, name: str, turns: int = 1, before: int | None = None) -> Json:
    """As `sessions.rewind`, and take back what those turns changed."""
    first = await sessions.rewind(runtime, name, turns, before)
    return _report(await runtime.service(Undo).since(runtime.sessions.get(name).id, first))


def _report(report: Report, verb: str = "undo") -> Json:
    text = str(report) or f"There is nothing to {verb}."
    return {"restored": report.restored, "kept": report.kept, "text": text}
