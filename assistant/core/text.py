"""Small text helpers that every surface shares. Standard library only."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from assistant.core.patterns import lazy_pattern

# Control codes, and the marks that reorder or hide text, other than tab and newline.
_UNSEEN = lazy_pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# OpenClaw's way to attach a file. A code block is matched whole, so that its lines are passed over.
_MEDIA_LINE = lazy_pattern(
    r"""
    (?P<code> ^[ ]*``` (?s:.*?) (?: ^[ ]*``` | \Z ) )
    | ^[ ]*MEDIA:[ ]* [`"']? (?!https?:)
      (?P<path> [/~].*? | [^\s`"'@][^@\n]*? \.\w{1,5} )  # not a line of prose or a mail address
      [`"']? [ ]*$\n?
    """,
    re.MULTILINE | re.VERBOSE,
)
_IDS = lazy_pattern(r"(?:[0-9a-f]{10}(?:, )?)+")  # of mail and events: nothing to the owner
_MAIN_FIELDS = (
    "command",
    "file_path",
    "file_paths",
    "pattern",
    "url",
    "query",
    "skill",
    "name",
    "text",
)


def visible(text: str) -> str:
    """Spell out what a terminal would otherwise obey."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def valid_unicode(text: str) -> str:
    """With `?` for what cannot be stored or sent, such as the stray bytes in a file's name."""
    return text.encode(errors="replace").decode()


def as_code(lines: Iterable[str]) -> str:
    """An indented block, so that nothing in a line is taken for Markdown."""
    return "\n".join("    " + visible(line).replace("\n", " ") for line in lines)


def media_paths(text: str) -> list[str]:
    return [found["path"] for found in _MEDIA_LINE.finditer(text) if found["path"]]


def without_media_lines(text: str) -> str:
    return _MEDIA_LINE.sub(r"\g<code>", text)


def shorten(text: str, width: int = 80) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def headline(tool: str, input: Mapping[str, Any]) -> str:
    """A call in one line, such as `Read(notes.md)`."""
    return f"{call_name(tool, input)}({subject_of(tool, input)})"


def headline_for_model(tool: str, input: Mapping[str, Any]) -> str:
    """With the ids and switches that the owner is spared, if the call has nothing else."""
    rest = ", ".join(f"{key}={value!r}" for key, value in input.items())
    return f"{call_name(tool, input)}({subject_of(tool, input) or shorten(rest, 200)})"


def for_owner(text: str, details: Mapping[str, Any]) -> str:
    """A tool result's text, or its own words for the owner if the text instructs the model."""
    return str(details.get("for_owner", text))


def subject_of(tool: str, input: Mapping[str, Any]) -> str:
    return "…" if forgets(tool, input) or tool == "Withdraw" else shorten(main_argument(input))


def forgets(tool: str, input: Mapping[str, Any]) -> bool:
    """Whether a call erases a fact, which must then be repeated in no new place."""
    return tool == "Remember" and bool(input.get("forget"))


def call_name(tool: str, input: Mapping[str, Any]) -> str:
    """What the owner is told that a call is."""
    return "Forget" if forgets(tool, input) else tool


def main_argument(input: Mapping[str, Any]) -> str:
    """What a call is about: its path, address, command or the like."""
    for value in (input[key] for key in (*_MAIN_FIELDS, *input) if key in input):
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        if not isinstance(value, bool | None) and not _IDS.fullmatch(text):
            return text
    return ""


def dollars(amount: float) -> str:
    return f"${amount:.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def counted(number: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def how_to_install(extra: str) -> str:
    """From the clone: a package of Yabby's name on an index would be someone else's."""
    command = f'uv tool install --compile-bytecode ".[{extra}]"'
    return f"run `{command}` in Yabby's clone, with any other extras that you use"
