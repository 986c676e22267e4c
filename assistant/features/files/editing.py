"""What a file's bytes become. Read hides a BOM and the kind of line end, so a change keeps them."""

import codecs
import io
import re
from difflib import unified_diff
from functools import partial
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

from assistant.context.media import NOT_UTF8, UNREADABLE
from assistant.core.errors import ToolError

MAX_EDIT_BYTES = 128 * 2**20  # the old and the new content are both in memory
MAX_DIFF_BYTES = 1_000_000
MAX_DIFF_WORK = 8_000_000
BLOCK = 2**16

_LINE_END = re.compile(rb"(?>\r\n|\r|\n)")


def current(path: Path, most: int = -1) -> bytes:
    """Empty for a file that is yet to be made."""
    if not path.exists():
        return b""
    if not path.is_file():
        raise ToolError(f"{path} is not a regular file.")
    with path.open("rb") as file:
        return file.read(most)


def rewritten(path: Path, content: str) -> bytes:
    head = current(path, BLOCK)
    new = content.encode()
    if head and UNREADABLE in content and not _is_utf8(path):
        raise ToolError(f"Each {UNREADABLE} would replace a character of {path}. {NOT_UTF8}")
    if b"\r\n" in head and head.count(b"\r\n") == head.count(b"\n") and b"\r" not in new:
        new = new.replace(b"\n", b"\r\n")
    if new and head.startswith(codecs.BOM_UTF8):
        new = codecs.BOM_UTF8 + new.removeprefix(codecs.BOM_UTF8)
    return new


def edited(path: Path, old_string: str, new_string: str, replace_all: bool) -> bytes:
    """No byte changes outside the places where `old_string` is."""
    if not old_string:
        raise ToolError("old_string is empty. To make or replace a whole file, use Write.")
    if old_string == new_string:
        raise ToolError("old_string and new_string are the same.")
    if path.stat().st_size > MAX_EDIT_BYTES:
        raise ToolError(f"Edit takes files of up to {MAX_EDIT_BYTES >> 20} MB. Use Bash.")
    content = current(path)
    new = new_string.encode()
    spelt_out = "\r" in old_string  # then the line ends are meant as given
    for old in (old_string, normalize("NFD", old_string)):  # an accent may be stored apart
        lines = [old.encode()] if spelt_out else old.encode().split(b"\n")
        wanted = re.compile(_LINE_END.pattern.join(map(re.escape, lines)))
        if first := wanted.search(content):
            break
    if not (first and new.isascii()) and not _is_utf8(path):
        raise ToolError(f"{path} is unchanged. {NOT_UTF8}")
    if not first:
        raise ToolError("old_string is not in the file. Read it and copy the text exactly.")
    if not replace_all and (count := sum(1 for _ in wanted.finditer(content))) > 1:
        raise ToolError(f"old_string is there {count} times. Give more of it, or set replace_all.")
    nearest = _LINE_END.search(content, first.start()) or _LINE_END.search(content)
    if nearest and not spelt_out and b"\r" not in new:
        new = new.replace(b"\n", nearest[0])
    # Piece by piece, since `sub` would hold a third copy.
    result = io.BytesIO()
    source = memoryview(content)
    done = 0
    for found in wanted.finditer(content, first.start()):
        result.write(source[done : found.start()])
        result.write(new)
        done = found.end()
    result.write(source[done:])
    return result.getvalue()


def _is_utf8(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            for _ in codecs.iterdecode(iter(partial(file.read, BLOCK), b""), "utf-8"):
                pass
        except UnicodeDecodeError:
            return False
    return True


def is_too_large_to_compare(path: Path, new: bytes) -> bool:
    size = path.stat().st_size if path.is_file() else 0
    return size > 0 and max(size, len(new)) > MAX_DIFF_BYTES


def diff(path: Path, new: bytes, name: str) -> str:
    if is_too_large_to_compare(path, new):
        return f"{name}: {path.stat().st_size:,} bytes become {len(new):,}; too large to compare."
    before, after = map(_lines, (current(path), new))
    if not any(lines and lines[-1] for lines in (before, after)):  # both end with a line end
        before = before[:-1]
        after = after[:-1]
    # Lining up takes time for each break times each line, and the whole runtime would wait.
    breaks = len(set(pairwise(before)) ^ set(pairwise(after)))
    if breaks * min(len(before), len(after)) > MAX_DIFF_WORK:
        head = [f"--- {name}", f"+++ {name}", f"@@ -1,{len(before)} +1,{len(after)} @@"]
        return "\n".join([*head, *(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join(unified_diff(before, after, name, name, lineterm=""))


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="replace").split("\n") if data else []
