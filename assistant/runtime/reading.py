"""Reading a file for a session: off the event loop, and with speech transcribed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from assistant.core.errors import ToolError, YabbyError
from assistant.core.messages import ToolResult
from assistant.documents.reader import NeedsTranscript, Reader

if TYPE_CHECKING:
    from assistant.runtime.session import Session

T = TypeVar("T")


async def read_file(session: Session, path: Path) -> ToolResult:
    runtime = session.runtime
    read = partial(runtime.service(Reader).read, path, begun=runtime.secrets.begun)
    return await run_reading(session, path, read)


async def run_reading(session: Session, path: Path, read: Callable[[], T]) -> T:
    """Run `read` in a thread. If the file turns out to be sound, transcribe it and read again."""
    try:
        return await asyncio.to_thread(read)
    except NeedsTranscript:
        words = await _transcript(session, path)
    cache = session.runtime.service(Reader).cache
    cache.put(path, f"[What is said in it, transcribed:]\n{words}\n")
    return await asyncio.to_thread(read)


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
