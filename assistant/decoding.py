"""Bytes to text and back, for files in whichever encoding a program saved them."""

import codecs
from contextlib import suppress


def _is_utf8(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()  # UTF-16 can pass for UTF-8, but for its NULs
    except UnicodeDecodeError:
        return False


def encoding_of(data: bytes) -> str:
    """A name for `bytes.decode`. What is not text at all counts as UTF-8."""
    if _is_utf8(data):  # nearly always, and loading chardet would slow every start
        return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet

    # With the encodings of DOS and old Macs among the choices, short files are misread.
    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return found["encoding"] or "utf-8"


def to_text(data: bytes, errors: str = "replace", charset: str | None = None) -> str:
    """Without any byte order mark. Line ends stay as they are.

    `charset` is what a server or a message declares. It means what browsers take it to mean, and
    gives way to text that is plainly UTF-8, which is often sent under an older label.
    """
    if charset and (data.isascii() or not _is_utf8(data)):
        import webencodings  # type: ignore[import-untyped]

        if declared := webencodings.lookup(charset):
            return str(webencodings.decode(data, declared, errors)[0])
    return data.decode(encoding_of(data), errors)


def to_bytes(text: str, like: bytes) -> bytes:
    """In the encoding of `like`, or in UTF-8 if the text would not be read back from that."""
    with suppress(UnicodeError):
        data = text.encode(encoding_of(like), "surrogateescape")
        if to_text(data, "surrogateescape") == text:
            return data
    return text.encode(errors="surrogateescape")
