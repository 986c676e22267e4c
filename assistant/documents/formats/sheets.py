"""Workbooks: every sheet, with the row numbers and column letters that formulas use."""

import datetime
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import BinaryIO, cast
from zipfile import ZipFile

import python_calamine as calamine

from assistant.core.errors import ToolError
from assistant.documents.formats import numbers, sheet_details
from assistant.documents.formats.any import LOCKED
from assistant.documents.formats.sheet_details import Details, Row, letters

_ROWS_AT_ONCE = 500
_HIDDEN = " (hidden)"


def text_of(file: BinaryIO, archive: ZipFile | None) -> Iterator[str]:
    file.seek(0)
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
    except calamine.PasswordError:
        raise ToolError(LOCKED) from None
    details_of = sheet_details.of_workbook(file, archive)
    if len(book.sheet_names) > 1:
        yield f"Sheets: {', '.join(book.sheet_names)}"
    for about in book.sheets_metadata:
        title = about.name + _HIDDEN * (about.visible != calamine.SheetVisibleEnum.Visible)
        if about.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            yield from _sheet(title, sheet, details_of(about.name))
        else:
            yield f"--- sheet {title}: a chart or macros, with no cells ---"


def _sheet(title: str, sheet: calamine.CalamineSheet, details: Details) -> Iterator[str]:
    last_row, last_column = sheet.end or (-1, -1)
    height = max([last_row, *details.uncalculated]) + 1
    width = max([last_column, *(max(row) for row in details.uncalculated.values())]) + 1
    size = f"A1:{letters(width - 1)}{height}" if height else "empty"
    yield f"--- sheet {title}, {size} ---"
    if height:
        columns = (letters(at) + _HIDDEN * (at in details.hidden_columns) for at in range(width))
        yield " | ".join(["row", *columns])
    rows = _rows(sheet, details, height)
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        yield "\n".join(some)
    for _ in islice(details.rows, _ROWS_AT_ONCE):  # a comment may stand below the last value
        pass
    yield from (f"[{_shown(note)}]" for note in details.notes)


def _rows(sheet: calamine.CalamineSheet, details: Details, height: int) -> Iterator[str]:
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    rows: Iterator[Sequence[object]] = iter(())
    if sheet.start:
        rows = sheet.iter_rows(preserve_errors=True)
    for number in range(height):
        row = next(details.rows, None) or Row()
        values = [*margin, *next(rows, ())]
        for column, formatted in row.formats.items():
            if column < len(values) and type(value := values[column]) in (int, float):
                values[column] = formatted(cast(float, value))
        formulas = details.uncalculated.get(number, {})
        texts = {column: f"={formula} (not calculated)" for column, formula in formulas.items()}
        for column, text in (row.texts | texts).items():
            values += [""] * (column + 1 - len(values))
            values[column] = text
        cells = list(map(_shown, values))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield f"{number + 1}{_HIDDEN * row.hidden} | " + " | ".join(cells)


def _shown(value: object) -> str:
    if isinstance(value, str):
        return " ".join(value.splitlines()).replace("|", r"\|")
    if isinstance(value, float):
        return numbers.plain(value)
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
