"""Reading a file for a session: off the event loop, and with speech transcribed."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.core.errors import ToolError, YabbyError
from assistant.core.messages import ToolResult
from assistant.documents.reader import NeedsTranscript, Reader

if TYPE_CHECKING:
    from assistant.runtime.session import Session


async def read_file(session: Session, path: Path, offset: int = 1, limit: int = 0) -> ToolResult:
    runtime = session.runtime
    reader = runtime.service(Reader)
    arguments = path, offset, limit, runtime.secrets.begun
    try:
        return await asyncio.to_thread(reader.read, *arguments)
    except NeedsTranscript:
        words = await _transcript(session, path)
    reader.cache.put(path, f"[What is said in it, transcribed:]\n{words}\n")
    return await asyncio.to_thread(reader.read, *arguments)


async def _transcript(session: Session, path: Path) -> str:
    try:
        for plugin in session.runtime.plugins:
            if words := await plugin.transcribe(path):
                return words
    except YabbyError as error:
        # The cause may tell of the owner's providers and spending.
        cause = "." if session.profile.guest else f": {error}"
        raise ToolError(f"It is a sound recording, and was not transcribed{cause}") from None
    raise ToolError("It is a sound recording, and nothing here transcribes speech.")
