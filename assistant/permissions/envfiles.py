"""The `.env` files of the owner's projects. The model sees their names, and masks for values."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from assistant.core.patterns import lazy_pattern

MAX_BYTES = 2**20

_NAME = lazy_pattern(
    r"\.env([ ._(-].*|~)?|\.flaskenv|\.dev\.vars(\..*)?"
    r"|(.+\.env|.*\.envrc|env(?=\.))(\.(local|dev|development|staging|prod|production))?"
    r"(~|\.(bak|backup|old|orig|save|txt))?",
    re.IGNORECASE,
)
_EXAMPLE = lazy_pattern(r"\b(example|sample|template|dist)\b(?!\.local)", re.IGNORECASE)
# Not a strict parser: a line that is commented out, or that no loader would take, counts too.
_ASSIGNMENT = lazy_pattern(
    r"""^[\ufeff \t\#]*(?:export[ \t]+)?
    (?P<text>(?P<name>\d*+[A-Za-z_][\w.-]*)[ \t]*(?:=|:[ \t])[ \t]*
        (?: "(?P<double>(?:\\.|[^"\\])*)"(?=\s|\Z)
          | '(?P<single>[^']*)'(?=\s|\Z)
          | (?P<bare>\S+(?:[ \t]+[^\s\#]\S*)*) ))""",
    re.MULTILINE | re.VERBOSE,
)


class Assignment(Struct):
    name: str
    value: str
    text: str  # from the name to the end of the value, as the file spells it


def is_env_file(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not _EXAMPLE.search(name)


def read(path: Path) -> str | None:
    """Its text; None if its values cannot be found, as in a huge file or one in UTF-16."""
    try:
        if not os.path.isfile(path):
            return ""
        if os.path.getsize(path) > MAX_BYTES:
            return None
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
    return None if "\0" in text else text


def assignments(text: str) -> Iterator[Assignment]:
    for found in _ASSIGNMENT.finditer(text):
        if value := found["double"] or found["single"] or found["bare"]:
            yield Assignment(found["name"], value, found["text"])
