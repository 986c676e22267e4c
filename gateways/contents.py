"""What the model gets of a chat message. Only what the sender typed or spoke counts as theirs."""

from __future__ import annotations

import asyncio
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.core.errors import YabbyError
from assistant.core.events import MessageReceived
from assistant.core.text import shorten
from gateways import voice
from gateways.adapter import Attachment, Incoming, Refused

if TYPE_CHECKING:
    from gateways.link import Link


def compose(gateway: str, parts: list[Incoming], role: str) -> MessageReceived:
    """From one message, or the several of an album."""
    first = parts[0]
    message = MessageReceived("", source=gateway, header=f"On {gateway}.")
    if role != "owner":
        message.author = f"{gateway}:{first.user}"
        message.outside = True
        message.header += f" From {shorten(first.name or first.user, 60)}:"
    if first.quote:
        _attach(message, "quoted", first.quote)
    for part in parts:
        _add(message, part, part.text)
        if part.shared:
            _attach(message, "shared", part.shared)
    return message


def _add(message: MessageReceived, part: Incoming, words: str) -> None:
    if words and part.forwarded:
        _attach(message, "forwarded", words)
    elif words:
        message.text = f"{message.text}\n{words}".strip()


def _attach(message: MessageReceived, tag: str, words: str) -> None:
    message.attached += f"<{tag}>\n{words}\n</{tag}>\n"
    message.outside = True


async def fetch(
    link: Link, parts: list[Incoming], message: MessageReceived, folder: Path
) -> tuple[list[Path], list[str]]:
    """Download the files, and add voice notes' words to the message. Gives the files and faults."""
    files = []
    faults = []
    for number, (part, file) in enumerate((p, f) for p in parts for f in p.files):
        path = folder / str(number) / (re.sub(r"[^\w.-]+", "_", file.name)[-60:].strip(".") or "_")
        path.parent.mkdir()
        try:
            await asyncio.to_thread(path.write_bytes, await _download(link, file))
            if file.voice:
                _add(message, part, await voice.transcribe(link.runtime, path))
                message.header += " Transcribed from speech."
            else:
                files.append(path)
        except YabbyError as error:
            # Why a voice note failed may tell of the owner's providers and spending.
            private = file.voice and message.author != "owner"
            cause = "I cannot listen right now." if private else error
            faults.append(f"I could not take in {path.name}: {cause}")
    return files, faults


async def _download(link: Link, file: Attachment) -> bytes:
    assert link.adapter
    if file.size > (most := link.adapter.max_download):
        raise Refused(f"the limit on {link.name} is {most >> 20} MB.")
    return await link.with_retries(link.adapter, partial(link.adapter.download, file.source))
