"""Taking back changes, and making them again."""

from assistant.builtin.methods.undo import UndoMethods
from assistant.changes.undo import Undo
from assistant.core.events import MessageReceived
from assistant.core.text import as_code
from assistant.runtime.session import Session
from assistant.runtime.slash import command

MAX_LISTED = 200


@command("undo")
async def undo(session: Session, text: str, message: MessageReceived) -> str:
    """Take back the last turn that changed anything."""
    report = await session.runtime.service(UndoMethods).turn(session.name, _skips(text))
    return "\n\n".join(report["text"].splitlines())


@command("redo")
async def redo(session: Session, text: str, message: MessageReceived) -> str:
    """Reverse the last undo."""
    report = await session.runtime.service(UndoMethods).redo(session.name, _skips(text))
    return "\n\n".join(report["text"].splitlines())


@command("changes")
def changes(session: Session, text: str, message: MessageReceived) -> str:
    """List what /undo would take back."""
    undo = session.runtime.service(Undo)
    if not (turn := next(undo.store.turns_to_undo(session.id), None)):
        return "Nothing was changed."
    paths_of = {row["id"]: row["paths"] for row in undo.changes(session, MAX_LISTED)}
    lines = []
    for change in turn:
        paths = list(dict.fromkeys(paths_of.get(change.id, ())))
        lines += [change.label, *(f"  {path}" for path in paths if paths[1:])]
    if (more := len(lines) - MAX_LISTED) > 0:
        lines[MAX_LISTED:] = [f"and {more:,} more: `yabby undo --list --json` has them all"]
    return as_code(lines)


def _skips(text: str) -> bool:
    return text.strip().lstrip("-").casefold() == "skip"
