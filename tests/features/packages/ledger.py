"""Run in the sandbox: a ledger that the skill changed must equal one that was made that way."""

import openpyxl
from lines import add_column, add_row, delete_column, delete_row
from openpyxl.formatting.rule import FormulaRule
from openpyxl.worksheet.table import Table
from workbook import load, save

COSTS = [10, 200, 3000, 40000]


def ledger(costs, notes=False):
    """`notes` puts one more column before the costs."""
    cost, balance = "CD" if notes else "BC"
    end = "F" if notes else "E"
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["What", *["Note"] * notes, "Cost", "Balance", "So far", "Share"])
    last = len(costs) + 1
    for row, amount in enumerate(costs, 2):
        carried = f"={balance}{row - 1}+{cost}{row}" if row > 2 else f"={cost}2"
        formulas = carried, f"=SUM({cost}$2:{cost}{row})", f"={cost}{row}/{cost}${last + 1}"
        sheet.append(["Ink", *[None] * notes, amount, *formulas])
    sheet.append(["Total", *[None] * notes, f"=SUM({cost}2:{cost}{last})"])
    sheet.add_table(Table(displayName="Costs", ref=f"A1:{end}{last}"))
    sheet.conditional_formatting.add(f"{cost}2:{cost}{last}", FormulaRule([f"{cost}2>50"]))
    sheet.column_dimensions[cost].width = 30
    sheet.row_dimensions[last + 1].height = 40
    sheet.print_area = f"A1:{end}{last + 1}"
    book.create_sheet("Summary")["A1"] = f"=Sheet!{cost}{last + 1}"
    return reopened(book)


def reopened(book):
    save(book, "ledger.xlsx")
    return load("ledger.xlsx")


def facts(book):
    sheet = book.active
    table = sheet.tables["Costs"]
    return [
        [list(own.values) for own in book],
        (table.ref, table.autoFilter.ref, table.column_names, sheet.print_area),
        [(str(own.sqref), own.rules[0].formula) for own in sheet.conditional_formatting],
        [name for name, own in sheet.column_dimensions.items() if own.width == 30],
        [row for row, own in sheet.row_dimensions.items() if own.height],
    ]


def check(book, expected):
    for got, wanted in zip(facts(reopened(book)), facts(expected), strict=True):
        assert got == wanted, (got, wanted)


for place in range(len(COSTS) + 1):
    add_row((book := ledger(COSTS)).active, after=place + 1, values={"A": "Ink", "B": 5})
    check(book, ledger([*COSTS[:place], 5, *COSTS[place:]]))
for place in range(len(COSTS)):
    delete_row((book := ledger(COSTS)).active, place + 2)
    check(book, ledger(COSTS[:place] + COSTS[place + 1 :]))
add_column((book := ledger(COSTS)).active, after="A", values={1: "Note"})
check(book, ledger(COSTS, notes=True))
delete_column((book := ledger(COSTS, notes=True)).active, "B")
check(book, ledger(COSTS))

for delete, line in ((delete_row, 6), (delete_column, "B")):
    try:
        delete(ledger(COSTS).active, line)
    except SystemExit as refusal:
        assert "would show #REF!" in str(refusal)
    else:
        raise AssertionError("A formula lost its cell.")

for in_totals, total in ((True, "=SUM(A1:C1)"), (False, "=SUM(A1:B1)")):
    sheet = openpyxl.Workbook().active
    sheet.append([1, 2, "=SUM(A1:B1)"])
    add_column(sheet, after="B", values={1: 3}, in_totals=in_totals)
    assert sheet["D1"].value == total

sheet = openpyxl.Workbook().active  # a list without numbers has only one heading
for row in (["Name", "Town"], ["Kim", "Oslo"], ["Guests", "=COUNTA(A2:A2)"]):
    sheet.append(row)
add_row(sheet, after=2, values={"A": "Jo"})
assert (sheet["B3"].value, sheet["B4"].value) == (None, "=COUNTA(A2:A3)")
