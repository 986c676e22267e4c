"""The one way to turn a file into text or pictures. Every call blocks, so make it in a thread.

`Reader` is for files on disk, and `read_bytes` for what was fetched or mailed. Both raise
ToolError, saying what the file is and why it cannot be read.
"""

import io
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, BinaryIO, TextIO

from assistant.core.errors import ToolError
from assistant.core.messages import Image, ToolResult
from assistant.decoding import encoding_of, to_text
from assistant.documents import paging, process
from assistant.documents.cache import Cache
from assistant.documents.kinds import DOCUMENTS, HEAD, Kind, kind_of
from assistant.documents.marks import GAP, MAX_PICTURES, page_count, scanned_page
from assistant.home import Home

MAX_TEXT_BYTES = 5 * 2**20  # from `read_bytes`
_BLOCK = 2**16
_MAX_SCANNED = 64 * 2**20  # bytes of a text file that are searched for a sign of its encoding
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"


class NeedsTranscript(ToolError):
    """It is sound. Once its words have been put in the cache, it reads as any document."""


def read_bytes(data: bytes) -> ToolResult:
    """All the text, with no line numbers, and the first pictures or scanned pages."""
    kind = kind_of(data)
    if kind == "text":
        return ToolResult(to_text(data), outside=True)
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.flush()
        if kind == "picture":
            return _pictures(file, "picture", [1])
        text = _whole_text(file)
        scans = [number for line in text.split("\n") if (number := scanned_page(line))]
        images = _pictures(file, "pages", scans[:MAX_PICTURES]).images if scans else []
    if len(scans) > MAX_PICTURES:
        text += f"\n[Only the first {MAX_PICTURES} of its {len(scans)} scanned pages are shown.]"
    return ToolResult(text.replace(GAP, ""), images=images, outside=True)


def _whole_text(file: IO[bytes]) -> str:
    text = bytearray()
    try:
        with closing(process.run(file, "text")) as chunks:
            for chunk in chunks:
                text += chunk
                if len(text) > MAX_TEXT_BYTES:
                    raise ToolError(f"Its text is over {MAX_TEXT_BYTES >> 20} MB.")
    except ToolError as error:
        if not text:
            raise
        text += f"\n[The rest is missing. {error}]".encode()
    return text.decode(errors="replace").rstrip("\n")


def _pictures(file: IO[bytes], job: str, numbers: Sequence[int]) -> ToolResult:
    output = b"".join(process.run(file, job, *map(str, numbers)))
    parts = [json.loads(line) for line in output.splitlines()]
    text = "\n".join(caption for caption, _, _ in parts if caption)
    images = [Image(media_type, data) for _, media_type, data in parts if data]
    return ToolResult(text, images=images, outside=True)


class Reader:
    """A service. Documents are parsed once, and their text is kept in the home."""

    def __init__(self, home: Home) -> None:
        self.cache = Cache(home.root / "documents")

    def read(
        self,
        path: Path,
        offset: int = 1,
        limit: int = 0,
        begun: paging.Begun = lambda _: 0,
    ) -> ToolResult:
        """Numbered lines from `offset` on, or for a picture, its parts from that one on."""
        offset = max(offset, 1)
        with _open(path) as file:
            kind = kind_of(file.read(HEAD))
            if kind == "picture":
                return _pictures(file, "picture", [offset])
            if kind == "audio" and not self.cache.has(file):
                raise NeedsTranscript("It is a sound recording.")
            with self._text(file, kind, None) as text:
                lines = paging.lines_of(text, begun)
                page, scans = paging.page(lines, offset, max(limit or paging.PAGE_LINES, 1))
        if not page:
            empty = "The file is empty."
            return ToolResult(empty if offset == 1 else f"The file has fewer than {offset} lines.")
        if kind != "text":
            page = page.replace(GAP, "")
        if _UNREADABLE in page:
            page += f"\n[Each {_UNREADABLE} is a character that could not be read.]"
        if kind == "pdf" and offset == 1 and len(scans) < (count := page_count(page)):
            some = f"1-{min(count, 3)}" if count > 1 else "1"
            page += f'\n[To see pages as pictures, Read with pages="{some}".]'
        images = self.look(path, scans).images if scans and kind == "pdf" else []
        return ToolResult(page, images=images, outside=True)

    def look(self, path: Path, pages: Sequence[int]) -> ToolResult:
        """Pages of a PDF as pictures."""
        with _open(path) as file:
            if kind_of(file.read(HEAD)) != "pdf":
                raise ToolError(f"{path} is not a PDF, so it has no pages to look at.")
            return _pictures(file, "pages", pages)

    @contextmanager
    def open(
        self, path: str | Path, deadline: float | None = None
    ) -> Iterator[tuple[Kind, TextIO]]:
        """What a file is, and its text: none, unless it is text or a document.

        In a document's text, `GAP` marks what is missing. Reading past `deadline`, a time of
        `time.monotonic`, may raise TimeoutError.
        """
        with open(path, "rb") as file:
            kind = kind_of(file.read(HEAD))
            has_text = kind == "text" or kind in DOCUMENTS
            with self._text(file, kind, deadline) if has_text else io.StringIO() as text:
                yield kind, text

    def _text(self, file: BinaryIO, kind: Kind, deadline: float | None) -> TextIO:
        if kind == "text":
            return io.TextIOWrapper(file, encoding_of_file(file), "replace")
        return io.TextIOWrapper(self.cache.open(file, deadline), "utf-8", "replace")


def _open(path: Path) -> BinaryIO:
    if not path.is_file():
        what = "a folder; use Glob" if path.is_dir() else "not a regular file"
        raise ToolError(f"{path} is {what}." if path.exists() else f"{path} does not exist.")
    return path.open("rb")


def encoding_of_file(file: BinaryIO) -> str:
    """Judged by the first stretch that is not plain ASCII, so that no large file is read whole."""
    file.seek(0)
    sample = file.read(_BLOCK)
    if b"\0" not in sample[:HEAD]:
        while sample.isascii() and file.tell() < _MAX_SCANNED and (more := file.read(_BLOCK)):
            sample = more
        sample = sample.replace(b"\0", b"") + file.readline(_BLOCK)
        if file.read(1):  # it may end in the middle of a character
            sample = sample.rstrip(bytes(range(128, 256)))
    file.seek(0)
    return encoding_of(sample)
