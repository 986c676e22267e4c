"""Small files of each kind, made by libraries other than those that read them."""

import base64
import datetime
import io
import struct
import zipfile
from email.message import EmailMessage
from pathlib import Path

from PIL import Image

# LibreOffice saved the .doc and .odt files. forwarded.msg was made with extract-msg's writer.
FILES = Path(__file__).with_name("files")

# A red picture of 64 by 32 pixels. No encoder for HEIC is installed.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAX1tZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAACJpbG9jAAAAAERAAAEAAQAAAAABoQABAAAAAAAAABsAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABo"
    "dmMxAAAAAA5waXRtAAAAAAABAAAA/WlwcnAAAADdaXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEA"
    "GEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAA"
    "AwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQANAAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAAB"
    "AAAAIAAAAAEAAAAAAAAAAv///+AAAAACAAAAEHBpeGkAAAAAAwgICAAAABhpcG1hAAAAAAAAAAEAAQWBAgMFhAAAACNt"
    "ZGF0AAAAFygBrxmA70mlv//ihh/5rWv+v61pj5uA"
)


def saved(document, *arguments, **options):
    document.save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def picture(kind, size=(64, 32), **options):
    return saved(Image.new("RGB", size, "red"), kind, **options)


def archive(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return file.getvalue()


def pdf(*pages, **options):
    """Each page is a line of text, or a function that draws on a canvas."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(None, **options)
    for page in pages:
        if callable(page):
            page(canvas)
        else:
            canvas.drawString(72, 700, page)
        canvas.showPage()
    return canvas.getpdfdata()


def scan(canvas):
    canvas.drawInlineImage(Image.new("RGB", (60, 80), "red"), 0, 0, 595, 842)


def docx(text):
    from docx import Document

    (document := Document()).add_paragraph(text)
    return saved(document)


def pptx(*texts):
    from pptx import Presentation

    deck = Presentation()
    for text in texts:
        slide = deck.slides.add_slide(deck.slide_layouts[6])
        slide.shapes.add_textbox(0, 0, 900_000, 900_000).text = text
        slide.notes_slide.notes_text_frame.text = "Speak slowly"
    return saved(deck)


def xlsx(text):
    from openpyxl import Workbook

    (book := Workbook()).create_sheet("Second")["B2"] = text
    return saved(book)


def xls(text):
    from xlwt import Workbook

    (book := Workbook()).add_sheet("First")
    book.add_sheet("Second").write(1, 1, text)
    return saved(book)


def ledger(rows):
    """A workbook as a spreadsheet program saves one, with shared strings and formulas' values."""
    from xlsxwriter import Workbook

    with Workbook(file := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet("Ledger")
        for row in range(rows):
            day = datetime.date(2026, 1, 1) + datetime.timedelta(row % 365)
            sheet.write_row(row, 0, [day, f"Invoice {row + 1}", "Rent", row + 0.1, "paid"])
            sheet.write_formula(row, 5, f"=D{row + 1}*3", None, (row + 0.1) * 3)
    return file.getvalue()


def open_document(kind, body):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "text", "table", "manifest", "form")
    )
    return archive(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": f"<manifest:manifest {spaces}/>",
            "content.xml": f"<office:document-content {spaces}><office:body><office:{kind}>"
            f"{body}</office:{kind}></office:body></office:document-content>",
        }
    )


def odt(text):
    return open_document("text", f"<text:p>{text}</text:p>")


def ods(text):
    cell = (
        f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    )
    table = f'<table:table table:name="A"><table:table-row>{cell}</table:table-row></table:table>'
    return open_document("spreadsheet", table)


def epub(text):
    return archive(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="b/book.opf"/></container>',
            "b/book.opf": '<package><manifest><item id="a" href="one%20a.xhtml"/></manifest>'
            '<spine><itemref idref="a"/></spine></package>',
            "b/one a.xhtml": f'<?xml version="1.0"?><html><body><p>{text}</p></body></html>',
        }
    )


def rtf(text):
    escaped = "".join(c if c.isascii() else f"\\u{ord(c)}?" for c in text)
    return rf"{{\rtf1\ansi {escaped}\par}}".encode()


def eml(text, **attachments):
    message = EmailMessage()
    message["From"], message["Subject"] = "Kim <kim@example.org>", "The flat"
    message.set_content(text, cte="base64")
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()


def msg(text):
    strings = {0x001A: "IPM.Note", 0x0037: "The flat", 0x1000: text}
    streams = {f"__substg1.0_{id:04X}001F": s.encode("utf-16-le") for id, s in strings.items()}
    listed = (struct.pack("<HHIQ", 0x1F, id, 6, 2 * len(s) + 2) for id, s in strings.items())
    return compound_file(streams | {"__properties_version1.0": bytes(32) + b"".join(listed)})


def compound_file(streams):
    """After Microsoft's [MS-CFB], for up to seven streams of up to 128 bytes.

    Its sectors: the allocation table, the small streams' table, two of entries and two of data.
    """
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def table(*chain, size=128):
        return struct.pack(f"<{size}I", *chain, *[free] * (size - len(chain)))

    def entry(name, kind, sibling, child, start, size):
        fields = name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, sibling, child
        return struct.pack("<64sHBBIII36xIQ", *fields, start, size)

    entries, chains = entry("Root Entry", 5, free, 1, 4, 1024), []
    for at, (name, data) in enumerate(streams.items()):
        entries += entry(
            name, 2, at + 2 if at + 1 < len(streams) else free, free, 2 * at, len(data)
        )
        chains += [2 * at + 1, end] if len(data) > 64 else [end, free]
    contents = b"".join(data.ljust(128, b"\0") for data in streams.values())
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 2, 0, 4096, 1, 1, end, 0
    )
    tables = table(0, size=109) + table(0xFFFFFFFD, end, 3, end, 5, end) + table(*chains)
    return header + tables + entries.ljust(1024, b"\0") + contents.ljust(1024, b"\0")
