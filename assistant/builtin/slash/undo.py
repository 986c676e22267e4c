"""Taking back changes, and making them again."""

from assistant.builtin.methods.undo import UndoMethods
from assistant.core.events import MessageReceived
from assistant.runtime.session import Session
from assistant.runtime.slash import command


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


def _skips(text: str) -> bool:
    return text.strip().lstrip("-").casefold() == "skip"
