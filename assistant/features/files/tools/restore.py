"""Putting one file back, as a change like any other: the gate judges it and undo reverses it."""

import os
from itertools import islice
from pathlib import Path

from assistant.changes import databases, disk
from assistant.changes.edits import Adopt, Rewrite
from assistant.changes.files import Files
from assistant.changes.versions import NoSuchFile, Version, earlier_version, moved_to, replaced_in
from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import valid_unicode
from assistant.core.tools import tool
from assistant.features.files import diffs
from assistant.features.files.room import room_for
from assistant.files import stamp
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Need, Writes
from assistant.runtime.toolbox import Context

MAX_LISTED = 20
MAX_TRIED = 200  # each costs a search of the record


def _restores(ctx: Context, input: Json) -> list[Need]:
    need = Writes(ctx.path(input["file_path"]))
    return [need, *room_for(ctx, [need.real] if need.real.is_file() else [])]


def _find(ctx: Context, file_path: str) -> tuple[Path, Version]:
    path = Path(os.path.realpath(ctx.path(file_path)))
    version = earlier_version(ctx.runtime.service(Files), path)
    if any(map(databases.is_database, (str(version.copy), databases.main_file(str(path))))):
        raise ToolError("A database goes back only together with its side files, by /undo.")
    return path, version


def _can_go_back(ctx: Context, path: Path) -> bool:
    try:
        _find(ctx, str(path))
    except ToolError:
        return False
    return True


def _with_choices(ctx: Context, file_path: str, error: NoSuchFile) -> ToolResult:
    """Say where it went, or what can go back in or beside it, if the caller may read that."""
    files = ctx.runtime.service(Files)
    gate = Gate(ctx.session)
    named = Path(os.path.realpath(ctx.path(file_path)))
    if (place := moved_to(files, named)) and gate.is_open(place):
        text = f"It was moved to {ctx.workspace.show(place)}, so move it back."
        return ToolResult(valid_unicode(text), is_error=True, outside=True)
    for folder in [named] if named.is_dir() else [named, named.parent]:
        tried = dict.fromkeys(islice(replaced_in(files, folder), MAX_TRIED))
        if found := [path for path in tried if gate.is_open(path) and _can_go_back(ctx, path)]:
            lines = [f"{error} These can be put back, newest first:"]
            for path in found[:MAX_LISTED]:
                state = "changed" if path.exists() else "deleted"
                lines.append(f"{ctx.workspace.show(path)} ({state})")
            lines += ["And more."] if found[MAX_LISTED:] else []
            text = valid_unicode("\n".join(lines))
            return ToolResult(text, is_error=True, outside=True, details={"for_owner": str(error)})
    raise error


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    path, version = _find(ctx, input["file_path"])
    name = ctx.workspace.show(path)
    if version.copy.stat().st_size > diffs.MAX_DIFF_BYTES:
        return f"{name}, as it was before: {version.label}", "text"
    return diffs.diff(path, version.copy.read_bytes(), name), "diff"


@tool(
    "Restore",
    question="Put this file back?",
    effect="local",
    undo="recorded",
    needs=_restores,
    preview=_preview,
    listed=False,
)
async def restore(ctx: Context, file_path: str) -> ToolResult:
    """Undo for one file: put it back as it was before the last turn that changed or deleted it.
    That turn may be of any conversation. For a changed file, calling it again reverses that.
    Given a folder, it lists the files there that it can put back."""
    files = ctx.runtime.service(Files)
    try:
        path, version = _find(ctx, file_path)
    except NoSuchFile as error:
        return _with_choices(ctx, file_path, error)
    name = ctx.workspace.show(path)
    change = f"restored {name}"
    if read := stamp(path):
        await files.change_many([Rewrite(path, version.copy, read)], change, ctx.session)
    else:
        twin = files.record.new_copy()  # with the file's mode; the record still needs its own
        try:
            disk.copy(version.copy, twin)
            await files.change([Adopt(twin, path)], change, ctx.session)
        finally:
            disk.remove(twin)
    return ToolResult(f"Put back {name}, and no other file.", change=change)
