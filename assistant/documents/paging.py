"""Text in numbered pages that fit in one result."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TextIO

from assistant.documents.marks import MAX_PICTURES, scanned_page

PAGE_LINES, PAGE_CHARS, LINE_CHARS = 2000, 25_000, 2000

Begun = Callable[[str], int]  # whether a text ends in the start of a secret


def lines_of(text: TextIO, begun: Begun) -> Iterator[str]:
    """A very long line counts as several, so that paging reaches every character.

    It is not broken inside a secret, whose halves would no longer be recognised.
    """
    while line := text.readline(LINE_CHARS):
        while LINE_CHARS <= len(line) < 5 * LINE_CHARS and line[-1] != "\n" and begun(line):
            line += (more := text.readline(16))
            if not more:
                break
        yield line


def page(lines: Iterator[str], offset: int, limit: int) -> tuple[str, list[int]]:
    """The lines from `offset` on, and the numbers of the scanned PDF pages among them."""
    shown: list[str] = []
    scans: list[int] = []
    size = 0
    for number, line in enumerate(islice(lines, offset - 1, None), offset):
        scan = scanned_page(line)
        if len(shown) >= limit or size > PAGE_CHARS or (scan and len(scans) == MAX_PICTURES):
            shown.append(f"[There is more: go on with offset={number}.]")
            break
        if scan:
            scans.append(scan)
        shown.append(f"{number}\t" + line.removesuffix("\n"))
        size += len(shown[-1]) + 1
    return "\n".join(shown), scans
