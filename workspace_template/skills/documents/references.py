"""Inserting or deleting a row or a column, so that whatever refers to a cell follows that cell."""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from openpyxl.descriptors.serialisable import Serialisable
from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.formula import Tokenizer
from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.worksheet.cell_range import MultiCellRange
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.merge import MergedCellRange

# One end of a range, in three groups: the second is its row, or its column.
ROW = re.compile(r"(\$?[A-Za-z]{0,3}\$?)(\d+)()")
COLUMN = re.compile(r"(\$?)([A-Za-z]{1,3})(\$?\d*)")
LAST_ROW = 1_048_576
LAST_COLUMN = 16_384
GONE = "#REF!"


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


@dataclass
class Shift:
    """A line is a row or, with `columns`, a column. Line `at` is inserted, or deleted."""

    sheet: Any
    at: int
    step: int  # 1 to insert, -1 to delete
    columns: bool = False
    like: int = 0  # the new line's neighbour, whose formats and tables it joins
    in_totals: bool = True  # whether it joins that neighbour's totals and charts too
    broken: list[Any] = field(default_factory=list)  # cells that have lost what they refer to

    def apply(self) -> None:
        book = self.sheet.parent
        for sheet in book.worksheets:
            self._update_cells(sheet)
            self._update_rules(sheet)
            self._update_pivots(sheet)
        for sheet in (*book.worksheets, *book.chartsheets):
            self._update_charts(sheet._charts)
        for owner in (book, *book.worksheets):
            for name in owner.defined_names.values():
                name.attr_text = self.formula(name.attr_text, None)
        self._move_cells()
        self._move_sizes()
        self._move_areas()

    def span(self, first: int, last: int, grows: bool) -> tuple[int, int]:
        """Where the lines from `first` to `last` end up. If none is left, `last` comes first."""
        if self.step < 0:
            return first - (first > self.at), last - (last >= self.at)
        start = first + (first >= self.at)
        end = last + (last >= self.at)
        if grows and first <= self.like <= last:
            start, end = min(start, self.at), max(end, self.at)
        return start, min(end, LAST_COLUMN if self.columns else LAST_ROW)

    def area(self, text: str, grows: bool | None = None) -> str:
        """A cell or a range of this sheet, such as `$B$2:B9`. Any other text stays as it is.

        Unless `grows` says otherwise, a list grows, but no cell and no range along one line.
        """
        start = (COLUMN if self.columns else ROW).fullmatch(text.partition(":")[0])
        end = (COLUMN if self.columns else ROW).fullmatch(text.rpartition(":")[2])
        if not (start and end) or (":" not in text and text.isalpha()):  # a name, such as VAT
            return text
        number: Any = column_index_from_string if self.columns else int
        spell: Any = get_column_letter if self.columns else str
        first, last = number(start[2]), number(end[2])
        if grows is None:
            across = {(corner[1] + corner[3]).replace("$", "") for corner in (start, end)}
            is_list = first != last or (len(across) == 1 and across != {""})
            grows = self.in_totals and ":" in text and is_list
        first, last = self.span(first, last, grows)
        if last < first:
            return GONE
        moved = f"{start[1]}{spell(first)}{start[3]}"
        if ":" in text or first != last:
            moved += f":{end[1]}{spell(last)}{end[3]}"
        return moved

    def formula(self, text: str, on: Any, cell: Any = None) -> str:
        """A formula that stands on the sheet `on`, with or without its `=`."""
        if on is not self.sheet and "!" not in text:
            return text
        tokens = Tokenizer("=" + text.removeprefix("=")).items
        for token in (t for t in tokens if t.type == "OPERAND" and t.subtype == "RANGE"):
            title, mark, area = token.value.rpartition("!")
            named = title.strip("'").replace("''", "'").casefold() == self.sheet.title.casefold()
            if named or (not mark and on is self.sheet):
                running = cell and on is self.sheet and self._is_running_total(area, cell)
                token.value = title + mark + self.area(area, False if running else None)
        return "=" * text.startswith("=") + "".join(token.value for token in tokens)

    def _is_running_total(self, area: str, cell: Any) -> bool:
        """Such as SUM(B$2:B5) in row 5, which must go on ending there."""
        own = rf"{cell.column_letter}\$?\d+" if self.columns else rf"\$?[A-Z]+{cell.row}"
        return self.like < self.at and bool(re.search(f":{own}$", area))

    def _areas(self, ranges: Any) -> str:
        """Where a format or a check applies."""
        moved = (self.area(area, grows=self.in_totals) for area in str(ranges).split())
        return " ".join(area for area in moved if area != GONE)

    def _update_cells(self, sheet: Any) -> None:
        for cell in sheet._cells.values():
            if isinstance(array := cell.value, ArrayFormula):
                array.text = self.formula(array.text, sheet, cell)
                array.ref = self.area(array.ref, False) if sheet is self.sheet else array.ref
            elif cell.data_type == "f" and isinstance(old := cell.value, str):
                cell.value = self.formula(old, sheet, cell)
                if GONE in cell.value and GONE not in old:
                    self.broken.append(cell)

    def _update_rules(self, sheet: Any) -> None:
        """Conditional formats, and checks of what is typed."""
        here = sheet is self.sheet
        formats = sheet.conditional_formatting
        sheet.conditional_formatting = ConditionalFormattingList()
        for group in formats:
            where = self._areas(group.sqref) if here else str(group.sqref)
            for rule in group.rules if where else ():
                rule.formula = [self._rule(text, sheet, group.sqref) for text in rule.formula]
                sheet.conditional_formatting.add(where, rule)
        for check in sheet.data_validations.dataValidation:
            check.formula1 = check.formula1 and self._rule(check.formula1, sheet, check.sqref)
            check.formula2 = check.formula2 and self._rule(check.formula2, sheet, check.sqref)
            check.sqref = self._areas(check.sqref) if here else check.sqref

    def _rule(self, text: str, sheet: Any, where: Any) -> str:
        """A rule is written for its first cell. If that changes, write it for the new first."""
        if sheet is not self.sheet or not where:
            return self.formula(text, sheet)
        first = min(area.min_col if self.columns else area.min_row for area in where)
        if first != self.at or (self.step > 0 and self.like != self.at):
            return self.formula(text, sheet)
        if self.step < 0:
            return self.formula(filled(text, 1, self.columns), sheet)
        return filled(self.formula(text, sheet), -1, self.columns)

    def _update_pivots(self, sheet: Any) -> None:
        for pivot in sheet._pivots:
            source = pivot.cache.cacheSource.worksheetSource
            if source and source.ref and source.sheet == self.sheet.title:
                # Pivot tables may share one source, which must move only once.
                if getattr(source, "moved_by", None) is not self:
                    source.ref, source.moved_by = self.area(source.ref), self
                pivot.cache.refreshOnLoad = True
            if sheet is self.sheet:
                pivot.location.ref = self.area(pivot.location.ref, grows=False)

    def _update_charts(self, charts: list[Any]) -> None:
        """A series names its cells in `f`, some levels down, beside a copy of their values."""
        for part in parts_of([chart._charts for chart in charts]):
            if isinstance(old := getattr(part, "f", None), str):
                part.f = self.formula(old, None)
                part.numCache = part.strCache = None
                if GONE in part.f and GONE not in old:
                    raise SystemExit(f"Not changed: a chart shows {old}.")

    def _move_cells(self) -> None:
        sheet = self.sheet
        if self.step > 0:
            (sheet.insert_cols if self.columns else sheet.insert_rows)(self.at)
        else:
            (sheet.delete_cols if self.columns else sheet.delete_rows)(self.at)
        for cell in sheet._cells.values():
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate

    def _move_sizes(self) -> None:
        """Heights or widths, with what is hidden or grouped. One width may cover many columns."""
        sizes = self.sheet.column_dimensions if self.columns else self.sheet.row_dimensions
        old = list(sizes.values())
        sizes.clear()
        for size in old:
            if self.columns:
                size.reindex()
            lines = (size.min, size.max) if self.columns else (size.index, size.index)
            first, last = self.span(*lines, grows=True)
            if self.columns and first <= last:
                size.index, size.min, size.max = get_column_letter(first), first, last
                sizes[size.index] = size
            elif not self.columns:
                for row in range(first, last + 1):
                    sizes[row] = copy(size)
                    sizes[row].index = row
                    sizes[row].hidden = size.hidden and (self.step < 0 or row != self.at)

    def _move_areas(self) -> None:
        sheet = self.sheet
        merged = (self.area(str(area), grows=False) for area in sheet.merged_cells)
        kept = [MergedCellRange(sheet, area) for area in merged if area != GONE]
        sheet.merged_cells = MultiCellRange([a for a in kept if len(list(a.cells)) > 1])
        for owner in (sheet, *sheet.tables.values()):
            filters = sheet.auto_filter if owner is sheet else owner.autoFilter
            if self.columns and filters and filters.ref:
                self._move_filters(filters)
            for part in parts_of([filters, None if owner is sheet else owner]):
                if getattr(part, "ref", None):
                    moved = self.area(part.ref, grows=True)
                    part.ref = part.ref if moved == GONE else moved
        if sheet.print_area:
            areas = (area.rpartition("!")[2] for area in sheet.print_area.split(","))
            sheet.print_area = [a for area in areas if (a := self.area(area, True)) != GONE]
        line = "col" if self.columns else "row"
        for drawing in (*sheet._charts, *sheet._images):
            for corner in (getattr(drawing.anchor, name, None) for name in ("_from", "to")):
                if corner:  # these count from 0
                    old = getattr(corner, line) + 1
                    setattr(corner, line, self.span(old, old, grows=False)[0] - 1)

    def _move_filters(self, filters: Any) -> None:
        """Each counts its column from the left of the filtered range."""
        left = MultiCellRange(filters.ref).sorted()[0].min_col
        if left <= self.at and not (self.step > 0 and left == self.at):
            gone = self.at - left if self.step < 0 else None
            filters.filterColumn = [own for own in filters.filterColumn if own.colId != gone]
            for own in filters.filterColumn:
                own.colId += self.step * (left + own.colId >= self.at)


def filled(formula: str, by: int, columns: bool = False) -> str:
    """As it would be if it were copied `by` lines on."""
    translator = Translator("=" + formula.removeprefix("="), "A1")
    moved = translator.translate_formula(row_delta=0 if columns else by, col_delta=by * columns)
    return str(moved if formula.startswith("=") else moved[1:])
