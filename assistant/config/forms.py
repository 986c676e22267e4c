"""The kinds of text that a setting can hold. A list is split and checked by its items' form."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

from msgspec import Struct

from assistant.config import rule_syntax
from assistant.core.patterns import lazy_pattern
from assistant.files import with_tilde

_QUOTED = lazy_pattern(r"""[“”„]([^“”„]*)[“”]|[‘’‚]([^‘‚]*)[‘’]|«([^«»]*)»""")
_BULLET = lazy_pattern(r"^\s*(?:[-–—•](?![\d-])|[*+](?=\s+\S)|\d+[.)]\s)\s*")
_PATH_START = r"""["'“‘]?(?:~|\.{0,2}/\S|\$)"""


def without_curly_quotes(text: str) -> str:
    """Word processors and phones type these, and to YAML they are part of the value."""
    found = _QUOTED.fullmatch(text)
    return found[found.lastindex or 0] if found else text


def _unquoted(text: str) -> str:
    found = re.fullmatch(r"""(["'`])(.*)\1""", text.strip())
    return found[2] if found else without_curly_quotes(text.strip())


def _lines(text: str) -> list[str]:
    return [_BULLET.sub("", line).strip() for line in without_curly_quotes(text).split("\n")]


def split_words(text: str) -> list[str]:
    """Ids and names that hold no space."""
    words = re.findall(r"[^\s,;，、]+", " ".join(_lines(text)))
    return [_unquoted(word) for word in words]


def split_titles(text: str) -> list[str]:
    """Names that may hold spaces."""
    titles = (title for line in _lines(text) for title in line.split(","))
    return [_unquoted(title) for title in titles if title.strip()]


def split_folders(text: str) -> list[str]:
    """A comma or a space may be part of a name, so it parts two only where a new path starts."""
    between = rf"\s*[,;]\s*(?={_PATH_START}|$)|(?<!\s)\s+(?={_PATH_START})(?![~$]\w)|:(?=~/)"
    folders = (folder for line in _lines(text) for folder in re.split(between, line))
    return [_unquoted(folder) for folder in folders if folder.strip()]


def split_rules(text: str, *, at_spaces: bool = False) -> list[str]:
    """With `at_spaces`, `Read Grep` is two rules. Without, `Bash git` cannot allow all of Bash."""
    rules = (rule for line in _lines(text) for rule in rule_syntax.split_line(line, at_spaces))
    return [_unquoted(rule) for rule in rules]


def _folder(text: str) -> str:
    folder = with_tilde(text).replace("\\ ", " ")  # as a terminal writes a folder dropped on it
    if os.path.expanduser(folder).startswith("~"):
        raise ValueError(f"{folder!r} is in no user's home; did you mean ~/{folder[1:]}?")
    if re.match(r"[A-Za-z]:\\|file://", folder):
        raise ValueError(f"{folder!r} is no path on this system; write one such as ~/Documents")
    return folder


def _command(text: str) -> str:
    outside_quotes = re.sub(r"""'[^']*'|"[^"]*\"""", "", text)
    if re.search("[“”„‘]", outside_quotes):
        raise ValueError("a shell does not take curly quotes for quotes; type straight ones")
    return text


class Form(Struct, frozen=True):
    """Goes in `Annotated[str, ...]`."""

    name: str
    split: Callable[[str], list[str]] | None = None  # several, typed as one value
    parse: Callable[[str], str] = str  # raises ValueError for what could not take effect
    expands: bool = True  # whether `$NAME` stands for a variable, as `${NAME}` does


WORD = Form("word", split_words)
TITLE = Form("title", split_titles)
FOLDER = Form("folder", split_folders, _folder)
GRANT = Form("grant", split_rules, rule_syntax.grant, expands=False)
GUARD = Form("guard", split_rules, rule_syntax.guard, expands=False)
COMMAND = Form("command", parse=_command, expands=False)
ARGUMENT = Form("argument")  # for a program, which may want its commas and dashes

Word = Annotated[str, WORD]
Title = Annotated[str, TITLE]
Folder = Annotated[str, FOLDER]
Grant = Annotated[str, GRANT]  # a rule that allows
Guard = Annotated[str, GUARD]  # a rule that denies, asks or starts a hook
Command = Annotated[str, COMMAND]
Argument = Annotated[str, ARGUMENT]


def form_of(kind: Any) -> Form | None:
    notes = get_args(kind)[1:] if get_origin(kind) is Annotated else ()
    return next((note for note in notes if isinstance(note, Form)), None)


JOB_NAME = Form("job", parse=lambda name: name.removesuffix(".md"))
