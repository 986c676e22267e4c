"""A cell means to the model what it means on the screen."""

import datetime

import pytest

from assistant.documents.formats.numbers import formatter, plain
from assistant.documents.reader import read_bytes
from tests.documents import samples


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.07755, "0.0%", "7.755%"),
        (19, '0"%"', "19%"),
        (-1234.5, r'"$"#,##0.00_);[Red]\("$"#,##0.00\)', "-$1234.5"),
        (5, r'_-* #,##0.00\ [$€-407]_-;\-* #,##0.00\ [$€-407]_-;_-* "-"??_-;_-@_-', "5 €"),
        (1067, "00000", "01067"),
        (40_004, r"00\-00\-00", "04-00-04"),
        (12, 'General "kg"', "12 kg"),
        (1_234_567, '#,##0,"k"', "1234567"),
        (0, '"Yes";;"No"', "0"),
        (1.5, "# ?/?", "1.5"),
        (125, "?/?", "125"),
        (0.5, ".00", "0.5"),
        (-0.05, "+0%;-0%", "-5%"),
        (-5, '0 "CR";0 "DR"', "-5 DR"),
        (1234.5, r'#\ ##0.00\ "zł"', "1234.5 zł"),
        (5_551_234_567, "(###) ###-####", "(555) 123-4567"),
        (4_111_111_111_111_111.0, "0", "4111111111111111"),
    ],
)
def test_a_number_keeps_its_sign_unit_and_every_digit(value, code, shown):
    assert (formatter(code) or plain)(value) == shown


def xlsx():
    from openpyxl import Workbook

    sheet = (book := Workbook()).active
    sheet["B2"], sheet["C2"], sheet["B4"] = 0.19, 1067, datetime.date(2026, 3, 4)
    sheet["B2"].number_format, sheet["C2"].number_format = "0%", "00000"
    sheet["B4"].hyperlink = "https://example.org/a"
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["C"].hidden = True
    return samples.saved(book)


def xls():
    from xlwt import Workbook, easyxf

    sheet = (book := Workbook()).add_sheet("Sheet")
    sheet.write(1, 1, 0.19, easyxf(num_format_str="0%"))
    sheet.write(1, 2, 1067, easyxf(num_format_str="00000"))
    sheet.write(3, 1, datetime.date(2026, 3, 4), easyxf(num_format_str="d/m/yy"))
    sheet.row(3).hidden = sheet.col(2).hidden = True
    return samples.saved(book)


def ods():
    def cell(kind, value, text):
        name = "date-value" if kind == "date" else "value"
        attributes = f'office:value-type="{kind}" office:{name}="{value}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    def row(cells="", attributes=""):
        return f"<table:table-row {attributes}><table:table-cell/>{cells}</table:table-row>"

    hidden = 'table:visibility="collapse"'
    return samples.open_document(
        "spreadsheet",
        '<table:table table:name="Sheet"><table:table-column table:number-columns-repeated="2"/>'
        f"<table:table-column {hidden}/>{row()}"
        f"{row(cell('percentage', 0.19, '19%') + cell('float', 1067, '01067'))}{row()}"
        f"{row(cell('date', '2026-03-04', '4/3/26'), hidden)}</table:table>",
    )


@pytest.mark.slow
@pytest.mark.parametrize("make", [xlsx, xls, ods])
def test_formats_and_what_is_hidden_show_in_each_kind_of_workbook(make):
    lines = read_bytes(make()).text.splitlines()
    assert lines[1:4] == [
        "row | A | B | C (hidden)",
        "2 |  | 19% | 01067",
        "4 (hidden) |  | 2026-03-04",
    ]
    assert lines[4:] == ["[Link on B4: https://example.org/a]"] * (make is xlsx)


@pytest.mark.slow
async def test_a_match_comes_with_its_sheet_and_the_names_of_its_columns(yabby):
    from openpyxl import Workbook

    book = Workbook()
    for title, rows in {
        "May": [("Who", "Paid"), ("Ada", 1), ("Kim", 2), ("Kim", 3)],
        "June": [("Who", "Owes"), ("Ada", 4)],
        "July": [("Kim", 5)],
    }.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    yabby.write("a.xlsx", samples.saved(book))
    search = {"pattern": "Kim", "output_mode": "content"}
    found = (await yabby.run("Grep", **search)).splitlines()
    assert found == [
        "a.xlsx-3---- sheet May, A1:B4 ---",
        "a.xlsx-5-1 | Who | Paid",
        "a.xlsx:7:3 | Kim | 2",
        "a.xlsx:8:4 | Kim | 3",
        "a.xlsx-13---- sheet July, A1:B1 ---",
        "a.xlsx:15:1 | Kim | 5",
    ]
    assert (await yabby.run("Grep", **search, head_limit=1)).splitlines()[:-1] == found[:3]
