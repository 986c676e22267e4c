"""What the model gets from each kind of file."""

import base64
import gzip
import io

import pytest
from PIL import Image, ImageDraw

from assistant.core.errors import ToolError
from assistant.documents.reader import read_bytes
from tests.documents import samples

pytestmark = pytest.mark.slow

WORDS = "Zoë pays 950 € on the 3rd"


def shown(result):
    return [Image.open(io.BytesIO(base64.b64decode(image.data))) for image in result.images]


def is_red(picture, at=(5, 5)):
    red, green, _ = picture.getpixel(at)
    return red > 200 and green < 60


KINDS = ["pdf", "docx", "xlsx", "xls", "pptx", "odt", "ods", "epub", "rtf", "eml", "msg"]


@pytest.mark.parametrize("kind", KINDS)
async def test_a_document_is_read_and_searched_whatever_its_name(yabby, kind):
    yabby.write("in/download.txt", getattr(samples, kind)(WORDS))
    assert WORDS in await yabby.run("Read", file_path="in/download.txt")
    assert await yabby.run("Grep", pattern="Zoë pays 9", path="in") == "in/download.txt"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
async def test_text_is_read_and_searched_in_any_encoding(yabby, encoding):
    plain = "Name;Ort\r\n" * 10_000  # more than is read at once
    yabby.write("in/a.csv", f"{plain}Jörg Müller;Köln\r\n".encode(encoding))
    assert await yabby.run("Read", file_path="in/a.csv", offset=10_001) == "10001\tJörg Müller;Köln"
    found = await yabby.run("Grep", pattern="Köln", path="in", output_mode="content")
    assert found == "in/a.csv:10001:Jörg Müller;Köln"


@pytest.mark.parametrize(
    "text",
    [
        "BMW service",
        "From: me\nSubject: a draft\n\nHi",
        "A PDF starts with %PDF-1.7",
        "received: 3\n",
    ],
)
def test_text_that_starts_like_another_format_stays_text(text):
    assert read_bytes(text.encode()).text == text


def test_word_keeps_its_tables_margins_and_comments():
    from docx import Document

    document = Document()
    document.sections[0].footer.paragraphs[0].text = "IBAN DE12"
    document.add_comment(document.add_paragraph("a_b*c [1]").runs, "Too dear", author="Kim")
    table = document.add_table(2, 3)
    for row, column, text in [(0, 0, "Who"), (0, 1, "Out"), (0, 2, "In"), (1, 2, "50.00")]:
        table.cell(row, column).text = text
    lines = read_bytes(samples.saved(document)).text.splitlines()
    assert {"a_b*c [1]", "| Who | Out | In |", "|  |  | 50.00 |"} <= set(lines)
    assert lines[-2:] == ["[Comment by Kim: Too dear]", "[Footer: IBAN DE12]"]


def test_a_figure_that_a_tracked_change_deleted_does_not_join_the_new_one():
    rtf = rb"{\rtf1\ansi Rent is {\deleted\revauthdel1 900}{\revised 950} a month.\par}"
    for data in rtf, (samples.FILES / "tracked.doc").read_bytes():
        assert "Rent is ~~900~~950 a month." in read_bytes(data).text


def test_a_raised_figure_does_not_join_the_one_before():
    from docx import Document

    paragraph = (document := Document()).add_paragraph()
    for text, is_raised in [("10", False), ("6", True), (" on the 3", False), ("rd", True)]:
        paragraph.add_run(text).font.superscript = is_raised
    assert read_bytes(samples.saved(document)).text == "10^6^ on the 3rd"


def form_field(data):
    marks = f'<w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar>'
    return f'{marks}</w:r><w:r><w:fldChar w:fldCharType="end"/>'


def test_word_keeps_its_hyphens_symbols_and_what_was_ticked():
    from docx import Document
    from docx.oxml import ns, parse_xml

    entries = '<w:listEntry w:val="6 months"/><w:listEntry w:val="A year"/>'
    runs = {
        "<w:t>10</w:t><w:noBreakHyphen/><w:t>12</w:t>": "10-12",
        '<w:t>5</w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t>': "5μg",
        '<w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>£5</w:t>': "≤5",
        '<w:sym w:font="Wingdings" w:char="F0FE"/>': "☑",
        "<w:rPr><w:vanish/></w:rPr><w:t>Old rent</w:t>": "(hidden: Old rent)",
        form_field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'): "[x]",
        form_field('<w:checkBox><w:default w:val="0"/></w:checkBox>'): "[ ]",
        form_field(f'<w:ddList><w:result w:val="1"/>{entries}</w:ddList>'): "[A year]",
    }
    document = Document()
    for run in reversed(runs):
        paragraph = parse_xml(f"<w:p {ns.nsdecls('w')}><w:r>{run}</w:r></w:p>")
        document.element.body.insert(0, paragraph)
    assert read_bytes(samples.saved(document)).text.split("\n\n") == list(runs.values())


def test_a_message_enclosed_in_an_outlook_file_is_read():
    text = read_bytes((samples.FILES / "forwarded.msg").read_bytes()).text
    assert text.endswith(
        "See below.\n\n--- enclosed message ---\nSubject: The flat\n\nZoë pays 950 €"
    )


def test_each_message_of_a_mailbox_is_decoded():
    start = b"From kim@example.org Mon Jan  4 09:00:00 2027\n"
    text = read_bytes(b"\n".join(start + samples.eml(body) for body in ("Hello", WORDS))).text
    first, second = text.split("--- message 2 of 2 ---")
    assert "Hello" in first and WORDS in second


def test_slides_are_numbered_and_have_their_notes():
    text = read_bytes(samples.pptx("One", "Two")).text
    assert " ".join(text.split()).endswith("--- slide 2 --- Two > Speak slowly")


def test_a_workbook_gives_dates_and_the_values_of_formulas():
    assert read_bytes(samples.ledger(1)).text.splitlines() == [
        "--- sheet Ledger, A1:F1 ---",
        "row | A | B | C | D | E | F",
        "1 | 2026-01-01 | Invoice 1 | Rent | 0.1 | paid | 0.3",
    ]


def test_a_workbook_keeps_places_comments_and_formulas_that_have_no_value_yet():
    from openpyxl import Workbook
    from openpyxl.comments import Comment

    sheet = (book := Workbook()).active
    sheet["B3"], sheet["D3"], sheet["A5"] = "a|b", "#N/A", "=IF(B3<2,1,0)"
    sheet["B3"].comment = Comment("Ask Kim", "me")
    book.create_sheet("Old").sheet_state = "hidden"
    assert read_bytes(samples.saved(book)).text.splitlines()[3:] == [
        r"3 |  | a\|b |  | #N/A",
        "5 | =IF(B3<2,1,0) (not calculated)",
        "[Comment on B3: Ask Kim]",
        "--- sheet Old (hidden), empty ---",
    ]


def test_the_0_that_a_library_gives_every_formula_is_not_taken_for_its_value():
    from xlsxwriter import Workbook

    with Workbook(file := io.BytesIO()) as book:
        book.add_worksheet().write_row(0, 0, [0, "=A1+5"])
    assert read_bytes(file.getvalue()).text.endswith("1 | 0 | =A1+5 (not calculated)")


def test_a_0_beside_other_results_is_a_result():
    from xlsxwriter import Workbook

    with Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_formula("A1", "=2+3", value=5)
        sheet.write_formula("B1", "=A1-5", value=0)
    assert read_bytes(file.getvalue()).text.endswith("1 | 5 | 0")


def test_saved_mail_comes_with_its_attachments_even_after_a_bad_one():
    text = read_bytes(samples.eml("Hello", bad=b"%PDF-1.4", lease=samples.docx(WORDS))).text
    assert "From: Kim <kim@example.org>" in text and "damaged PDF" in text
    assert text.endswith(f"--- attachment lease ---\n{WORDS}")


def test_an_archive_is_listed():
    assert "tax/2026.csv (3 bytes" in read_bytes(samples.archive({"tax/2026.csv": "a;b"})).text


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: samples.pdf(WORDS, encrypt="secret"), "password"),
        (lambda: samples.compound_file({"EncryptedPackage": b"x"}), "password"),
        (lambda: samples.docx(WORDS)[:2000], "damaged"),
        (lambda: gzip.compress(b"words", mtime=0), "(?i)gzip"),
        (lambda: samples.picture("png")[:60], "damaged"),
    ],
)
def test_what_cannot_be_read_is_named(make, cause):
    with pytest.raises(ToolError, match=cause):
        read_bytes(make())


@pytest.mark.parametrize("kind", ["heic", "avif", "jpeg", "png", "webp", "gif", "bmp", "tiff"])
def test_a_picture_is_known_by_its_content(kind):
    result = read_bytes(samples.HEIC if kind == "heic" else samples.picture(kind))
    assert [(one.size, is_red(one)) for one in shown(result)] == [((64, 32), True)]


def test_a_photo_is_turned_upright():
    (exif := Image.Exif())[0x0112] = 6
    assert shown(read_bytes(samples.picture("jpeg", exif=exif)))[0].size == (32, 64)


def test_a_tall_screenshot_keeps_its_width_to_its_last_line():
    screenshot = Image.new("RGB", (1170, 12_000), "white")
    ImageDraw.Draw(screenshot).rectangle((0, 11_990, 1170, 12_000), "red")
    parts = shown(read_bytes(samples.saved(screenshot, "png")))
    assert {part.width for part in parts} == {1170}
    assert sum(part.height for part in parts) > 12_000
    assert is_red(parts[-1], (5, parts[-1].height - 1))


async def test_a_200_megapixel_photo_is_shown_whole_and_then_closer(yabby, model):
    yabby.write("big.jpg", samples.saved(Image.new("L", (16_320, 12_240)), "jpeg"))
    assert "offset=2" in await yabby.run("Read", file_path="big.jpg")
    assert model.last.raw.count(b'"image/jpeg"') == 1
    await yabby.run("Read", file_path="big.jpg", offset=2)
    assert model.last.raw.count(b'"image/jpeg"') == 10


@pytest.mark.parametrize("name", ["form.odt", "form.doc"])
def test_a_form_keeps_its_ticks_and_choices(name):
    text = read_bytes((samples.FILES / name).read_bytes()).text
    assert text.startswith("Pets [x].\n\nSmoker [ ].\n\nTerm [A year].")


@pytest.mark.parametrize(
    ("code", "data", "shown"),
    [
        ("FORMCHECKBOX", r"\fftype1\ffres25\fftypetxt0{\*\ffname A}\ffdefres1", "[x]"),
        ("FORMCHECKBOX", r"\fftype1\ffres1{\*\ffname A}\ffdefres0", "[x]"),
        ("FORMCHECKBOX", r"\fftype1\ffres0{\*\ffname A}\ffdefres1", "[ ]"),
        ("FORMCHECKBOX", "", "[a box; the file does not say if it is ticked]"),
        ("FORMDROPDOWN", r"\fftype2\ffres1{\*\ffl Bern}{\*\ffl Z\'fcrich}", "[Zürich]"),
    ],
)
def test_a_form_in_rtf_keeps_its_ticks_and_choices(code, data, shown):
    field = r"{\field{\*\fldinst {%s }{\*\formfield{%s}}}{\fldrslt }}" % (code, data)  # noqa: UP031
    text = read_bytes((r"{\rtf1\ansi A " + field + " B " + field + r"\par}").encode()).text
    assert text.startswith(f"A {shown} B {shown}\n")


def test_the_controls_of_an_open_document_form_show_their_values():
    controls = """<office:forms><form:form>
        <form:checkbox xml:id="a" form:label="Cat" form:current-state="checked"/>
        <form:checkbox xml:id="b" form:label="Dog"/>
        <form:radio xml:id="c" form:label="Monthly" form:current-selected="true"/>
        <form:listbox xml:id="d"><form:option form:label="Bern"/>
            <form:option form:label="Chur" form:current-selected="true"/></form:listbox>
        <form:text xml:id="e" form:current-value="Kim Lee"/></form:form></office:forms>"""
    drawing = 'xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"'
    on_page, *in_line = (f'<draw:control {drawing} draw:control="{id}"/>' for id in "eabcd")
    body = f"{controls}{on_page}<text:p>{', '.join(in_line)}</text:p>"
    text = read_bytes(samples.open_document("text", body)).text
    assert text == "[Kim Lee]\n\n[x] Cat, [ ] Dog, [x] Monthly, [Chur]"


def test_a_form_that_cannot_be_read_says_so():
    control = '<draw:control xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"/>'
    assert "It has form fields" in read_bytes(samples.odt(f"Pets {control}")).text
