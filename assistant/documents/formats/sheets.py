"""Workbooks: every sheet, with the row numbers and column letters that formulas use."""

import datetime
import re
from collections.abc import Iterator, Sequence
from html import unescape
from itertools import islice
from typing import BinaryIO
from zipfile import ZipFile

import python_calamine as calamine

from assistant.core.errors import ToolError
from assistant.documents.formats.any import LOCKED
from assistant.documents.formats.archives import links_of, xml_in

_ROWS_AT_ONCE = 500
# As a library leaves a formula that no spreadsheet program has calculated yet.
_NO_VALUE = re.compile(rb"<f\b[^>]*>([^<]+)</f>(?:<v\s*/>|<v></v>)?</c>")
# Some write a 0 instead, and ask for the workbook to be calculated when it is opened.
_NO_VALUE_OR_0 = re.compile(rb"<f\b[^>]*>([^<]+)</f>(?:<v\s*/>|<v>0?</v>)?</c>")

Formulas = dict[int, dict[int, str]]  # by row and column, from 0


def text_of(file: BinaryIO, archive: ZipFile | None) -> Iterator[str]:
    file.seek(0)
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
    except calamine.PasswordError:
        raise ToolError(LOCKED) from None
    parts = _parts(archive) if archive else {}
    is_stale = archive and parts and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    no_value = _NO_VALUE_OR_0 if is_stale else _NO_VALUE
    if len(book.sheet_names) > 1:
        yield f"Sheets: {', '.join(book.sheet_names)}"
    for about in book.sheets_metadata:
        hidden = "" if about.visible == calamine.SheetVisibleEnum.Visible else " (hidden)"
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            yield f"--- sheet {about.name}{hidden}: a chart or macros, with no cells ---"
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
        part = parts.get(about.name)
        formulas = _uncalculated(archive.read(part), no_value) if archive and part else {}
        last_row, last_column = sheet.end or (-1, -1)
        height = max([last_row, *formulas]) + 1
        width = max([last_column, *(max(row) for row in formulas.values())]) + 1
        size = f"A1:{_letters(width - 1)}{height}" if height else "empty"
        yield f"--- sheet {about.name}{hidden}, {size} ---"
        if height:
            yield " | ".join(["row", *map(_letters, range(width))])
        rows = _rows(sheet, formulas, height)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            yield "\n".join(some)
        if archive and part:
            yield from _comments(archive, part)


def _rows(sheet: calamine.CalamineSheet, formulas: Formulas, height: int) -> Iterator[str]:
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    values: Iterator[Sequence[object]] = iter(())
    if sheet.start:
        values = sheet.iter_rows(preserve_errors=True)
    for number in range(height):
        cells = margin + [_shown(value) for value in next(values, ())]
        for column, formula in formulas.get(number, {}).items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = _shown(f"={formula} (not calculated)")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield f"{number + 1} | " + " | ".join(cells)


def _shown(value: object) -> str:
    if isinstance(value, str):
        return " ".join(value.splitlines()).replace("|", r"\|")
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a spreadsheet shows
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _letters(column: int) -> str:
    return "" if column < 0 else _letters(column // 26 - 1) + chr(ord("A") + column % 26)


def _uncalculated(sheet: bytes, no_value: re.Pattern[bytes]) -> Formulas:
    formulas: Formulas = {}
    for found in no_value.finditer(sheet):
        tag = sheet[sheet.rfind(b"<c", 0, found.start()) : found.start()]
        is_empty_text = b't="str"' in tag and b"<v" in found[0]
        if (cell := re.search(rb'\br="([A-Z]+)(\d+)"', tag)) and not is_empty_text:
            column = sum((letter - 64) * 26**at for at, letter in enumerate(cell[1][::-1])) - 1
            formulas.setdefault(int(cell[2]) - 1, {})[column] = unescape(found[1].decode())
    return formulas


def _parts(archive: ZipFile) -> dict[str, str]:
    """Where each sheet of an .xlsx lies in it."""
    if not (links := links_of(archive, "xl/workbook.xml")):
        return {}
    sheets = xml_in(archive, "xl/workbook.xml").iter("{*}sheet")
    id = "string(@*[local-name() = 'id'])"
    return {sheet.get("name"): links.get(sheet.xpath(id), "") for sheet in sheets}


def _comments(archive: ZipFile, sheet: str) -> Iterator[str]:
    for part in links_of(archive, sheet).values():
        if part.startswith("xl/comments"):
            for comment in xml_in(archive, part).iter("{*}comment"):
                said = "".join(comment.find("{*}text").itertext())
                yield f"[Comment on {comment.get('ref')}: {_shown(said)}]"
