"""Writing and editing text files."""

import asyncio
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from assistant.changes.edits import Append, ChangedMeanwhile, Edit, Rewrite
from assistant.changes.files import Files
from assistant.changes.seen import SeenFiles, version_of
from assistant.core.errors import AdvisingToolError, ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import counted
from assistant.core.tools import tool
from assistant.decoding import to_text
from assistant.features.files import diffs, editing
from assistant.features.files.editing import Replacement
from assistant.features.files.names import existing
from assistant.features.files.room import room_for
from assistant.files import stamp
from assistant.permissions.needs import Asks, Need, Reads, Writes
from assistant.permissions.places import Places
from assistant.runtime.toolbox import Context

LARGE_BYTES = 4 * 2**20
MAX_DIFF_CHARS = 50_000
MAX_EDITS = 500  # each goes through the whole file


def _writes(ctx: Context, input: Json) -> list[Need]:
    need = Writes(ctx.path(input["file_path"]))
    needs: list[Need] = [need]
    if Places(ctx.runtime).is_memory(need.real):
        needs += _vet_memory_edit(ctx, need, input)
    if need.real.is_file():
        needs += room_for(ctx, [need.real])
    return needs


def _vet_memory_edit(ctx: Context, need: Writes, input: Json) -> list[Need]:
    """The owner's own words may go into memory unasked, and words from a paste may not."""
    old = to_text(editing.current(need.real))
    new = to_text(_outcome(ctx, **input))
    sources = {plugin.memory_edit_source(ctx.session, old, new) for plugin in ctx.runtime.plugins}
    if "pasted" in sources:
        name = ctx.workspace.show(need.real)
        return [Asks(f"It adds words to {name} that may come from a paste.", always=False)]
    need.vetted = "typed" in sources
    return []


def _file(ctx: Context, file_path: str) -> Path:
    if file_path.endswith("/"):
        raise ToolError("That names a folder. Write a file in it, which makes the folder too.")
    return ctx.path(file_path)


def _replacements(
    old_string: str | None,
    new_string: str | None,
    replace_all: bool,
    edits: list[Json] | None = None,
) -> list[Replacement]:
    if not edits:
        if old_string is None or new_string is None:
            raise ToolError("Give old_string and new_string, or `edits`.")
        return [Replacement(old_string, new_string, replace_all)]
    if old_string or new_string:
        raise ToolError("Give old_string and new_string, or `edits`, but not both.")
    if len(edits) > MAX_EDITS:
        raise ToolError(f"`edits` takes up to {MAX_EDITS}. Use several calls.")
    try:
        with_default = [{"replace_all": replace_all} | edit for edit in edits]
        return msgspec.convert(with_default, list[Replacement], strict=False)
    except msgspec.ValidationError as error:
        raise ToolError(f"Bad `edits`: {error}.") from None


def _outcome(
    ctx: Context, file_path: str, content: str | None = None, append: bool = False, **edit: Any
) -> bytes:
    """What a Write or an Edit would leave in the file."""
    path = _file(ctx, file_path)
    if content is None:
        return editing.edited(existing(path), _replacements(**edit))[0]
    if append:
        return editing.current(path) + editing.addition(path, content)
    return editing.rewritten(path, content)


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    path = ctx.path(input["file_path"])
    try:
        content = _outcome(ctx, **input)
        text = diffs.diff(path, content, ctx.workspace.show(path))
        if diffs.is_too_large_to_compare(path, content):
            text = "\n".join([text, *_as_asked(**input)])
        return text, "diff"
    except ToolError as error:
        if Places(ctx.runtime).is_readable(Reads(path).real):
            raise
        # The fault would tell the model what is in a file that it may not read.
        return f"{error}\n{json.dumps(input, indent=2, ensure_ascii=False)}", "text"


def _as_asked(
    file_path: str, content: str | None = None, append: bool = False, **edit: Any
) -> list[str]:
    """All that a Write or an Edit says, as the lines of a diff."""

    def signed(sign: str, text: str) -> list[str]:
        return [sign + line for line in text.split("\n")]

    if content is not None:
        return ["At its end:" if append else "All of it is replaced with:", *signed("+", content)]
    lines = []
    for each in _replacements(**edit):
        lines.append("Wherever it occurs:" if each.replace_all else "In one place:")
        lines += signed("-", each.old_string) + signed("+", each.new_string)
    return lines


async def _save(ctx: Context, edit: Edit, change: str, keeps_the_rest: bool) -> None:
    name = ctx.workspace.show(path := edit.path)
    if path.exists() and not path.stat().st_mode & 0o222:  # replacing it would not be refused
        raise AdvisingToolError(f"{name} is marked read-only.", "Ask the owner.")
    files = ctx.runtime.service(Files)
    seen = ctx.runtime.service(SeenFiles)
    outdated = not files.is_scratch(path) and seen.is_outdated(ctx.session, path)
    if outdated and not keeps_the_rest:
        raise ChangedMeanwhile(name)
    make = files.change_many if isinstance(edit, Rewrite) and _is_large(path) else files.change
    await make([edit], change, ctx.session)
    if not outdated:
        whole = edit.content if isinstance(edit, Rewrite) else None
        seen.note(ctx.session, path, version_of(path, whole if isinstance(whole, bytes) else None))


def _is_large(path: Path) -> bool:
    """Such a file is changed in a thread. For a small one, nothing can come in between."""
    return path.is_file() and path.stat().st_size > LARGE_BYTES


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


@tool(
    "Write",
    question="Write this file?",
    effect="local",
    undo="recorded",
    needs=_writes,
    preview=_preview,
)
async def write(ctx: Context, file_path: str, content: str, append: bool = False) -> ToolResult:
    """Create a text file, or replace one whole.

    Args:
        file_path: the name as given, such as notes.txt
    """
    path = _file(ctx, file_path)
    name = ctx.workspace.show(path)
    read = stamp(path)
    if append and read:
        diff = "\n".join(_as_asked(file_path, content.removesuffix("\n"), append))
        change, text = f"appended to {name}", f"Appended to {name}."
        await _save(
            ctx, Append(_real(path), editing.addition(path, content)), change, keeps_the_rest=True
        )
    else:
        new = editing.rewritten(path, content)
        diff = diffs.diff(path, new, name)
        change, text = f"wrote {name}", f"{'Replaced' if read else 'Created'} {name}."
        await _save(ctx, Rewrite(_real(path), new, read), change, keeps_the_rest=False)
    return ToolResult(text, details={"diff": diff[:MAX_DIFF_CHARS]}, change=change)


@tool(
    "Edit",
    question="Change this file?",
    effect="local",
    undo="recorded",
    needs=_writes,
    preview=_preview,
)
async def edit(
    ctx: Context,
    file_path: str,
    old_string: str | None = None,
    new_string: str | None = None,
    replace_all: bool = False,
    edits: list[Json] | None = None,
) -> ToolResult:
    """Replace exact text in a file. It must occur once, unless replace_all.

    Args:
        edits: several {old_string, new_string}
    """
    path = existing(ctx.path(file_path))
    name = ctx.workspace.show(path)
    read = stamp(path)
    work = partial(editing.edited, path, _replacements(old_string, new_string, replace_all, edits))
    new, places = await asyncio.to_thread(work) if _is_large(path) else work()
    details = {"diff": diffs.diff(path, new, name)[:MAX_DIFF_CHARS]}
    change = f"edited {name}"
    await _save(ctx, Rewrite(_real(path), new, read), change, keeps_the_rest=True)
    return ToolResult(
        f"Edited {name} in {counted(places, 'place')}.", details=details, change=change
    )
