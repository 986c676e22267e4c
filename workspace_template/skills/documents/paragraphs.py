"""Replacing text in a Word document or a slide deck, where it is often split over several runs."""

import re
from collections.abc import Iterator
from typing import Any

KEEP_SPACES = "{http://www.w3.org/XML/1998/namespace}space"


def replace(document: Any, old: str, new: str) -> int:
    """The new text takes the format of the old text's first letter. Returns how many it changed."""
    count = 0
    for pieces in _paragraphs(document):
        whole = "".join(piece.text or "" for piece in pieces)
        for found in reversed(list(re.finditer(re.escape(old), whole))):
            _splice(pieces, found.start(), found.end(), new)
            count += 1
    return count


def _paragraphs(document: Any) -> Iterator[list[Any]]:
    """The text elements of each paragraph: in the body, tables, text boxes, headers and notes."""
    for part in document.part.package.iter_parts():
        if not re.search(r"/(document|header|footer|slide|notesSlide)\d*\.xml", part.partname):
            continue
        for paragraph in part._element.iter("{*}p"):
            texts = paragraph.iter("{*}t")
            yield [text for text in texts if next(text.iterancestors("{*}p")) is paragraph]


def _splice(pieces: list[Any], start: int, end: int, new: str) -> None:
    for piece in pieces:
        text = piece.text or ""
        if start < len(text) and end > 0:
            piece.text = text[: max(start, 0)] + new + text[end:]
            new = ""
            if "wordprocessing" in piece.tag:
                piece.set(KEEP_SPACES, "preserve")
        start, end = start - len(text), end - len(text)
