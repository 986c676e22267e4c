"""What a file's bytes become. Read hides the encoding and the line ends, so a change keeps them."""

import codecs
import io
import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from msgspec import Struct

from assistant.core.errors import ToolError
from assistant.decoding import to_bytes
from assistant.documents.kinds import kind_of
from assistant.documents.reader import encoding_of_file

MAX_EDIT_BYTES = 128 * 2**20  # the old and the new content are both in memory
SAMPLE_BYTES = 2**20

_LINE_END = re.compile(rb"(?>\r\n|\r|\n)")
# Codecs that keep the mark as a character, so that the byte order stays. UTF-32's begins as 16's.
_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_NEVER_TEXT = {
    *(".doc", ".docx", ".xls", ".xlsx", ".xlsm", ".ppt", ".pptx", ".odt", ".ods", ".odp"),
    *(".pdf", ".epub", ".zip", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic"),
}
_USE_A_LIBRARY = "Use a library for its format in Bash, or write the text under another name."


class Replacement(Struct, forbid_unknown_fields=True):
    old_string: str
    new_string: str
    replace_all: bool = False


def current(path: Path, most: int = -1) -> bytes:
    """Empty for a file that is yet to be made."""
    if not path.exists():
        return b""
    if not path.is_file():
        raise ToolError(f"{path} is not a regular file.")
    if most < 0 and path.stat().st_size > MAX_EDIT_BYTES:
        raise ToolError(f"Edit takes files of up to {MAX_EDIT_BYTES >> 20} MB. Use Bash.")
    with path.open("rb") as file:
        return file.read(most)


def rewritten(path: Path, content: str) -> bytes:
    """In the file's encoding or, since nothing of the old text stays, in UTF-8 if that fails."""
    old = _sample(path)
    codec = _codec(path, old)
    before = old.decode(codec, "replace")
    if "\ufffd" in content and before != old.decode(codec, "ignore"):
        raise ToolError(f"Each \ufffd would replace a byte of {path} that is no text. Use Edit.")
    text = _with_line_ends(content, before)
    if text and before.startswith("\ufeff"):
        return ("\ufeff" + text.removeprefix("\ufeff")).encode(codec)
    return text.encode() if codec == "utf-8" else to_bytes(text, like=old)


def addition(path: Path, content: str) -> bytes:
    """What to append, so that it starts on a line of its own."""
    old = _sample(path)
    codec = _codec(path, old)
    before = old.decode(codec, "replace")
    if before.removeprefix("\ufeff") and not content.startswith(("\n", "\r")):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 4, 0))
            if not file.read().endswith(("\n".encode(codec), "\r".encode(codec))):
                content = f"\n{content}"
    return _encode(path, _with_line_ends(content, before), codec)


def edited(path: Path, replacements: Sequence[Replacement]) -> tuple[bytes, int]:
    """The new content, and in how many places it changed. No byte changes outside them."""
    content = current(path)
    codec = _codec(path, content)
    if codec != "utf-8":
        text = content.decode(codec, "replace")
        if text.encode(codec, "replace") != content:
            raise ToolError(f"Not all of {path} is text, so Edit would damage it. Use Bash.")
        content = text.encode()
    places = 0
    for number, replacement in enumerate(replacements, 1):
        try:
            content, count = _replace(content, replacement)
        except ToolError as error:
            which = f"Nothing was changed. In edit {number}, " if len(replacements) > 1 else ""
            raise ToolError(f"{which}{error}") from None
        places += count
    return content if codec == "utf-8" else _encode(path, content.decode(), codec), places


def _replace(content: bytes, replacement: Replacement) -> tuple[bytes, int]:
    old_string = replacement.old_string
    if not old_string:
        raise ToolError("old_string is empty. To make, replace or append to a file, use Write.")
    if old_string == replacement.new_string:
        raise ToolError("old_string and new_string are the same.")
    spelt_out = "\r" in old_string  # then the line ends are meant as given
    for old in (old_string, normalize("NFD", old_string)):  # an accent may be stored apart
        lines = [old.encode()] if spelt_out else old.encode().split(b"\n")
        wanted = re.compile(_LINE_END.pattern.join(map(re.escape, lines)))
        if first := wanted.search(content):
            break
    else:
        raise ToolError("old_string is not in the file. Read it and copy the text exactly.")
    new = replacement.new_string.encode()
    if b"\n" in new and b"\r" not in new and not spelt_out:
        nearest = _LINE_END.search(content, first.start()) or _LINE_END.search(content)
        new = new.replace(b"\n", nearest[0] if nearest else b"\n")
    if not replacement.replace_all and wanted.search(content, first.end()):
        count = sum(1 for _ in wanted.finditer(content))
        raise ToolError(f"old_string is there {count} times. Give more of it, or set replace_all.")
    result = io.BytesIO()  # piece by piece, since `sub` would hold a third copy
    source = memoryview(content)
    done = count = 0
    for found in wanted.finditer(content, first.start()) if replacement.replace_all else [first]:
        result.write(source[done : found.start()])
        result.write(new)
        done = found.end()
        count += 1
    result.write(source[done:])
    return result.getvalue(), count


def _sample(path: Path) -> bytes:
    """Enough of a file to tell its encoding: all of it, unless it is huge."""
    is_huge = path.is_file() and path.stat().st_size > MAX_EDIT_BYTES
    return current(path, SAMPLE_BYTES if is_huge else -1)


def _codec(path: Path, content: bytes) -> str:
    """The one that gives these bytes back. Raises if they are no text, or never could be."""
    if not content and path.suffix.lower() in _NEVER_TEXT:
        raise ToolError(f"Plain text is no valid {path.suffix} file. {_USE_A_LIBRARY}")
    if kind_of(content) != "text":
        raise ToolError(f"{path} is not a text file, so it was left as it is. {_USE_A_LIBRARY}")
    marked = (codec for mark, codec in _MARKED.items() if content.startswith(mark))
    return next(marked, None) or codecs.lookup(encoding_of_file(io.BytesIO(content))).name


def _encode(path: Path, text: str, codec: str) -> bytes:
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:
        lacks = f"{path} is in {codec}, which has no {text[error.start]!r}, so it is unchanged."
        raise ToolError(f"{lacks} Use another character, or Write it whole.") from None


def _with_line_ends(text: str, like: str) -> str:
    has_crlf = "\r\n" in like and like.count("\r\n") == like.count("\n")
    return text.replace("\n", "\r\n") if has_crlf and "\r" not in text else text
