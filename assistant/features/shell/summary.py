"""Wording what a command changed: a line for the receipt, and a diff for a card."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from difflib import unified_diff
from pathlib import Path

from assistant.changes.differences import Difference
from assistant.core.text import valid_unicode

MAX_NAMES = 20
MAX_TEXT_BYTES = 2**20
MAX_COMPARED_LINES = 2000  # lining up more could take minutes
MAX_DIFF_CHARS = 200_000  # after that, files are only named
MAX_LISTED = 2000
_PAST = {
    "add": "made",
    "change": "changed",
    "chmod": "changed",
    "move": "moved",
    "delete": "deleted",
}

Show = Callable[[Path], str]


def text_of(path: str) -> str | None:
    """None unless it is a regular file of text, and not too large."""
    if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) > MAX_TEXT_BYTES:
        return None
    content = Path(path).read_bytes()
    return None if b"\0" in content else content.decode(errors="replace")


def printable(text: str) -> str:
    """A file's name may hold bytes that are not text."""
    return valid_unicode(text)


def names(paths: Iterable[str], show: Show) -> str:
    listed = list(paths)
    more = len(listed) - MAX_NAMES
    text = ", ".join(show(Path(path)) for path in listed[:MAX_NAMES])
    return printable(f"{text} and {more:,} more" if more > 0 else text)


def line(differences: Sequence[Difference], show: Show) -> str:
    """Such as "moved 40 files, made notes.md". A repository's own files count as one thing."""
    own = [found for found in differences if "/.git/" not in found.path]
    files = [found for found in own if not stat.S_ISDIR(found.mode)]
    by_verb: dict[str, list[Difference]] = {}
    for found in files or own:
        by_verb.setdefault(_PAST[found.verb], []).append(found)

    def name(found: Difference) -> str:
        return " to ".join(names([path], show) for path in found.paths)

    noun = "files" if files else "folders"
    parts = [
        f"{verb} {', '.join(map(name, some))}" if len(some) <= 3 else f"{verb} {len(some):,} {noun}"
        for verb, some in by_verb.items()
    ]
    trees = {found.path.partition("/.git/")[0] for found in differences if "/.git/" in found.path}
    if trees:
        parts.append(f"updated git in {names(sorted(trees), show)}")
    return "; ".join(parts)


def diff(differences: Sequence[Difference], show: Show, can_read: Callable[[Path], bool]) -> str:
    lines = []
    size = 0
    for found in differences[:MAX_LISTED]:
        lines.append(_heading(found, show))
        if found.verb in ("add", "change", "move") and stat.S_ISREG(found.mode):
            is_shown = size < MAX_DIFF_CHARS and (not found.old or can_read(Path(found.paths[0])))
            lines.append(_content(found) if is_shown else f"# Not shown. It is {found.source}")
            size += len(lines[-1])
    if (more := len(differences) - MAX_LISTED) > 0:
        lines.append(f"# And {more:,} more.")
    return printable("\n".join(filter(None, lines)))


def _heading(found: Difference, show: Show) -> str:
    def name(path: str) -> str:
        return show(Path(path)).replace("\n", r"\n")

    text = f"# {found.verb} {' to '.join(map(name, found.paths))}"
    if stat.S_ISDIR(found.mode):
        text += "/"
    elif found.new and stat.S_ISLNK(found.mode):
        text += f", a link to {name(os.readlink(found.source))}"
    elif found.verb == "add" and found.mode & stat.S_IXUSR:
        text += ", executable"
    if found.old and found.new and found.old.st_mode != found.mode:
        text += f", from {stat.filemode(found.old.st_mode)} to {stat.filemode(found.mode)}"
    return text


def _content(found: Difference) -> str:
    before = text_of(found.path) if found.verb == "change" else ""
    after = text_of(found.source)
    if before is None or after is None:
        return f"# Not text, or too large to show. It is {found.source}"
    old = before.splitlines()
    new = after.splitlines()
    if min(len(old), len(new)) > MAX_COMPARED_LINES:
        return "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])
    return "\n".join(list(unified_diff(old, new, lineterm=""))[2:])
