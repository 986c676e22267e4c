"""Words with places on a page, as lines in the order in which a person reads them.

Columns of prose are read one after the other. Everything else keeps its place across the line, so
that a figure stays under its heading, on later pages too.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import median

POINTS_PER_CHARACTER = 5
MAX_INDENT = 400  # characters
CELL_GAP = 0.75  # a wider gap, in heights of the text, is not a space between words
MIN_COLUMN_LINES = 3
_FIRST_WITHOUT_SPACES = "\u0e00"  # from Thai on, scripts may not put spaces between words
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")


@dataclass(slots=True)
class Piece:
    text: str
    left: float
    right: float
    top: float
    bottom: float  # greater than `top`

    def first_line(self) -> "Piece":
        """A box for several lines stands beside the label of its first."""
        return replace(self, bottom=min(self.bottom, self.top + 20))

    def is_beside(self, other: "Piece") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared >= min(self.bottom - self.top, other.bottom - other.top) / 2


Row = list[Piece]


def arrange(words: list[Piece]) -> Iterator[str]:
    if words:
        yield from _lines(_rows(_joined(words)))


def _joined(words: list[Piece]) -> list[Piece]:
    """Words that follow each other closely become one cell."""
    cells = [words[0]]
    for word in words[1:]:
        cell = cells[-1]
        gap = word.left - cell.right
        if gap < 0 and _RIGHT_TO_LEFT.search(cell.text + word.text):
            gap = max(gap, cell.left - word.right)
        height = min(word.bottom - word.top, cell.bottom - cell.top)
        if abs(gap) < CELL_GAP * height and cell.is_beside(word):
            cell.text += f" {word.text}"
            cell.left, cell.right = min(cell.left, word.left), max(cell.right, word.right)
        else:
            cells.append(word)
    return cells


def _rows(cells: list[Piece]) -> list[Row]:
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: cell.top + cell.bottom):
        if rows and rows[-1][0].is_beside(cell) and rows[-1][-1].is_beside(cell):
            rows[-1].append(cell)
        else:
            rows.append([cell])
    return [_unjustified(_joined(sorted(row, key=lambda cell: cell.left))) for row in rows]


def _unjustified(row: Row) -> Row:
    """Justified text has wide spaces too, but equal ones between words of unequal width."""
    gaps = [after.left - cell.right for cell, after in pairwise(row)]
    at = len(gaps)
    while at > 0:
        last, at = at, at - 1
        while at > 0 and abs(gaps[at - 1] - gaps[last - 1]) < 0.5:
            at -= 1
        words = row[at : last + 1]
        widths = {round(word.right - word.left) for word in words}
        is_narrow = gaps[last - 1] < 3 * (words[0].bottom - words[0].top)
        are_words = all(" " not in word.text for word in words)
        has_letters = sum(word.text[0].isalpha() for word in words) > len(words) / 2
        if len(widths) > 2 and is_narrow and are_words and has_letters:
            text = " ".join(word.text for word in words)
            row[at : last + 1] = [replace(words[0], text=text, right=words[-1].right)]
    return row


def _lines(rows: list[Row]) -> Iterator[str]:
    if not (found := _prose_columns(rows)):
        yield from _placed(rows)
        return
    start, end, gutter = found
    cells = [cell for row in rows[start:end] for cell in row]
    left = _rows([cell for cell in cells if cell.left < gutter])
    right = _rows([cell for cell in cells if cell.left >= gutter])
    for block in (rows[:start], left, right, rows[end:]):
        if block:
            yield from _lines(block)


def _prose_columns(rows: list[Row]) -> tuple[int, int, float] | None:
    """The first row, the row after the last and the gutter of text that is set in columns."""
    starts = sorted(int(cell.left) - 1 for row in rows for cell in row)
    gutters = [x for x, same in groupby(starts) if len(list(same)) >= MIN_COLUMN_LINES - 1]
    for gutter in gutters:
        end = 0
        crossing = [any(cell.left < gutter < cell.right for cell in row) for row in rows]
        for crosses, run in groupby(crossing):
            start, end = end, end + len(list(run))
            if not crosses and _is_set_in_columns(rows[start:end], gutter):
                return start, end, gutter
    return None


def _is_prose(cell: Piece) -> bool:
    has_words = cell.text.count(" ") >= 2 or cell.text[0] >= _FIRST_WITHOUT_SPACES
    return has_words and cell.right - cell.left > 7 * (cell.bottom - cell.top)


def _runs_on(line: str) -> bool:
    """Whether it may start in the middle of a sentence."""
    return line[0].isalpha() and not line[0].isupper()


def _is_set_in_columns(rows: list[Row], gutter: float) -> bool:
    """Unlike a table's cells, prose fills columns of like width and runs from line to line."""
    left = [part for row in rows if (part := [cell for cell in row if cell.left < gutter])]
    right = [part for row in rows if (part := [cell for cell in row if cell.left >= gutter])]
    if min(len(left), len(right)) < MIN_COLUMN_LINES:
        return False
    narrow, wide = sorted(map(_width_of_prose, (left, right)))
    return narrow > 0.6 * wide


def _width_of_prose(rows: list[Row]) -> float:
    """Of a usual line, or 0 if the rows are not prose. A line may start with a clause's number."""
    widths = [cell.right - cell.left for row in rows for cell in row if _is_prose(cell)]
    with_figures = sum(not all(map(_is_prose, row[1:])) for row in rows)
    running_on = sum(_runs_on(row[0].text) for row in rows)
    count = len(rows)
    is_prose = len(widths) >= 0.6 * count and with_figures <= count / 4 <= running_on
    return median(widths) if is_prose else 0


def _placed(rows: list[Row]) -> Iterator[str]:
    """Lines with several cells are padded, and get bars if they form a regular table."""
    indents = _indents(rows)
    bars = _bars(rows, indents)
    for number, row in enumerate(rows):
        above = rows[number - 1][0]
        if number and row[0].top - above.bottom > 0.8 * (above.bottom - above.top):
            yield ""
        line = ""
        for cell in row:
            line = (line and f"{line} ").ljust(min(indents[cell.left], MAX_INDENT)) + cell.text
        for at in bars.get(number, ()):
            line = f"{line[:at]:<{at}}|{line[at + 1 :]}"
        yield line


def _indents(rows: list[Row]) -> dict[float, int]:
    """Where in a line a cell starts, by its left edge. All rows make room for a crowded one."""
    cells = [pair for row in rows for pair in zip(row, [None, *row], strict=False)]
    cells.sort(key=lambda pair: pair[0].left)
    margin = cells[0][0].left
    indents: dict[float, int] = {}
    indent = 0
    for cell, before in cells:
        indent = max(indent, round((cell.left - margin) / POINTS_PER_CHARACTER))
        if before:
            indent = max(indent, indents[before.left] + len(before.text) + 3)
        indents[cell.left] = indent
    return indents


def _bars(rows: list[Row], indents: dict[float, int]) -> dict[int, list[int]]:
    """For each row of a table, the places between its columns."""
    bars: dict[int, list[int]] = {}
    for table in _tables(rows):
        starts: list[int] = []
        right = reach = -float("inf")
        for cell in sorted((cell for at in table for cell in rows[at]), key=lambda c: c.left):
            if cell.left > right and indents[cell.left] - 2 >= reach:
                starts.append(indents[cell.left] - 2)
            right = max(right, cell.right)
            reach = max(reach, indents[cell.left] + len(cell.text))
        if len(starts) == max(len(rows[at]) for at in table) > 2 and starts[-1] < MAX_INDENT - 2:
            bars |= dict.fromkeys(table, starts[1:])
    return bars


def _tables(rows: list[Row]) -> list[list[int]]:
    """The numbers of rows with several cells that stand close together."""
    tables: list[list[int]] = []
    for number, row in enumerate(rows):
        goes_on = tables and number - tables[-1][-1] <= 3  # a cell may wrap onto lines of its own
        if goes_on and len(row) > 1:
            tables[-1].append(number)
        elif len(row) > 2:
            tables.append([number])
    return [table for table in tables if len(table) > 1]
