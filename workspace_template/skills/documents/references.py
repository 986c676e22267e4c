"""Inserting a row as a spreadsheet program does: whatever refers to the rows below follows them."""

import re
from collections.abc import Iterator
from typing import Any

from openpyxl.descriptors.serialisable import Serialisable
from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.formula import Tokenizer
from openpyxl.worksheet.cell_range import MultiCellRange
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.merge import MergedCellRange

AREA = re.compile(r"(\$?[A-Za-z]{0,3}\$?)(\d+)(?::(\$?[A-Za-z]{0,3}\$?)(\d+))?")
LAST_ROW = 1_048_576


def parts_of(whole: Any) -> Iterator[Any]:
    """Each of openpyxl's objects in a tree of them, once."""
    pending = [whole]
    seen = set()
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, Serialisable) and id(part) not in seen:
            seen.add(id(part))
            pending += vars(part).values()
            yield part


class Insertion:
    """Of one row below row `after`. A list that ends on that row grows to include the new one."""

    def __init__(self, sheet: Any, after: int) -> None:
        self.sheet = sheet
        self.after = after

    def apply(self) -> None:
        book = self.sheet.parent
        for sheet in book.worksheets:
            self._update_formulas(sheet)
        for sheet in (*book.worksheets, *book.chartsheets):
            self._update_charts(sheet._charts)
        for owner in (book, *book.worksheets):
            for name in owner.defined_names.values():
                name.attr_text = self.formula(name.attr_text, None)
        self._move_rows()

    def area(self, text: str, grows: bool = True) -> str:
        """A cell or a range of this sheet, such as `$B$2:B9`. Any other text stays as it is."""
        if not (found := AREA.fullmatch(text)):
            return text
        left, top, right, bottom = found.groups()
        start = f"{left}{int(top) + (int(top) > self.after)}"
        if not bottom:
            return start
        is_list = top != bottom or left.strip("$") == right.strip("$")
        moves = int(bottom) > self.after or (int(bottom) == self.after and grows and is_list)
        return f"{start}:{right}{min(int(bottom) + moves, LAST_ROW)}"

    def formula(self, text: str, on: Any, row: int = 0) -> str:
        """A formula that stands in `row` of the sheet `on`, with or without its `=`."""
        tokens = Tokenizer("=" + text.removeprefix("=")).items
        for token in (t for t in tokens if t.type == "OPERAND" and t.subtype == "RANGE"):
            title, mark, area = token.value.rpartition("!")
            named = title.strip("'").replace("''", "'").casefold() == self.sheet.title.casefold()
            if named or (not mark and on is self.sheet):
                # A running total, such as SUM(B$2:B5) in row 5, ends on its own row.
                running = on is self.sheet and row == self.after and not area.endswith(f"${row}")
                token.value = title + mark + self.area(area, grows=not running)
        return "=" * text.startswith("=") + "".join(token.value for token in tokens)

    def _areas(self, ranges: Any) -> str:
        """Where a format or a check applies. The new row gets those of the row above it."""
        spelt = (area if ":" in area else f"{area}:{area}" for area in str(ranges).split())
        grown = (
            re.sub(rf"(?<=[A-Z]){self.after}$", str(self.after + 1), self.area(a)) for a in spelt
        )
        return " ".join(grown)

    def _update_formulas(self, sheet: Any) -> None:
        here = sheet is self.sheet
        for cell in sheet._cells.values():
            if isinstance(array := cell.value, ArrayFormula):
                array.text = self.formula(array.text, sheet, cell.row)
                array.ref = self.area(array.ref, grows=False) if here else array.ref
            elif cell.data_type == "f" and isinstance(cell.value, str):
                cell.value = self.formula(cell.value, sheet, cell.row)
        formats, sheet.conditional_formatting = (
            sheet.conditional_formatting,
            ConditionalFormattingList(),
        )
        for group in formats:
            for rule in group.rules:
                rule.formula = [self.formula(text, sheet) for text in rule.formula]
                where = self._areas(group.sqref) if here else str(group.sqref)
                sheet.conditional_formatting.add(where, rule)
        for check in sheet.data_validations.dataValidation:
            check.formula1 = check.formula1 and self.formula(check.formula1, sheet)
            check.formula2 = check.formula2 and self.formula(check.formula2, sheet)
            check.sqref = self._areas(check.sqref) if here else check.sqref
        for pivot in sheet._pivots:
            source = pivot.cache.cacheSource.worksheetSource
            if source and source.ref and source.sheet == self.sheet.title:
                # Pivot tables may share one source, which must move only once.
                if getattr(source, "moved_by", None) is not self:
                    source.ref, source.moved_by = self.area(source.ref), self
                pivot.cache.refreshOnLoad = True

    def _update_charts(self, charts: list[Any]) -> None:
        """A series names its cells in `f`, some levels down, beside a copy of their values."""
        for part in parts_of([chart._charts for chart in charts]):
            if isinstance(getattr(part, "f", None), str):
                part.f = self.formula(part.f, None)
                part.numCache = part.strCache = None

    def _move_rows(self) -> None:
        sheet = self.sheet
        sheet.insert_rows(self.after + 1)
        for cell in sheet._cells.values():
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate
        for row in sorted((r for r in sheet.row_dimensions if r > self.after), reverse=True):
            moved = sheet.row_dimensions.pop(row)
            moved.index = row + 1
            sheet.row_dimensions[row + 1] = moved
        merged = (self.area(str(area), grows=False) for area in sheet.merged_cells)
        sheet.merged_cells = MultiCellRange([MergedCellRange(sheet, area) for area in merged])
        tables = list(sheet.tables.values())
        for part in (sheet.auto_filter, *tables, *(table.autoFilter for table in tables)):
            if part is not None and part.ref:
                part.ref = self.area(part.ref)
        if sheet.print_area:
            sheet.print_area = self.formula(sheet.print_area, sheet)
        for drawing in (*sheet._charts, *sheet._images):
            for corner in (getattr(drawing.anchor, name, None) for name in ("_from", "to")):
                if corner and corner.row >= self.after:  # these count from 0
                    corner.row += 1
