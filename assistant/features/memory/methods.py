"""The workspace's files, the search over them, and the notes that wait for review.

Views should refresh on the topic "memory".
"""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from assistant.changes.files import Files
from assistant.changes.undo import Undo
from assistant.context.workspace import PROMPT_FILES
from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json
from assistant.features.memory import review
from assistant.features.memory.recall import Recall
from assistant.files import read_owner_file
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


def files(runtime: Runtime) -> list[Json]:
    """The prompt's files, other Markdown beside them, then the notes, newest first.

    Each has `path`, `size`, `time`, `in_prompt` and `oversized`.
    """
    workspace = runtime.workspace
    root = workspace.root
    workspace.prompt_parts()  # which finds what is oversized
    paths = [
        *(root / name for name in PROMPT_FILES),
        *sorted(root.glob("*.md")),
        *sorted(root.glob("memory/**/*.md"), reverse=True),
    ]
    return [
        {
            "path": (name := workspace.show(path)),
            "size": (status := path.stat()).st_size,
            "time": status.st_mtime,
            "in_prompt": name in PROMPT_FILES,
            "oversized": name in workspace.oversized,
        }
        for path in dict.fromkeys(paths)
        if path.is_file()
    ]


def read(runtime: Runtime, path: str) -> Json:
    """A file's `text`, and the `version` that `save` wants back. A missing file reads as empty."""
    file = _inside(runtime, path)
    text = read_owner_file(file) if file.exists() else ""
    return {"path": path, "text": text, "version": _version(file)}


async def save(runtime: Runtime, path: str, text: str, version: str = "") -> Json:
    """Write a file, undoably, unless it has changed since it was read. Gives the new `version`."""
    file = _inside(runtime, path)
    if _version(file) != version:
        raise YabbyError(f"{path} has changed since it was opened, so it was not saved.")
    old = file.read_bytes() if file.exists() else b""
    if b"\r\n" in old:
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    content = text.encode("utf-8-sig" if old.startswith(b"\xef\xbb\xbf") else "utf-8")
    await runtime.service(Files).write(file, content, f"edited {path}")
    runtime.changed("memory")
    return {"path": path, "version": _version(file)}


async def search(runtime: Runtime, query: str) -> Json:
    """`text` is what Recall gives the model; `passages` has its `source`, `date` and `lines`."""
    owner = Session(runtime, 0, "", Profile())  # never stored: searching starts no conversation
    found = await runtime.service(Recall).search(owner, query)
    return {"text": runtime.secrets.mask(str(found)), **msgspec.structs.asdict(found)}


async def unreviewed(runtime: Runtime) -> list[Json]:
    """Oldest first: `id`, `time`, `session`, `text` and `replaces`."""
    await review.write_accepted(runtime)
    return review.waiting(runtime)


async def accept(runtime: Runtime, ids: Sequence[int]) -> None:
    """Move unreviewed notes into MEMORY.md."""
    await review.decide(runtime, ids, accept=True)


async def reject(runtime: Runtime, ids: Sequence[int]) -> None:
    await review.decide(runtime, ids, accept=False)


def changes(runtime: Runtime, limit: int = 50) -> list[Json]:
    """Recent changes to memory, newest first: `id`, `time`, `label`, `paths`, `undone`, `diff`."""
    from assistant.features.memory.changes import recent

    return recent(runtime, limit)


async def undo(runtime: Runtime, id: int | None = None) -> str:
    """Take back one of `changes`, by default the last tidy. Gives words for the owner."""
    from assistant.features.memory import tidy

    said = str(await runtime.service(Undo).revert([id])) if id else await tidy.undo(runtime)
    runtime.changed("memory")
    return said


async def tidy(runtime: Runtime) -> Json:
    """Tidy now. Gives the lines `added` and `retired`."""
    from assistant.features.memory.tidy import tidy

    return await tidy(runtime)


async def forget(runtime: Runtime, text: str, dry_run: bool = False, values: bool = True) -> str:
    """Erase every sentence that holds `text`, for good. Gives words for the owner.

    With `values`, the numbers and codes of those sentences go from history too.
    """
    from assistant.features.memory import forget

    if dry_run:
        return forget.preview(runtime, text, values)
    return str(await forget.forget(runtime, text, values))


def _inside(runtime: Runtime, path: str) -> Path:
    file = Path(os.path.normpath(runtime.workspace.root / path))
    if "\0" in path or not file.is_relative_to(runtime.workspace.root) or file.is_dir():
        raise UsageError(f"{path!r} is not a file of the workspace.")
    return file


def _version(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else ""
