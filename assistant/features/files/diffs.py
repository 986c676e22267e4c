"""Showing the owner what a change does to a text file."""

from difflib import unified_diff
from itertools import pairwise
from pathlib import Path

from assistant.decoding import to_text
from assistant.features.files.editing import current

MAX_DIFF_BYTES = 1_000_000
MAX_DIFF_WORK = 8_000_000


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
    return to_text(data).split("\n") if data else []
