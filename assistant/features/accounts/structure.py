"""The names of a message's attachments, from the outline that IMAP gives without its content."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from assistant.context import mime


def attachment_names(outline: Sequence[Any]) -> list[str]:
    """`outline` is a BODYSTRUCTURE (RFC 3501). The names are those that the whole message gives."""
    return [name for head in _heads(outline) for name, _, _ in mime.files(mime.parse(head))]


def _heads(part: Sequence[Any]) -> Iterator[bytes]:
    """The headers of each part that holds no others."""
    if not isinstance(part[0], bytes):
        # The library gathers parts in a list, except within an enclosed message.
        is_list = isinstance(part[0], list)
        for inner in part[0] if is_list else takewhile(lambda one: isinstance(one, tuple), part):
            yield from _heads(inner)
        return
    kind = b"/".join(part[:2]).lower()
    if kind == b"message/rfc822":
        yield from _heads(part[8])
        return
    head = _header(b"Content-Type", kind, part[2])
    position = 9 if kind.startswith(b"text/") else 8  # a text also has its number of lines
    if len(part) > position and part[position]:
        head += _header(b"Content-Disposition", *part[position][:2])
    yield head + b"\r\n"


def _header(name: bytes, value: bytes, parameters: Sequence[bytes] | None) -> bytes:
    line = name + b": " + value
    flat = parameters or ()
    for key, text in zip(flat[::2], flat[1::2], strict=False):
        line += b'; %b="%b"' % (key, text.replace(b"\\", b"\\\\").replace(b'"', b'\\"'))
    return b" ".join(line.splitlines()) + b"\r\n"
