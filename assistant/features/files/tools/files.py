"""Changing files."""

import json
import os
from pathlib import Path
from typing import Any

from assistant.changes import disk, expiry
from assistant.changes.edits import ChangedMeanwhile, Remove, Rename, Rewrite
from assistant.changes.files import Files
from assistant.changes.seen import SeenFiles, version_of
from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.tools import tool
from assistant.features.files import editing
from assistant.features.files.names import existing
from assistant.files import Stamp, stamp
from assistant.permissions.needs import Asks, Need, Reads, Writes, entry
from assistant.permissions.places import Places
from assistant.runtime.toolbox import Context

MAX_ENTRIES = 5000  # in a folder that is moved or deleted: the gate judges each one


def _writes(ctx: Context, input: Json) -> list[Need]:
    need = Writes(ctx.path(input["file_path"]))
    needs: list[Need] = [need]
    if Places(ctx.runtime).is_memory(need.real):
        needs += _vet_memory_edit(ctx, need, input)
    if need.real.is_file():
        needs += _room_for(ctx, need.real)
    return needs


def _room_for(ctx: Context, kept: Path) -> list[Need]:
    """A question, if undo would have to keep more than it has room for."""
    size = disk.size(kept)
    if ctx.runtime.service(expiry.Expiry).has_room(ctx.session, size):
        return []
    reason = (
        f"{ctx.workspace.show(kept)} holds {size >> 20:,} MB, and undo keeps "
        f"{expiry.MAX_TURN_BYTES >> 20:,} MB of a turn. It may not be undoable for long."
    )
    return [Asks(reason, always=False)]


def _vet_memory_edit(ctx: Context, need: Writes, input: Json) -> list[Need]:
    """The owner's own words may go into memory unasked, and words from a paste may not."""
    old = editing.current(need.real).decode("utf-8-sig", "replace")
    new = _outcome(ctx, **input).decode("utf-8-sig", "replace")
    sources = {plugin.memory_edit_source(ctx.session, old, new) for plugin in ctx.runtime.plugins}
    if "pasted" in sources:
        name = ctx.workspace.show(need.real)
        return [Asks(f"It adds words to {name} that may come from a paste.", always=False)]
    need.vetted = "typed" in sources
    return []


def _tree(root: Path) -> list[Path]:
    """It and all that is in it, links not followed."""
    found = [root]
    for folder, folders, files in [] if root.is_symlink() else os.walk(root):
        found += (Path(folder, name) for name in (*folders, *files))
        if len(found) > MAX_ENTRIES:
            raise ToolError(f"{root} holds more than {MAX_ENTRIES:,} files. Use Bash.")
    return found


def _deletes(ctx: Context, input: Json) -> list[Need]:
    root = entry(ctx.path(input["file_path"]))
    return [*(Writes(path, itself=True) for path in _tree(root)), *_room_for(ctx, root)]


def _ends(ctx: Context, file_path: str, to: str) -> tuple[Path, Path]:
    source = entry(ctx.path(file_path))
    target = ctx.path(to)
    into = to.endswith("/") or (target.is_dir() and entry(target) != source)
    return source, entry(target / source.name if into else target)


def _moves(ctx: Context, input: Json) -> list[Need]:
    source, target = _ends(ctx, input["file_path"], input["to"])
    paths = _tree(source)
    needs: list[Need] = [Writes(path, itself=True) for path in paths]
    needs += (Writes(target / path.relative_to(source), itself=True) for path in paths)
    if any(map(os.path.islink, paths)):  # in its new place, it could be read as a note
        needs.append(Asks("It moves a link, which may lead anywhere.", always=False))
    if ctx.runtime.service(Files).enters_scratch(Rename(source, target)):
        needs += _room_for(ctx, source)
    # The spelt paths too, so that the call fails if a link in them is swapped meanwhile.
    to = ctx.path(input["to"])
    spelt = ctx.path(input["file_path"]), to if entry(to) == target else to / source.name
    return [*(Writes(path, itself=True) for path in spelt), *needs]


def _outcome(ctx: Context, file_path: str, content: str | None = None, **edit: Any) -> bytes:
    """What a Write or an Edit would leave in the file."""
    path = ctx.path(file_path)
    if file_path.endswith("/"):
        raise ToolError("That names a folder. Write a file in it, which makes the folder too.")
    if content is None:
        return editing.edited(existing(path), **edit)
    return editing.rewritten(path, content)


async def _save(ctx: Context, path: Path, content: bytes, read: Stamp, verb: str) -> ToolResult:
    """`read` is the file's stamp from before `content` was worked out."""
    name = ctx.workspace.show(path)
    if path.exists() and not path.stat().st_mode & 0o222:  # replacing it would not be refused
        raise ToolError(f"{name} is marked read-only. Ask the owner.")
    details = {"diff": editing.diff(path, content, name)[:50_000]}
    files = ctx.runtime.service(Files)
    seen = ctx.runtime.service(SeenFiles)
    real = Path(os.path.realpath(path))
    outdated = not files.is_scratch(real) and seen.is_outdated(ctx.session, real)
    if outdated and verb == "wrote":  # an edit keeps what it does not name
        raise ChangedMeanwhile(name)
    await files.change([Rewrite(real, content, read)], f"{verb} {name}", ctx.session)
    if not outdated:
        seen.note(ctx.session, real, version_of(real, content))
    return ToolResult(f"{verb.title()} {name}.", details=details, change=f"{verb} {name}")


def _preview_change(ctx: Context, input: Json) -> tuple[str, str]:
    path = ctx.path(input["file_path"])
    try:
        content = _outcome(ctx, **input)
        text = editing.diff(path, content, ctx.workspace.show(path))
        if editing.is_too_large_to_compare(path, content):
            text = "\n".join([text, *_as_asked(input)])
        return text, "diff"
    except ToolError as error:
        if Places(ctx.runtime).is_readable(Reads(path).real):
            raise
        # The fault would tell the model what is in a file that it may not read.
        return f"{error}\n{json.dumps(input, indent=2, ensure_ascii=False)}", "text"


def _as_asked(input: Json) -> list[str]:
    """All that a Write or an Edit says, as the lines of a diff."""
    if "content" in input:
        heading = "All of it is replaced with:"
        removed = []
        added = input["content"].split("\n")
    else:
        heading = "Wherever it occurs:" if input["replace_all"] else "In one place:"
        removed = input["old_string"].split("\n")
        added = input["new_string"].split("\n")
    return [heading, *(f"-{line}" for line in removed), *(f"+{line}" for line in added)]


def _preview_delete(ctx: Context, input: Json) -> tuple[str, str]:
    paths = _tree(entry(ctx.path(input["file_path"])))
    return "\n".join(f"delete {path}" for path in paths), "text"


def _preview_move(ctx: Context, input: Json) -> tuple[str, str]:
    return "move {}\nto   {}".format(*_ends(ctx, input["file_path"], input["to"])), "text"


@tool("Write", effect="local", undo="recorded", needs=_writes, preview=_preview_change)
async def write(ctx: Context, file_path: str, content: str) -> ToolResult:
    """Create a file, or replace one whole.

    Args:
        file_path: the name as given, such as notes.txt
    """
    path = ctx.path(file_path)
    read = stamp(path)
    return await _save(ctx, path, _outcome(ctx, file_path, content), read, "wrote")


@tool("Edit", effect="local", undo="recorded", needs=_writes, preview=_preview_change)
async def edit(
    ctx: Context, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> ToolResult:
    """Replace exact text in a file. It must occur once, unless replace_all."""
    path = existing(ctx.path(file_path))
    read = stamp(path)
    content = editing.edited(path, old_string, new_string, replace_all)
    return await _save(ctx, path, content, read, "edited")


@tool("Move", effect="local", undo="recorded", needs=_moves, preview=_preview_move)
async def move(ctx: Context, file_path: str, to: str) -> ToolResult:
    """Move or rename a file or folder."""
    source, target = _ends(ctx, file_path, to)
    old, new = map(ctx.workspace.show, (existing(source), target))
    if os.path.lexists(target):
        raise ToolError(f"{new} already exists. Choose another name, or delete it first.")
    if target.is_relative_to(source):
        raise ToolError("A folder cannot be moved into itself.")
    change = f"moved {old} to {new}"
    await ctx.runtime.service(Files).change_many([Rename(source, target)], change, ctx.session)
    ctx.runtime.service(SeenFiles).note_move(ctx.session, source, target)
    return ToolResult(f"Moved {old} to {new}.", change=change)


@tool("Delete", effect="local", undo="recorded", needs=_deletes, preview=_preview_delete)
async def delete(ctx: Context, file_path: str) -> ToolResult:
    """Delete a file or folder."""
    path = existing(entry(ctx.path(file_path)))
    name = ctx.workspace.show(path)
    await ctx.runtime.service(Files).change_many([Remove(path)], f"deleted {name}", ctx.session)
    return ToolResult(f"Deleted {name}.", change=f"deleted {name}")
