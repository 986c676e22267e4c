"""The pictures, files and sound that a chat request carries."""

import asyncio
import base64
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.exceptions import HTTPException

from assistant.documents.kinds import kind_of
from gateways.http.chat_request import ContentPart

MAX_FILES = 20


@asynccontextmanager
async def saved(parts: list[ContentPart]) -> AsyncIterator[list[Path]]:
    """As files, for as long as it takes to attach them."""
    if not parts:
        yield []
        return
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(parts))]
        yield await asyncio.to_thread(list, map(_save, parts, paths))


def is_readable(part: ContentPart) -> bool:
    """Whether it carries its content, rather than a link or an id."""
    return bool(_content(part))


def check(parts: list[ContentPart]) -> None:
    if len(parts) > MAX_FILES:
        raise HTTPException(400, f"The limit is {MAX_FILES} pictures and files in a message.")
    for part in parts:
        if not is_readable(part):
            raise HTTPException(
                400,
                f"The {part.type} part has no content. Send a picture as a data: URL, a file as "
                "`file_data` and sound as `input_audio`, not a link or an id.",
            )


def _content(part: ContentPart) -> tuple[str, str] | None:
    """A name, and base64 that may be in a data: URL."""
    if part.image_url and part.image_url.url.startswith("data:"):
        return "picture", part.image_url.url
    if part.file and part.file.file_data:
        return part.file.filename or "file", part.file.file_data
    if part.input_audio:
        return f"speech.{part.input_audio.format}", part.input_audio.data
    return None


def _save(part: ContentPart, folder: Path) -> Path:
    name, encoded = _content(part) or ("", "")
    try:
        data = base64.b64decode("".join(encoded.rpartition(",")[2].split()), validate=True)
    except ValueError:
        raise HTTPException(400, f"The {part.type} part is not valid base64.") from None
    if part.image_url and kind_of(data) != "picture":
        raise HTTPException(400, "The image_url part is not a picture that can be read.")
    folder.mkdir()
    path = folder / (re.sub(r"[^\w.-]+", "_", name)[-60:].strip(".") or "file")
    path.write_bytes(data)
    return path
