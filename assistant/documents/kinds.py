"""What a file is, as far as its first bytes tell. Nothing is parsed here."""

import re
from typing import Literal

from assistant.decoding import encoding_of

HEAD = 8192  # bytes that are looked at

Kind = Literal["text", "pdf", "zip", "ole", "rtf", "mail", "picture", "audio", "binary"]
DOCUMENTS: tuple[Kind, ...] = ("pdf", "zip", "ole", "rtf", "mail")  # their text needs parsing

# Each has a byte that no text has, or is too long to start a text by chance.
_SIGNATURES: dict[Kind, bytes] = {
    "zip": rb"PK(\x03\x04|\x05\x06)",  # also today's Office files, OpenDocument and EPUB
    "ole": rb"\xd0\xcf\x11\xe0",  # older Office files, and Outlook's messages
    "pdf": rb"[\s\0\xef\xbb\xbf]*%PDF-\d",
    "rtf": rb"\s*\{\\rtf",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II[*+]\0|MM\0[*+]"
    rb"|\0...ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])|\0\0\0\x0cjP  |\0\0\x01\0[^\0]\0|8BPS\0",
    "audio": rb"OggS\0|ID3[\x02-\x04]|fLaC[\0\x80]|RIFF....WAVE|FORM....AIF[FC]|#!AMR|caff\0"
    rb"|\0...ftypM4[AB]|\xff[\xe3\xf1\xf2\xf3\xf9\xfa\xfb]",
}
_HEADER_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:From .*\n)?((?:[\w-]+:.*\n(?:[ \t].*\n)*)+)")
# A draft that someone typed, or YAML, has none of these, and stays text that can be edited.
_SENT = re.compile(rb"(?m)^(Received|Return-Path|Delivered-To|Message-I[Dd]|M(IME|ime)-Version):")


def kind_of(data: bytes) -> Kind:
    head = data[:HEAD]
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    if re.search(rb"%PDF-\d\.\d\s+%[\x80-\xff]{4}", head[:1024]):  # after a server's stray output
        return "pdf"
    headers = _HEADER_LINES.match(re.sub(rb"\r{0,2}\n|\r", b"\n", head))
    if headers and _SENT.search(headers[1]):
        return "mail"
    if b"\0" in head and not encoding_of(head).lower().startswith(("utf-16", "utf-32")):
        return "text" if _is_padded_text(head) else "binary"
    return "text"


def _is_padded_text(head: bytes) -> bool:
    """Exports from fixed-width fields leave a few NULs among their lines."""
    has_controls = re.search(rb"[\x01-\x08\x0e-\x1f]", head)
    return not has_controls and b"\n" in head and head.count(0) < len(head) / 10
