"""The one way in: whatever its source, a message becomes a stored queue item."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.core.errors import ToolError, UsageError
from assistant.core.events import MessageReceived
from assistant.core.turn import new_id
from assistant.runtime.oversize import fit

if TYPE_CHECKING:
    from assistant.runtime.session import Session

MAX_MESSAGE_CHARS = 10_000_000
MAX_PROMPT_CHARS = 200_000  # of one message; the rest is kept in a file
MAX_ATTACHMENT_BYTES = 200 * 2**20
MAX_WAITING = 1000


async def accept(
    session: Session,
    message: MessageReceived,
    files: Sequence[str | Path],
    key: str | None,
    steers: bool,
) -> int:
    runtime = session.runtime
    queue = session.runtime.queue
    if item := queue.find(key):
        return item
    if not (message.text.strip() or message.attached or message.images or files):
        raise UsageError("The message is empty.")
    if len(message.text) > MAX_MESSAGE_CHARS:
        raise UsageError(
            f"The message is longer than the limit of {MAX_MESSAGE_CHARS:,} characters."
        )
    if queue.count(session.id) >= MAX_WAITING:
        raise UsageError(f"{MAX_WAITING} messages already wait in {session.name}.")
    session.with_options(message.options)  # rejects bad options now, not in the turn
    session.load()  # likewise a damaged journal, in which no turn could be recorded
    for plugin in runtime.plugins:
        await plugin.before_message(session, message)
    for file in files:
        await _attach(session, message, Path(file))
    now = runtime.local_now()
    message.header = f"[{now:%a %Y-%m-%d %H:%M} {now.tzinfo}] {message.header}".strip()
    message.text = fit(session, message.text, MAX_PROMPT_CHARS)
    message.attached = fit(session, message.attached, MAX_PROMPT_CHARS)
    return queue.find(key) or queue.add(
        session.id, runtime.storable(message), key, steers, runtime.now()
    )


async def _attach(session: Session, message: MessageReceived, file: Path) -> None:
    """Keep a copy, so that the model may read on without asking and the original may go."""
    from assistant.runtime.reading import read_file

    if not file.is_file():
        why = "it is not a regular file" if file.exists() else "there is no such file"
        raise UsageError(f"Cannot attach {file}: {why}.")
    if file.stat().st_size > MAX_ATTACHMENT_BYTES:
        raise UsageError(f"Cannot attach {file}: the limit is {MAX_ATTACHMENT_BYTES >> 20} MB.")
    copy = session.folder() / f"{new_id(2)}-{file.name[-60:]}"
    await asyncio.to_thread(shutil.copyfile, file, copy)
    try:
        content = await read_file(session, copy)
        message.images += content.images
        text = content.text
    except ToolError as error:
        text = str(error)
    where = session.runtime.workspace.show(copy)
    message.attached += f'<attachment path="{where}">\n{text}\n</attachment>\n'
    message.outside = True
