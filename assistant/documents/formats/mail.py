"""Saved mail, with the text of what is attached to it."""

import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from assistant.context import mime
from assistant.documents.formats.any import text_of
from assistant.documents.kinds import DOCUMENTS, kind_of
from assistant.documents.marks import GAP


def from_eml(data: bytes) -> Iterator[str]:
    message = mime.parse(data)
    yield mime.as_text(message)
    yield from _attached(mime.attachments(message))


def from_outlook(file: BinaryIO) -> Iterator[str]:
    from oxmsg import Message

    from assistant.html_text import html_to_text

    message = Message.load(file)
    recipients = ", ".join(f"{one.name} <{one.email_address}>" for one in message.recipients)
    sender = mime.parse(f"From: {message.sender or ''}".encode())  # its name may be encoded
    headers = {
        "From": mime.header(sender, "From"),
        "Recipients": recipients,
        "Date": message.sent_date,
        "Subject": message.subject,
    }
    yield from (f"{name}: {' '.join(str(text).split())}" for name, text in headers.items() if text)
    files = [
        (one.file_name or "an enclosed message", one.file_bytes) for one in message.attachments
    ]
    for name, data in files:
        yield f"Attachment: {name} ({f'{len(data):,} bytes' if data else 'not read'})"
    html = message.html_body
    yield "\n" + (html_to_text(html) if html else message.body or "(No text could be read.)")
    yield from _attached((name, data) for name, data in files if data)


def _attached(files: Iterable[tuple[str, bytes]]) -> Iterator[str]:
    for name, data in files:
        if kind_of(data) in ("text", *DOCUMENTS):
            yield f"\n--- attachment {name} ---"
            try:
                for text in text_of(io.BytesIO(data)):
                    yield text.replace(f"{GAP}--- page", f"{GAP}[Not shown:] --- page")
            except Exception as error:  # a bad one must not hide the others
                yield f"{GAP}[It could not be read: {error}]"
