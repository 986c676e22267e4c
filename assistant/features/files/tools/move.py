"""Moving and deleting files and folders, one or many."""

import filecmp
import os
from collections.abc import Sequence
from pathlib import Path

from assistant.changes import disk
from assistant.changes.edits import Edit, Remove, Rename
from assistant.changes.files import Files
from assistant.changes.seen import SeenFiles
from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import counted
from assistant.core.tools import tool
from assistant.features.files.names import existing
from assistant.features.files.room import room_for
from assistant.permissions.needs import Asks, Need, Writes, entry
from assistant.runtime.toolbox import Context

MAX_ENTRIES = 5000  # of one call, with all in its folders: the gate judges each one


def _named(
    ctx: Context, file_path: str | None, file_paths: Sequence[str] | None
) -> dict[Path, Path]:
    """How each is spelt, by where it really is."""
    names = [*filter(None, [file_path]), *(file_paths or ())]
    if not (names and all(names)):
        raise ToolError("Give file_path, or several in file_paths.")
    if len(names) > MAX_ENTRIES:
        raise ToolError(f"That is more than {MAX_ENTRIES:,} files. Use Bash.")
    named = {entry(path): path for path in map(ctx.path, names)}
    for path in named:
        if outer := next((folder for folder in path.parents if folder in named), None):
            raise ToolError(f"{path} is in {outer}, which is named too. Leave one out.")
    return named


def _trees(roots: Sequence[Path]) -> list[list[Path]]:
    """Each with all that is in it, links not followed."""
    trees: list[list[Path]] = []
    count = 0
    for root in roots:
        trees.append([])
        for path in disk.walk(root):
            trees[-1].append(path)
            if (count := count + 1) > MAX_ENTRIES:
                what = "They hold" if roots[1:] else f"{root} holds"
                raise ToolError(f"{what} more than {MAX_ENTRIES:,} files. Use Bash.")
    return trees


def _leaves(path: Path) -> Writes:
    return Writes(path, itself=True, leaves=True)


def _receipt(lines: list[str], summary: str) -> ToolResult:
    """Several changes are one line, which the owner can open."""
    change = summary if lines[1:] else lines[0]
    details = {"changes": lines} if lines[1:] else {}
    return ToolResult(f"{change[0].upper()}{change[1:]}.", details=details, change=change)


# Deleting


def _doomed(ctx: Context, input: Json) -> list[Path]:
    return list(_named(ctx, input.get("file_path"), input.get("file_paths")))


def _deletes(ctx: Context, input: Json) -> list[Need]:
    roots = _doomed(ctx, input)
    return [*(_leaves(path) for tree in _trees(roots) for path in tree), *room_for(ctx, roots)]


def _preview_delete(ctx: Context, input: Json) -> tuple[str, str]:
    trees = _trees(_doomed(ctx, input))
    return "\n".join(f"delete {path}" for tree in trees for path in tree), "text"


@tool(
    "Delete",
    question="Delete this?",
    effect="local",
    undo="recorded",
    needs=_deletes,
    preview=_preview_delete,
)
async def delete(
    ctx: Context, file_path: str | None = None, file_paths: list[str] | None = None
) -> ToolResult:
    """Delete files or folders."""
    paths = [existing(path) for path in _named(ctx, file_path, file_paths)]
    lines = [f"deleted {ctx.workspace.show(path)}" for path in paths]
    folder = ctx.workspace.show(Path(os.path.commonpath([path.parent for path in paths])))
    where = "" if folder in (".", "/") else f" in {folder}"
    result = _receipt(lines, f"deleted {counted(len(paths), 'file')}{where}")
    edits = [Remove(path) for path in paths]
    await ctx.runtime.service(Files).change_many(edits, result.change or "", ctx.session)
    return result


# Moving


def _ends(ctx: Context, input: Json) -> list[tuple[Rename, Rename]]:
    """Each move as it really is, and as it is spelt."""
    sources = _named(ctx, input.get("file_path"), input.get("file_paths"))
    to = ctx.path(input["to"])
    into = input.get("file_paths") or input["to"].endswith("/")
    if into or (to.is_dir() and entry(to) not in sources):
        folder = Path(os.path.realpath(to))
        return [
            (Rename(real, folder / real.name), Rename(spelt, to / real.name))
            for real, spelt in sources.items()
        ]
    return [(Rename(real, entry(to)), Rename(spelt, to)) for real, spelt in sources.items()]


def _renames(ctx: Context, input: Json) -> list[Rename]:
    return [move for move, _ in _ends(ctx, input)]


def _moves(ctx: Context, input: Json) -> list[Need]:
    needs: list[Need] = []
    ends = _ends(ctx, input)
    for move, spelt in ends:
        if spelt != move:  # so that the call fails if a link in it is swapped meanwhile
            needs += [_leaves(spelt.source), Writes(spelt.path, itself=True)]
    moves = [move for move, _ in ends]
    trees = _trees([move.source for move in moves])
    for move, paths in zip(moves, trees, strict=True):
        for path in paths:
            needs += [_leaves(path), Writes(move.path / path.relative_to(move.source), itself=True)]
    if any(os.path.islink(path) for paths in trees for path in paths):
        # In its new place, it could be read as a note.
        needs.append(Asks("It moves a link, which may lead anywhere.", always=False))
    kept = [move.source for move in filter(ctx.runtime.service(Files).enters_scratch, moves)]
    kept += (move.path for move in moves if input["replace"] and os.path.isfile(move.path))
    return [*needs, *room_for(ctx, kept)]


def _preview_move(ctx: Context, input: Json) -> tuple[str, str]:
    lines = []
    for move in _renames(ctx, input):
        replaces = ", replacing it" if input["replace"] and os.path.lexists(move.path) else ""
        lines.append(f"move {move.source}\nto   {move.path}{replaces}")
    return "\n".join(lines), "text"


def _edits_for(ctx: Context, move: Rename, replace: bool) -> list[Edit]:
    source, target = existing(move.source), move.path
    name = ctx.workspace.show(target)
    if source == target:
        raise ToolError(f"{name} is already there.")
    if target.is_relative_to(source):
        raise ToolError("A folder cannot be moved into itself.")
    if os.path.isfile(target.parent):
        raise ToolError(f"{ctx.workspace.show(target.parent)} is a file, not a folder.")
    if not os.path.lexists(target):
        return [move]
    if not (disk.is_file(source) and disk.is_file(target)) or source.samefile(target):
        raise ToolError(f"{name} already exists. Choose another name, or delete it first.")
    if not replace:
        raise ToolError(f"{name} already exists. Choose another name, or set replace.")
    if filecmp.cmp(source, target, shallow=False):  # after a kill, twins could not be told apart
        return [Remove(source)]
    return [Remove(target), move]


@tool(
    "Move",
    question="Move this?",
    effect="local",
    undo="recorded",
    needs=_moves,
    preview=_preview_move,
)
async def move(
    ctx: Context,
    to: str,
    file_path: str | None = None,
    file_paths: list[str] | None = None,
    replace: bool = False,
) -> ToolResult:
    """Move or rename a file or folder; file_paths go into `to`."""
    moves = _renames(ctx, {"to": to, "file_path": file_path, "file_paths": file_paths})
    show = ctx.workspace.show
    edits: list[Edit] = []
    lines: dict[Path, str] = {}
    for each in moves:
        if each.path in lines:
            raise ToolError(f"Two of them would become {show(each.path)}. Rename one first.")
        edits += _edits_for(ctx, each, replace)
        replacing = ", replacing it" if os.path.lexists(each.path) else ""
        lines[each.path] = f"moved {show(each.source)} to {show(each.path)}{replacing}"
    summary = f"moved {counted(len(moves), 'file')} to {show(moves[0].path.parent)}"
    if replaced := sum(isinstance(edit, Remove) for edit in edits):
        summary += f", replacing {replaced:,}"
    result = _receipt(list(lines.values()), summary)
    await ctx.runtime.service(Files).change_many(edits, result.change or "", ctx.session)
    for each in moves:
        ctx.runtime.service(SeenFiles).note_move(ctx.session, each.source, each.path)
    return result
