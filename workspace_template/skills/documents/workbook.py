"""Changing a workbook with openpyxl, without losing its formulas, results or formatting."""

import io
import re
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import formualizer
import openpyxl
from references import parts_of

# What openpyxl may not write back, by a sign of it in a part's name or in its XML.
FRAGILE = {
    "shapes or text boxes": rb"<(\w+:)?(sp|cxnSp|grpSp)[ >]",
    "pictures": rb"xl/media/",
    "charts": rb"xl/charts/chart\d",
    "newer kinds of chart": rb"xl/charts/chartEx",
    "sparklines": rb":sparkline>",
    "slicers or timelines": rb"xl/(slicers|timelines)/",
    "threaded comments": rb"xl/threadedComments/",
    "form controls": rb"xl/(ctrlProps|activeX)/",
    "data connections": rb"xl/(connections\.xml|queryTables/|model/)",
    "embedded files or pictures in cells": rb"xl/(embeddings|richData)/",
    "formulas that spill": rb"xl/metadata\.xml",
    "newer conditional formats": rb"<x14:cfRule ",
    "drop-down lists from other sheets": rb"<x14:dataValidation ",
    "macros": rb"xl/vbaProject\.bin",
}
SWITCHES = (
    *("delete", "overlay", "showLegendKey", "showVal", "showCatName", "showSerName"),
    *("showPercent", "showBubbleSize"),
)


def load(path: str | Path) -> Any:
    path = Path(path).expanduser()
    book = openpyxl.load_workbook(path, rich_text=True, keep_vba=path.suffix.lower() == ".xlsm")
    book.loaded_from = path
    for sheet in book.worksheets:
        for table in (table for table in sheet.tables.values() if table.totalsRowCount):
            _name_table_in_totals(sheet, table)
    return book


def _name_table_in_totals(sheet: Any, table: Any) -> None:
    """Some programs write `[Cost]` for `Costs[Cost]`, which only Excel can calculate."""
    for cell in sheet[table.ref][-1]:
        if isinstance(cell.value, str) and cell.value.startswith("=SUBTOTAL("):
            cell.value = cell.value.replace(",[", f",{table.displayName}[", 1)


def save(book: Any, path: str | Path) -> None:
    """Write it with each formula's result. The original is not replaced if it would lose a part."""
    path = Path(path).expanduser()
    book.calculation.fullCalcOnLoad = True
    for sheet in (*book.worksheets, *book.chartsheets):
        _spell_out_switches(sheet._charts)
    book.save(written := io.BytesIO())
    original = getattr(book, "loaded_from", None)
    if original and (lost := ", ".join(sorted(_features(original) - _features(written)))):
        if path.exists() and path.samefile(original):
            raise SystemExit(
                f"Not saved: {path.name} would lose its {lost}. Save under another name, and tell "
                "the owner."
            )
        print(f"The copy lacks the original's {lost}. Tell the owner.")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(written.getvalue())
        _calculate(draft)
        path.write_bytes(draft.read_bytes())


def _spell_out_switches(charts: list[Any]) -> None:
    """A switch that is left out counts as on, which would hide axes and clutter labels."""
    for part in parts_of([chart._charts for chart in charts]):
        for name in SWITCHES:
            if name in part.__elements__ and getattr(part, name) is None:
                setattr(part, name, False)


def _calculate(path: Path) -> None:
    try:
        summary = formualizer.recalculate_xlsx_file(str(path))["summary"]
    except (RuntimeError, OSError) as error:
        print(f"Formulas show no result until a spreadsheet program opens the file: {error}")
    else:
        if summary["errors"]:
            print(f"Some formulas give errors: {summary['error_summary']}")


def _features(file: Path | io.BytesIO) -> set[str]:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        parts = [n for n in names if re.fullmatch(r"xl/(worksheets|drawings)/\w+\.xml", n)]
        texts = [" ".join(names).encode(), *map(archive.read, parts)]
    return {name for name, sign in FRAGILE.items() if any(re.search(sign, t) for t in texts)}
