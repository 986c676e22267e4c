"""OpenClaw's ways of changing a file in several places, as one call of ours.

So the change is made whole or not at all, and rules, hooks and undo see an ordinary Edit.
"""

import re
from collections.abc import Callable

from assistant.core.errors import ToolError
from assistant.core.messages import Json

Reader = Callable[[str], str]  # a file's text, by the name that the model gave

_FILE = re.compile(r"^\*\*\* (Add|Delete|Update) File: *(.+)\n?", re.MULTILINE)


def edits(path: str, changes: list[tuple[str, str]], read: Reader) -> tuple[str, Json]:
    """Each (old, new) pair is looked for in the file as it was."""
    text = read(path)
    new = ""
    done = 0
    for old, replacement in sorted(changes, key=lambda change: text.find(change[0])):
        start = text.find(old)
        if text.count(old) != 1 or start < done:
            raise ToolError(f"Nothing was changed: {old!r} must occur once, and overlap no other.")
        new += text[done:start] + replacement
        done = start + len(old)
    return _edit(path, text, new + text[done:])


def patch(source: str, read: Reader) -> tuple[str, Json]:
    _, *parts = _FILE.split(source.replace("\r\n", "\n").rpartition("*** End Patch")[0])
    if len(parts) != 3 or re.match(r"\*\*\* Move to:", parts[2]):
        raise ToolError(
            "Nothing was changed. Send one whole patch for each file, and use Move to rename one."
        )
    action = parts[0]
    path = parts[1].strip()
    body = parts[2].split("\n")[:-1]
    if action == "Delete":
        return "Delete", {"file_path": path}
    if action == "Add":
        content = "".join(f"{line.removeprefix('+')}\n" for line in body)
        return "Write", {"file_path": path, "content": content}
    text = read(path)
    lines = text.removesuffix("\n").split("\n")
    at = 0
    for hunk in re.split(r"\n(?=@@)", "\n".join(body)):
        at = _apply(lines, hunk.split("\n"), at)
    return _edit(path, text, "\n".join(lines) + ("\n" if text.endswith("\n") else ""))


def _apply(lines: list[str], hunk: list[str], at: int) -> int:
    """Change the first place from line `at` that fits. Gives the line after it."""
    if hunk[0].startswith("@@") and (heading := hunk.pop(0)[2:].strip()):
        at = _find([line.strip() for line in lines], [heading], at)
    at_end = hunk[-1:] == ["*** End of File"]
    hunk = hunk[:-1] if at_end else hunk
    if stray := [line for line in hunk if line[:1] not in " +-"]:
        raise ToolError(f"Nothing was changed: {stray[0]!r} must start with a space, + or -.")
    old = [line[1:] for line in hunk if line[:1] != "+"]
    new = [line[1:] for line in hunk if line[:1] != "-"]
    if at_end or (new and not old):
        at = max(at, len(lines) - len(old))
    at = _find(lines, old, at)
    lines[at : at + len(old)] = new
    return at + len(new)


def _find(lines: list[str], wanted: list[str], start: int) -> int:
    for at in range(start, len(lines) + 1):
        if not wanted or (
            lines[at : at + 1] == wanted[:1] and lines[at : at + len(wanted)] == wanted
        ):
            return at
    raise ToolError("\n".join(["Nothing was changed. These lines are not in the file:", *wanted]))


def _edit(path: str, old: str, new: str) -> tuple[str, Json]:
    """The lines that differ, with enough around them to occur once.

    Whole lines, since half a secret would not be masked.
    """
    before = old.splitlines(keepends=True)
    after = new.splitlines(keepends=True)
    head = _common_prefix_length(before, after)
    tail = _common_prefix_length(before[head:][::-1], after[head:][::-1])
    for margin in (0, 1, 4, 32, len(before)):
        start = max(head - margin, 0)
        kept = max(tail - margin, 0)
        was = "".join(before[start : len(before) - kept])
        now = "".join(after[start : len(after) - kept])
        if was and old.count(was) == 1 and old.replace(was, now) == new:
            break
    return "Edit", {"file_path": path, "old_string": was, "new_string": now}


def _common_prefix_length(one: list[str], other: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
