"""The documents skill's recipes, run as they are written, on the real libraries."""

import ast
import re
from pathlib import Path

import pytest

from tests.features.packages.index import serving
from tests.harness import require

WHEELS = Path(__file__).parents[3] / ".cache/documents"
ORIGINALS = """
import docx, openpyxl, pptx
from openpyxl.chart import LineChart, Reference
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table
from reportlab.pdfgen.canvas import Canvas

book = openpyxl.Workbook()
sheet = book.active
sheet.title = "2026"
sheet.append(["Day", "What", "Cost", "So far"])
sheet.append([None, "Ink", 30, "=SUM(C$2:C2)"])
sheet.append([None, "Pens", 7.5, "=SUM(C$2:C3)"])
sheet.append(["Total", None, "=SUM(C2:C3)"])
sheet["C3"].number_format, sheet["A4"].font = '0.00 "€"', Font(bold=True)
sheet.row_dimensions[4].height = 30
sheet.merge_cells("A4:B4")
sheet.add_table(Table(displayName="Costs", ref="A1:D3"))
sheet.conditional_formatting.add("C2:C3", CellIsRule(">", ["$C$4"], font=Font(italic=True)))
sheet.print_area = "A1:D4"
chart = LineChart()
chart.add_data(Reference(sheet, min_col=3, min_row=2, max_row=3))
sheet.add_chart(chart, "H1")
book.defined_names["Spent"] = DefinedName("Spent", attr_text="'2026'!$C$4")
book.create_sheet("Summary").append(["='2026'!C4", "=Spent*2", '="C4"&C4', "=SUM(Costs[Cost])"])
book.save("expenses.xlsx")

doc = docx.Document()
line = doc.add_paragraph("Due on ")
line.add_run("1 M").bold = True
line.add_run("ay, at noon.")
doc.sections[0].header.paragraphs[0].text = "Sent 1 May"
doc.save("letter.docx")

deck = pptx.Presentation()
deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Draft plan"
deck.save("talk.pptx")

form = Canvas("form.pdf")
form.acroForm.textfield(name="name")
form.showPage()
form.save()
"""
CHECKS = """
import docx, openpyxl, pptx, pypdf, zipfile

sheet = openpyxl.load_workbook("expenses.xlsx")["2026"]
formulas = [sheet[cell].value for cell in ("D3", "D4", "C5")]
assert formulas == ["=SUM(C$2:C3)", "=SUM(C$2:C4)", "=SUM(C2:C4)"]
assert sheet["C4"].number_format == '0.00 "€"' and sheet["A5"].font.bold
assert sheet.row_dimensions[5].height == 30 and str(sheet.merged_cells) == "A5:B5"
assert sheet.tables["Costs"].ref == "A1:D4" and sheet.print_area == "'2026'!$A$1:$D$5"
[formats] = sheet.conditional_formatting
assert (str(formats.sqref), formats.rules[0].formula) == ("C2:C4", ["$C$5"])
assert [chart.series[0].val.numRef.f for chart in sheet._charts] == ["'2026'!$C$2:$C$4"] * 2
results = openpyxl.load_workbook("expenses.xlsx", data_only=True)
assert list(results["Summary"].values) == [(50, 100, "C4", 50)]

doc = docx.Document("letter.docx")
runs = [(run.text, run.bold) for run in doc.paragraphs[0].runs]
assert runs == [("Due on ", None), ("8 June", True), (", at noon.", None)]
assert doc.sections[0].header.paragraphs[0].text == "Sent 8 June"
assert doc.tables[0].cell(0, 1).text == "12.50"

slides = pptx.Presentation("talk.pptx").slides
assert [slide.shapes.title.text for slide in slides] == ["Final plan", "Spending"]

pdf = pypdf.PdfReader("filled.pdf")
assert pdf.get_form_text_fields() == {"name": "Kim"}
assert "Łódź & Kraków" in pdf.pages[1].extract_text() and len(pdf.pages[1].images) == 1

import workbook
with zipfile.ZipFile("expenses.xlsx", "a") as archive:
    archive.writestr("xl/slicers/slicer1.xml", "<slicers/>")
before = open("expenses.xlsx", "rb").read()
try:
    workbook.save(workbook.load("expenses.xlsx"), "expenses.xlsx")
except SystemExit as refusal:
    print(refusal)
assert open("expenses.xlsx", "rb").read() == before
"""
LINES = Path(__file__).with_name("ledger.py").read_text()


async def test_a_home_from_before_the_skill_has_it_too(yabby, model):
    yabby.write(".yabby/.gitignore", "*")  # the workspace was filled long ago
    assert "add_row" in await yabby.run("Skill", skill="documents")
    assert "documents: Write or edit xlsx" in model.last.system


@pytest.mark.slow
async def test_every_recipe_works_after_one_install(yabby, jail):
    require(WHEELS.exists(), "the libraries that .ci/parts/documents.sh downloads")
    (yabby.user_home / "Documents").mkdir()
    yabby.configure(permissions={"writable": ["~/Documents"]})
    skill = await yabby.run("Skill", skill="documents")
    start = re.search(r"`(PYTHONPATH=.*)`", skill)[1]
    names = ast.literal_eval(re.search(r'"python": (\[.*?\])', skill, re.DOTALL)[1])
    with serving() as index:
        for wheel in WHEELS.iterdir():
            name = wheel.name.partition("-")[0].replace("_", "-").lower()
            index.list_file(name, wheel.name, wheel.read_bytes())
        yabby.configure(packages={"python_index": f"{index.url}/simple"})
        assert await yabby.run("Install", python=names) is None
        await yabby.answer()

    async def python(code):
        return await yabby.run(
            "Bash", command=f"cd ~/Documents; {start}\n{code}\nprint('Ran.')\nEOF"
        )

    recipes = re.findall(r"```python\n(.*?)```", skill, re.DOTALL)
    assert len(recipes) == 6
    for code in (ORIGINALS, *recipes):
        assert re.fullmatch(r"(\d replaced\n)?Ran\.\s+\[It .*\]", result := await python(code)), (
            result
        )
    assert re.fullmatch(
        r"Not saved: .* slicers .*\nRan\.\s+\[It .*\]", result := await python(CHECKS)
    ), result
    assert (result := await python(LINES)).startswith("Ran."), result
