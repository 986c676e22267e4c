"""PDFs as a person sees them."""

import io
import re
import textwrap
from itertools import product

import pytest

from assistant.documents.reader import read_bytes
from tests.documents.samples import pdf, scan

pytestmark = pytest.mark.slow


def text_of(*pages, **options):
    return read_bytes(pdf(*pages, **options)).text


def statement(canvas, x=400, heading=True):
    """Column by column, as some programs draw a table, with one figure that ends at `x`."""
    canvas.setFontSize(9)
    rows = [("Date", "Details", "Paid out", "Paid in", "Balance")] * heading
    rows += [("1 May", "Brought forward from April", "", "", "100.00")]
    for column, left in enumerate((50, 110, 365, 440, 510)):
        for number, row in enumerate(rows):
            canvas.drawString(left, 700 - 14 * number, row[column])
    canvas.drawString(50, 660, "2 May")
    canvas.drawString(110, 660, "Kim")
    canvas.drawRightString(x, 660, "50.00")


def cells(line):
    return [cell.strip() for cell in line.split("|")]


@pytest.mark.parametrize(("x", "heading"), [(400, "Paid out"), (470, "Paid in")])
def test_a_figure_stays_under_its_heading(x, heading):
    _, first, *_, last = text_of(lambda canvas: statement(canvas, x)).splitlines()
    assert dict(zip(cells(first), cells(last), strict=True))[heading] == "50.00"


def test_a_page_without_the_heading_keeps_the_same_places():
    lines = text_of(statement, lambda canvas: statement(canvas, 470, heading=False)).splitlines()
    assert abs(lines[-1].index("50.00") - lines[1].index("Paid in")) <= 2


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_table_that_is_turned_on_its_sheet_reads_the_same(angle):
    def turned(canvas):
        canvas.translate(400, 400)
        canvas.rotate(angle)
        canvas.translate(-400, -400)
        statement(canvas)

    assert text_of(turned, pagesize=(800, 800)) == text_of(statement)


@pytest.mark.parametrize("count", [2, 3])
def test_columns_of_prose_are_read_one_after_the_other(count):
    prose = " ".join(f"Clause {n} binds the tenant{' and guests' * (n % 3)}." for n in range(40))
    lines = textwrap.wrap(prose, 100 // count)
    height = len(lines) // count + 1

    def page(canvas):
        canvas.setFontSize(9)
        canvas.drawCentredString(
            297, 780, "Terms and conditions of the lease of the flat at the mill"
        )
        for number in sorted(range(len(lines)), key=lambda n: n % height):  # drawn straight across
            column, row = divmod(number, height)
            canvas.drawString(50 + column * 500 / count, 750 - 12 * row, lines[number])

    assert " ".join(text_of(page).split()).endswith(f"at the mill {prose}")


def test_justified_clauses_in_columns_keep_their_numbers():
    lines = ["The tenant shall pay", "monthly rent without deduction", "to an account named below."]

    def page(canvas):
        for clause, row in product(range(4), range(3)):
            left, y = 50 + 260 * (clause // 2), 700 - 14 * (3 * (clause % 2) + row)
            if row == 0:
                canvas.drawString(left, y, f"{clause + 1}.")
            spare = (200 - canvas.stringWidth(lines[row])) / lines[row].count(" ")
            canvas.drawString(left + 25, y, lines[row], wordSpace=spare)

    clauses = " ".join(f"{number}. {' '.join(lines)}" for number in range(1, 5))
    assert " ".join(text_of(page).split()).endswith(clauses)


def test_a_table_with_long_cells_is_not_taken_for_columns_of_prose():
    def page(canvas):
        for row, who in enumerate(["Kim", "Zoë", "Ali", "Sam"]):
            canvas.drawString(50, 700 - 15 * row, f"Payment received from {who}")
            canvas.drawString(300, 700 - 15 * row, f"Reference number 000{row}")

    assert "from Ali Reference number 0002" in " ".join(text_of(page).split())


def test_a_table_in_small_letters_is_not_either():
    def page(canvas):
        for row in range(4):
            texts = ("rent for the flat in town", f"{row}.00", "due on the third of May")
            for left, text in zip((50, 230, 300), texts, strict=True):
                canvas.drawString(left, 700 - 15 * row, text)

    assert cells(text_of(page).splitlines()[-1])[1:] == ["3.00", "due on the third of May"]


def test_a_form_shows_its_values_beside_their_labels():
    def page(canvas):
        for row, label in enumerate(["Name", "Smoker", "Pets", "Floor"]):
            canvas.drawString(50, 700 - 40 * row, label)
        form = canvas.acroForm
        form.textfield("Zoë Müller", x=150, y=695, height=18)
        form.checkbox(checked=False, x=150, y=655)
        form.checkbox(checked=True, x=150, y=615)
        form.choice("Second", options=["First", "Second"], x=150, y=575, height=18)

    text = " ".join(text_of(page).split())
    assert text.endswith("Name [Zoë Müller] Smoker [ ] Pets [x] Floor [Second]")


def test_what_was_typed_or_noted_on_a_page_is_read():
    def page(canvas):
        canvas.drawString(50, 700, "Deposit")
        canvas.freeTextAnnotation("1,900", "/Helv 12 Tf", Rect=(150, 695, 250, 712))
        canvas.highlightAnnotation("Too high", (48, 695, 95, 712))
        canvas.textAnnotation("Ask Kim", Rect=(400, 400, 420, 420))

    text = " ".join(text_of(page).split())
    assert text.endswith("Deposit [1,900] [Highlighted at “Deposit”: Too high] [Note: Ask Kim]")


def test_pages_have_their_numbers_and_the_printed_ones():
    def preface(canvas):
        canvas.addPageLabel(0, "ROMAN_LOWER")

    assert text_of(preface, "Two").endswith("--- page 2 --- (printed as ii)\nTwo")


@pytest.mark.parametrize("before", [b"\r\n", b"\xef\xbb\xbf", b"Notice: undefined index\n"])
def test_a_pdf_may_start_late(before):
    assert read_bytes(before + pdf("Total: 42")).text.endswith("\nTotal: 42")


def test_a_scan_is_a_picture_even_with_a_stamp_on_it():
    def stamped(canvas):
        scan(canvas)
        canvas.drawString(50, 20, "Scanned with a phone")

    result = read_bytes(pdf("Typed", scan, stamped))
    assert (len(result.images), result.text.count("a scan")) == (2, 2)


async def test_a_long_scan_is_read_in_turns_and_grep_says_that_it_saw_nothing(yabby, model):
    yabby.write("scan.pdf", pdf(*[scan] * 11, pagesize=(100, 50)))
    assert "go on with offset=11" in await yabby.run("Read", file_path="scan.pdf")
    await yabby.run("Read", file_path="scan.pdf", offset=11)
    assert model.last.raw.count(b'"image/jpeg"') == 11
    assert "not be searched in full: scan.pdf" in await yabby.run("Grep", pattern="quince")


async def test_any_page_can_be_looked_at(yabby, model):
    yabby.write("a.pdf", pdf("One", "Two", "Three"))
    assert 'pages="' in await yabby.run("Read", file_path="a.pdf")
    assert await yabby.run("Read", file_path="a.pdf", pages="2-3") == "Page 2.\nPage 3."
    assert model.last.raw.count(b'"image/jpeg"') == 2
    assert "the last is 3" in await yabby.run("Read", file_path="a.pdf", pages="4")
    assert "up to 10" in await yabby.run("Read", file_path="a.pdf", pages="1-900")


def test_a_ticked_box_is_not_taken_for_a_bullet():
    from pypdf import PdfWriter
    from pypdf.generic import NameObject, StreamObject

    # As Word exports Wingdings: its codes stand for private characters.
    writer = PdfWriter(io.BytesIO(pdf("# Yes  * No")))
    (table := StreamObject()).set_data(b"2 beginbfchar <23> <F0FE> <2A> <F0A8> endbfchar")
    font = writer.pages[0]["/Resources"]["/Font"]["/F1"]
    font[NameObject("/ToUnicode")] = writer._add_object(table)
    writer.write(file := io.BytesIO())
    assert read_bytes(file.getvalue()).text.endswith("☑ Yes ☐ No")


@pytest.mark.parametrize(
    ("pages", "hint"),
    [(["a"], ["1"]), (["a", scan], ["1-2"]), (list("abcde"), ["1-3"]), ([scan], [])],
)
async def test_the_hint_names_only_pages_that_are_there_to_see(yabby, pages, hint):
    yabby.write("a.pdf", pdf(*pages))
    assert re.findall(r'pages="(.*)"', await yabby.run("Read", file_path="a.pdf")) == hint
