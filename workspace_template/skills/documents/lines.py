"""Adding and deleting a workbook's rows and columns, as a careful person would."""

import re
from contextlib import suppress
from copy import copy
from typing import Any

from openpyxl.formula import Tokenizer
from openpyxl.formula.translate import TranslatorError
from openpyxl.utils import column_index_from_string, range_boundaries
from openpyxl.worksheet.table import TableColumn
from references import GONE, Shift, filled


def add_row(sheet: Any, after: int, values: dict[str, Any]) -> None:
    """Insert a row like row `after`, with `values` by column. Below a heading, like the next."""
    new = after + 1
    on_top = after == 0 or _is_heading(sheet, after)
    # A balance that builds on the row above must build on the new row.
    chained = _chained(sheet, new + on_top)
    Shift(sheet, new, 1, like=new if on_top else after).apply()
    for model in sheet[new + 1 if on_top else after]:
        _copy(model, sheet.cell(new, model.column), -1 if on_top else 1)
    for column in chained:
        below = sheet.cell(new + 1 + on_top, column)
        if not on_top:
            below.value = _repoint(below.value, after, new)
        sheet.cell(below.row - 1, column).value = filled(below.value, -1)
    for column, value in values.items():
        _enter(sheet[f"{column}{new}"], value)


def delete_row(sheet: Any, row: int) -> None:
    """A balance that built on the row then builds on the one before."""
    for table in sheet.tables.values():
        _, top, _, bottom = range_boundaries(table.ref)
        if row == top or (top < row <= bottom and bottom - top <= 1 + (table.totalsRowCount or 0)):
            raise SystemExit(f"Not changed: the table {table.name} needs its heading and one row.")
    heirs = {column: sheet.cell(row, column) for column in _chained(sheet, row + 1)}
    shift = Shift(sheet, row, -1)
    for column, old in heirs.items():
        if _has_formula(old):  # its references to its own row now mean the row that moves up
            sheet.cell(row + 1, column).value = _repoint(old.value, row, row + 1)
    shift.apply()
    _refuse_if_broken(shift)


def add_column(sheet: Any, after: str, values: dict[int, Any], in_totals: bool = False) -> None:
    """Insert a column that looks like column `after`, with `values` by row.

    With `in_totals` it is one more of that kind, such as a month: it gets that column's formulas,
    and sums and charts that end there grow.
    """
    left = column_index_from_string(after)
    Shift(sheet, left + 1, 1, columns=True, like=left, in_totals=in_totals).apply()
    for model in sheet[after]:
        _copy(model, sheet.cell(model.row, left + 1), int(in_totals), columns=True)
    for row, value in values.items():
        _enter(sheet.cell(row, left + 1), value)
    for table in sheet.tables.values():
        first, top, last, _ = range_boundaries(table.ref)
        if first <= left < last:
            heading = sheet.cell(top, left + 1)
            number = max(column.id for column in table.tableColumns) + 1
            name = str(heading.value or f"Column{number}")
            if name.casefold() in map(str.casefold, table.column_names):
                raise SystemExit(f"Not changed: the table {table.name} has a column {name}.")
            if table.headerRowCount:
                _enter(heading, name)
            table.tableColumns.insert(left + 1 - first, TableColumn(id=number, name=name))


def delete_column(sheet: Any, column: str) -> None:
    at = column_index_from_string(column)
    for table in sheet.tables.values():
        first, _, last, _ = range_boundaries(table.ref)
        if first <= at <= last:
            name = table.tableColumns.pop(at - first).name
            cells = (cell for other in sheet.parent.worksheets for cell in other._cells.values())
            users = (cell for cell in cells if _has_formula(cell) and f"[{name}]" in cell.value)
            if first == last or any(c.parent is not sheet or c.column != at for c in users):
                raise SystemExit(f"Not changed: the table {table.name} or a formula needs {name}.")
    shift = Shift(sheet, at, -1, columns=True)
    shift.apply()
    _refuse_if_broken(shift)


def _has_formula(cell: Any) -> bool:
    return cell.data_type == "f" and isinstance(cell.value, str)


def _is_heading(sheet: Any, row: int) -> bool:
    """All text, and either bold or with no more than a title above it."""
    cells = [cell for cell in sheet[row] if cell.value is not None]
    if {cell.data_type for cell in cells} != {"s"}:
        return False
    above = sum(cell.value is not None for cell in sheet[row - 1]) if row > 1 else 0
    return all(cell.font.bold for cell in cells) or above < min(len(cells), 2)


def _chained(sheet: Any, row: int) -> list[int]:
    """The columns where the row's formula is filled down and refers to the row above."""
    columns = []
    for cell in filter(_has_formula, sheet[row] if 1 < row <= sheet.max_row else ()):
        if _repoint(cell.value, row - 1, row) != cell.value:
            for by in (1, -1):
                with suppress(TranslatorError):  # there is no row 0
                    if sheet.cell(row + by, cell.column).value == filled(cell.value, by):
                        columns.append(cell.column)
                        break
    return columns


def _repoint(formula: str, old: int, new: int) -> str:
    """With row `new` wherever it names a cell of its own sheet in row `old` without a `$`."""
    tokens = Tokenizer(formula).items
    for token in (t for t in tokens if t.subtype == "RANGE" and "!" not in t.value):
        token.value = re.sub(rf"(^|:)(\$?[A-Z]{{1,3}}){old}(?=:|$)", rf"\1\g<2>{new}", token.value)
    return "=" + "".join(token.value for token in tokens)


def _copy(model: Any, cell: Any, by: int, columns: bool = False) -> None:
    """Its look and, unless `by` is 0, its formula."""
    cell._style = copy(model._style)
    if by > 0 and _has_formula(model):
        cell.value = filled(model.value, by, columns)
    elif by < 0 and _has_formula(model):  # it may build on an opening balance, which did not move
        cell.value = _repoint(model.value, model.row, cell.row)


def _enter(cell: Any, value: Any) -> None:
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"  # a receipt's text is never a formula


def _refuse_if_broken(shift: Shift) -> None:
    left = [c for c in shift.broken if c.parent._cells.get((c.row, c.column)) is c]
    if names := [f"{c.parent.title}!{c.coordinate}" for c in left if GONE in c.value]:
        raise SystemExit(f"Not changed: afterwards {', '.join(names[:10])} would show {GONE}.")
