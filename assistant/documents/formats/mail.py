"""Saved mail, with the text of what is attached to it."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from assistant.context import mime
from assistant.documents.formats.any import text_of
from assistant.documents.kinds import DOCUMENTS, kind_of
from assistant.documents.marks import GAP

if TYPE_CHECKING:
    from oxmsg.storage import Storage

_NEXT_IN_MAILBOX = re.compile(rb"\n(?=From \S+ .*\d{4}.*\n[\w-]+:)")
_PROPERTIES = "__properties_version1.0"


def from_eml(data: bytes) -> Iterator[str]:
    """One message, or the many of a mailbox (mbox)."""
    messages = _NEXT_IN_MAILBOX.split(data) if data.startswith(b"From ") else [data]
    for number, raw in enumerate(messages, 1):
        if len(messages) > 1:
            yield f"--- message {number} of {len(messages)} ---"
        message = mime.parse(raw)
        yield mime.as_text(message)
        yield from _attached(mime.attachments(message))


def from_outlook(file: BinaryIO) -> Iterator[str]:
    from olefile import OleFileIO
    from oxmsg.storage import Storage

    return _outlook_message(Storage.from_ole(OleFileIO(file)))


def _outlook_message(storage: "Storage") -> Iterator[str]:
    from oxmsg import Message

    from assistant.html_text import html_to_text

    message = Message(storage)
    recipients = ", ".join(f"{one.name} <{one.email_address}>" for one in message.recipients)
    sender = mime.parse(f"From: {message.sender or ''}".encode())  # its name may be encoded
    headers = {
        "From": mime.header(sender, "From"),
        "Recipients": recipients,
        "Date": message.sent_date,
        "Subject": message.subject,
    }
    yield from (f"{name}: {' '.join(str(text).split())}" for name, text in headers.items() if text)
    files = [(one.file_name or "attachment", one.file_bytes) for one in message.attachments]
    enclosed = [_enclosed(attachment) for attachment in storage.iter_attachment_storages()]
    for (name, data), inner in zip(files, enclosed, strict=True):
        if not inner:
            yield f"Attachment: {name} ({f'{len(data):,} bytes' if data else 'not read'})"
    html = message.html_body
    yield "\n" + (html_to_text(html) if html else message.body or "(No text could be read.)")
    yield from _attached((name, data) for name, data in files if data)
    for inner in filter(None, enclosed):
        yield "\n--- enclosed message ---"
        yield from _outlook_message(inner)


def _enclosed(attachment: "Storage") -> "Storage | None":
    """The message that an attachment holds, in the form of a file's own.

    The library reads only that form, whose properties have 8 more bytes before them ([MS-OXMSG]).
    """
    for inner in attachment.storages:
        if any(stream.name == _PROPERTIES for stream in inner.streams):
            streams = (
                replace(one, bytes_=bytes(8) + one.bytes_) if one.name == _PROPERTIES else one
                for one in inner.streams
            )
            return replace(inner, streams=tuple(streams))
    return None


def _attached(files: Iterable[tuple[str, bytes]]) -> Iterator[str]:
    for name, data in files:
        if kind_of(data) in ("text", *DOCUMENTS):
            yield f"\n--- attachment {name} ---"
            try:
                for text in text_of(io.BytesIO(data)):
                    yield text.replace(f"{GAP}--- page", f"{GAP}[Not shown:] --- page")
            except Exception as error:  # a bad one must not hide the others
                yield f"{GAP}[It could not be read: {error}]"
