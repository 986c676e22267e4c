"""Reading a file."""

import asyncio

from assistant.changes.seen import SeenFiles, version_of
from assistant.context.media import PAGE_LINES, read_file
from assistant.core.messages import Json, ToolResult
from assistant.core.tools import tool
from assistant.features.files.names import existing
from assistant.permissions.needs import Need, Reads
from assistant.runtime.toolbox import Context


def _reads(ctx: Context, input: Json) -> list[Need]:
    return [Reads(ctx.path(input["file_path"]))]


@tool("Read", effect="read", needs=_reads, preview=lambda _, i: (i["file_path"], "text"))
async def read(
    ctx: Context, file_path: str, offset: int = 0, limit: int | None = None
) -> ToolResult:
    """Read a text file (numbered lines, from line `offset`), a picture or a PDF.

    Args:
        file_path: the name as given, such as notes.txt
    """
    path = existing(ctx.path(file_path))
    begun = ctx.runtime.secrets.begun

    def look() -> tuple[str | None, ToolResult]:
        version = version_of(path)  # first, so that a save during the reading counts as unseen
        return version, read_file(path, offset, limit or PAGE_LINES, begun)

    version, result = await asyncio.to_thread(look)
    seen = ctx.runtime.service(SeenFiles)
    # A later page does not show what has changed in the pages before it.
    if offset <= 1 or not seen.is_outdated(ctx.session, path):
        seen.note(ctx.session, path, version)
    return result
