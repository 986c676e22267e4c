"""Bytes to text and back, for files in whichever encoding a program saved them."""

import codecs
import re
from contextlib import suppress

_ASCII = bytes(range(128))
# Where the bytes say next to nothing, as in "£20", the commonest encoding wins.
_HEAD_START: dict[str | None, float] = {"Windows-1252": 0.01}
_DECLARATION = re.compile(rb"(?i)<(?:meta\b[^<>]*charset|\?xml[^<>]*encoding)\s*=[\s'\"]*([\w-]+)")


def _is_utf8(data: bytes) -> bool:
    """A stray byte among many sound characters must not garble them all."""
    if b"\0" in data:  # UTF-16 can pass for UTF-8, but for its NULs
        return False
    strays = len(data) - len(data.decode(errors="ignore").encode())
    return not strays or 5 * strays <= len(data.translate(None, _ASCII))


def encoding_of(data: bytes) -> str:
    """A name for `bytes.decode`. What is not text at all counts as UTF-8."""
    if _is_utf8(data):  # nearly always, and chardet would double an idle daemon's memory
        return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet

    # With the encodings of DOS and old Macs among the choices, short files are misread.
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect_all(data, ignore_threshold=True, encoding_era=era, prefer_superset=True)
    best = max(found, key=lambda one: one["confidence"] + _HEAD_START.get(one["encoding"], 0))
    return best["encoding"] or "utf-8"


def to_text(data: bytes, errors: str = "replace", charset: str | None = None) -> str:
    """Without any byte order mark. Line ends stay as they are.

    `charset` is what a server or a message declares. It means what browsers take it to mean, and
    only the bytes say whether it is UTF-8, since that label is often wrong either way.
    """
    if charset and (data.isascii() or not _is_utf8(data)):
        import webencodings  # type: ignore[import-untyped]

        if (declared := webencodings.lookup(charset)) and declared.name != "utf-8":
            return str(webencodings.decode(data, declared, errors)[0])
    return data.decode(encoding_of(data), errors)


def declared_in(markup: bytes) -> str | None:
    """The charset that HTML or XML names for itself."""
    found = _DECLARATION.search(markup[:8192])
    return found[1].decode() if found else None


def to_bytes(text: str, like: bytes) -> bytes:
    """In the encoding of `like`, or in UTF-8 if the text would not be read back from that."""
    with suppress(UnicodeError):
        data = text.encode(encoding_of(like), "surrogateescape")
        if to_text(data, "surrogateescape") == text:
            return data
    return text.encode(errors="surrogateescape")
