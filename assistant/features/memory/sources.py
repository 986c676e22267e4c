"""What is searched: notes and documents on disk, and what was said in chats, as single lines."""

import os
import re
import textwrap
import time
from collections.abc import Callable, Iterator
from datetime import date, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from assistant.core import events as e
from assistant.core.errors import ToolError
from assistant.files import read_note
from assistant.store.journal_reader import ChatEvent, Speech

if TYPE_CHECKING:
    from assistant.documents.reader import Reader

MAX_LINE = 700  # characters; a longer line is indexed in pieces
MAX_FILE_BYTES = 5 * 2**20
MAX_MESSAGE_CHARS = 50_000
SUFFIXES = (".md", ".markdown", ".txt", ".org", ".rst")
# Opening every file to see what it is would slow each search, so documents are found by name.
DOCUMENTS = (
    *(".pdf", ".docx", ".doc", ".odt", ".rtf", ".epub", ".eml", ".msg"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".pptx", ".ppt", ".odp"),
)
SKIPPED = ("scratch", "skills", "agents")  # of the workspace: working files and instructions


class Sources(msgspec.Struct):
    workspace: Path
    folders: list[Path]
    home: Path  # left out, even where a folder holds it
    zone: tzinfo
    mask: Callable[[str], str]
    reader: "Reader"


def is_document(path: str) -> bool:
    return path.lower().endswith(DOCUMENTS)


def text_of(path: str, sources: Sources, deadline: float) -> str:
    """Empty if it cannot be read. Raises TimeoutError if a document is not parsed by `deadline`."""
    if is_document(path) and time.monotonic() > deadline:
        raise TimeoutError
    try:
        if not is_document(path):
            return read_note(path, MAX_FILE_BYTES)
        with sources.reader.open(path, deadline) as (_, file):
            text = file.read(MAX_FILE_BYTES)
    except TimeoutError:
        raise
    except (OSError, ToolError):
        return ""
    return re.sub(r"(?m)^\f?--- (page|slide) \d.*| {2,}", " ", text)  # no words of its own


def spoken_lines(said: ChatEvent) -> list[str]:
    """Every line gets its speaker's name, so that no one can write another's."""
    event = said.event
    text = event.reply.text if isinstance(event, e.ModelReplied) else event.text
    who = _speaker(event, said.with_guests)
    return [f"{who}: {line}" for line in searchable_lines(text[:MAX_MESSAGE_CHARS])]


def _speaker(event: Speech, guest: bool) -> str:
    if isinstance(event, e.ModelReplied):
        return "assistant to others" if guest else "assistant"
    if isinstance(event, e.Delivered):
        return "background message"
    if event.source == "openclaw":  # most likely the owner, but its history does not say
        return "user (in OpenClaw)"
    name = re.sub(r"[^\w@. -]", "", event.author)[:40]
    return "owner" if event.author == "owner" else f"someone else ({name})"


def searchable_lines(text: str) -> list[str]:
    pieces = []
    for line in text.replace("\0", "").splitlines():
        line = re.sub(r"^[-*+] ", "", line.strip())
        if len(line) > MAX_LINE:
            for at in range(0, len(line), 50_000):  # wrapping is slow on one endless word
                pieces += textwrap.wrap(line[at : at + 50_000], MAX_LINE, break_on_hyphens=False)
        elif line.strip("-=*_`#|: "):
            pieces.append(line)
    return pieces


def day_in_name(path: str) -> date | None:
    found = re.search(r"(\d{4})[-_.]?(\d\d)[-_.]?(\d\d)", os.path.basename(path))
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def walk(sources: Sources) -> Iterator[tuple[str, str]]:
    """Each file's path, and a stamp that changes with it. Links are followed only within reach."""
    roots = [sources.workspace, *sources.folders]
    skipped = {str(sources.workspace / name) for name in SKIPPED} | {str(sources.home)}
    folders = list(map(str, roots))
    if (daily := sources.workspace / "memory").is_symlink():  # as to a folder in a vault
        target = Path(os.path.realpath(daily))
        if not any(map(target.is_relative_to, roots)):
            roots.append(target)
            folders.append(str(daily))
    while folders:
        try:
            entries = list(os.scandir(folders.pop()))
        except OSError:
            continue
        for entry in entries:
            name = entry.name
            if name[0] == "." or not name.isprintable():
                continue
            try:
                if entry.is_dir(follow_symlinks=False):
                    if entry.path not in skipped and name != "node_modules":
                        folders.append(entry.path)
                elif name.lower().endswith(SUFFIXES + DOCUMENTS) and entry.is_file():
                    real = entry.is_symlink() and Path(entry.path).resolve()
                    if not real or any(map(real.is_relative_to, roots)):
                        status = entry.stat()
                        yield entry.path, f"{status.st_size} {status.st_ctime_ns}"
            except OSError:  # gone meanwhile, or a loop of links
                continue
