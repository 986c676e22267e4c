"""What the model gets of a chat message. Only what the sender typed or spoke counts as theirs."""

from __future__ import annotations

import asyncio
import html
import re
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.core.errors import YabbyError
from assistant.core.events import MessageReceived
from assistant.core.text import shorten
from gateways import describe
from gateways.adapter import Attachment, Incoming, Refused
from gateways.voice import hearing

if TYPE_CHECKING:
    from gateways.link import Link


def compose(link: Link, parts: list[Incoming], role: str) -> MessageReceived:
    """From one message, or the pieces of one."""
    first = parts[0]
    message = MessageReceived("", source=link.name, header=f"On {link.name}.")
    if role != "owner":
        message.author = f"{link.name}:{first.user}"
        message.outside = True
        message.header += f" From {shorten(first.name or first.user, 60)}:"
    for quote in dict.fromkeys(part.quote for part in parts if part.quote):
        _attach(message, "quoted", quote)
    gap = "\n"
    for part in parts:
        if part.forwarded:
            files = (f"[file: {file.name}]" for file in part.files)
            _forward(link, message, part, describe.lines(part.text, part.shared, *files))
        else:
            message.text += gap + part.text if message.text and part.text else part.text
            if part.shared:
                _attach(message, "shared", part.shared)
        if part.unreadable:
            message.attached += f"[It also held {part.unreadable}, which cannot be shown.]\n"
        gap = "" if part.cut == "at the limit" else "\n"
    return message


def _forward(link: Link, message: MessageReceived, part: Incoming, words: str) -> None:
    about = f' from="{html.escape(shorten(part.origin, 200))}"' if part.origin else ""
    if part.origin_time:
        written = datetime.fromtimestamp(part.origin_time, link.runtime.settings.zone)
        about += f' written="{written:%a %Y-%m-%d %H:%M}"'
    _attach(message, "forwarded", words, about)


def _attach(message: MessageReceived, tag: str, words: str, about: str = "") -> None:
    message.attached += f"<{tag}{about}>\n{words}\n</{tag}>\n"
    message.outside = True


def _add_speech(link: Link, message: MessageReceived, part: Incoming, words: str) -> None:
    if part.forwarded:
        _forward(link, message, part, words)
    else:
        message.text = describe.lines(message.text, words)
        message.transcribed = True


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
                _add_speech(link, message, part, await hearing.transcribe(link.runtime, path))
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
