"""Finding the few lines of the manual that answer a question."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from assistant.core.ranking import rank
from assistant.core.text import shorten

BUDGET = 1800  # characters
MAX_FOUND = 6
MAX_EXAMPLE = 12  # lines; a longer one is a list, of which one line answers
_BLOCK = re.compile(r"(?ms)^```.*?^```$|^[^\n]+(?:\n(?!```)[^\n]+)*")


class Piece(NamedTuple):
    """A paragraph with its example, a row of a table or an item of a list."""

    title: str  # its page and heading
    text: str
    head: str = ""  # a row's table header


def search(query: str, pages: Mapping[str, str]) -> str:
    found: dict[tuple[str, str], list[str]] = {}
    room = BUDGET
    for title, text, head in _ranked(query, pages)[:MAX_FOUND]:
        if len(text) <= room or not found:
            found.setdefault((title, head), []).append(
                text if len(text) <= BUDGET else shorten(text, BUDGET)
            )
            room -= len(text)
    return "\n\n".join(
        "\n".join(filter(None, [f"[{title}]", head, *texts]))
        for (title, head), texts in found.items()
    )


def _ranked(query: str, pages: Mapping[str, str]) -> list[Piece]:
    """Among equals, a command to run comes first, and then what stands early on its page."""
    placed = [pair for name, text in pages.items() for pair in enumerate(_pieces(name, text))]
    placed.sort(key=lambda pair: ("\nyabby " not in pair[1].text, pair[0]))
    pieces = [piece for _, piece in placed]
    texts = [("", _each_word_once(f"{piece.title} {piece.text}")) for piece in pieces]
    joined = map("".join, pairwise(query.split()))  # "time zone" is the key `timezone`
    return [pieces[at] for at in rank(" ".join([query, *joined]), texts)]


def _each_word_once(text: str) -> str:
    """Or long pieces would win."""
    return " ".join(dict.fromkeys(re.findall(r"[^\W_]+", text.lower())))


def _pieces(page: str, text: str) -> Iterator[Piece]:
    title = page
    paragraph = ""  # held back, since an example may follow, and words about that
    for block in _BLOCK.findall(text):
        lines = block.split("\n")
        is_example = block.startswith("```") and len(lines) <= MAX_EXAMPLE
        is_prose = not block.startswith(("#", "|", "```", "- "))
        explains = paragraph.endswith("```") and is_prose and not block.endswith(":")
        if (is_example and "```" not in paragraph) or explains:
            paragraph = f"{paragraph}\n{block}".strip()
            continue
        if paragraph:
            yield Piece(title, paragraph)
            paragraph = ""
        if block.startswith("#"):
            title = f"{page}: {lines[0].lstrip('# ')}"
        elif block.startswith("|"):
            yield from (Piece(title, row, lines[0]) for row in lines[2:])
        elif block.startswith(("```", "- ")) and not is_example:
            yield from (Piece(title, item) for item in re.split(r"\n(?=\S)", block.strip("`")))
        else:
            paragraph = block
    if paragraph:
        yield Piece(title, paragraph)
