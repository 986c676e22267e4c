"""Reading a file."""

import asyncio
import os
import re
from pathlib import Path

from assistant.changes.seen import SeenFiles, version_of
from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import valid_unicode
from assistant.core.tools import tool
from assistant.documents.marks import MAX_PICTURES
from assistant.features.files.names import existing
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Need, Reads
from assistant.runtime.toolbox import Context


def _reads(ctx: Context, input: Json) -> list[Need]:
    return [Reads(ctx.path(input["file_path"]))]


def _numbers(pages: str) -> list[int]:
    """From such as `3`, `1-5` or `2, 7-8`."""
    numbers: list[int] = []
    for first, last in re.findall(r"(\d{1,6})(?: *[-–] *(\d{1,6}))?", pages):
        numbers += range(int(first), int(last or first) + 1)[: MAX_PICTURES + 1]
    if not 0 < len(numbers) <= MAX_PICTURES:
        raise ToolError(f'Give up to {MAX_PICTURES} pages, as in pages="3" or pages="1-5".')
    return numbers


@tool(
    "Read",
    question="Read this file?",
    effect="read",
    needs=_reads,
    preview=lambda _, i: (i["file_path"], "text"),
)
async def read(
    ctx: Context, file_path: str, offset: int = 0, limit: int | None = None, pages: str | int = ""
) -> ToolResult:
    """Read any file: text or a document (numbered lines, from `offset`), a picture or speech.

    Args:
        file_path: the name as given, such as notes.txt
        pages: of a PDF, to see as pictures
    """
    path = ctx.path(file_path)
    if not (place := _new_place(ctx, path)):
        return await _read(ctx, existing(path), offset, limit, pages)
    result = await _read(ctx, place, offset, limit, pages)
    result.text = f"[It was moved to {valid_unicode(ctx.workspace.show(place))}.]\n{result.text}"
    result.outside = True
    return result


def _new_place(ctx: Context, path: Path) -> Path | None:
    """Where Yabby has moved a file, perhaps in another conversation, if it may be read there."""
    if os.path.lexists(path):
        return None
    from assistant.changes.files import Files
    from assistant.changes.versions import moved_to

    place = moved_to(ctx.runtime.service(Files), Path(os.path.realpath(path)))
    return place if place and Gate(ctx.session).would_allow("Read", [Reads(place)]) else None


async def _read(
    ctx: Context, path: Path, offset: int, limit: int | None, pages: str | int
) -> ToolResult:
    from assistant.documents.reader import Reader
    from assistant.runtime.reading import run_reading

    reader = ctx.runtime.service(Reader)
    if pages:
        return await asyncio.to_thread(reader.look, path, _numbers(str(pages)))

    def read_page() -> tuple[str | None, ToolResult]:
        version = version_of(path)  # first, so that a save during the reading counts as unseen
        return version, reader.read(path, offset, limit or 0, ctx.runtime.secrets.begun)

    version, result = await run_reading(ctx.session, path, read_page)
    seen = ctx.runtime.service(SeenFiles)
    # A later page does not show what has changed in the pages before it.
    if offset <= 1 or not seen.is_outdated(ctx.session, path):
        seen.note(ctx.session, path, version)
    return result
