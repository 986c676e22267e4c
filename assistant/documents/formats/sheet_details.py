"""What the library that reads cells leaves out: formats, what is hidden, comments and links."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from html import unescape
from itertools import repeat
from typing import BinaryIO
from zipfile import ZipFile

from lxml import etree

from assistant.documents.formats.archives import links_of, xml_in
from assistant.documents.formats.numbers import Formatter, formatter

Formats = dict[int, Formatter]
Formulas = dict[int, dict[int, str]]


@dataclass(slots=True)
class Row:
    hidden: bool = False
    formats: Formats = field(default_factory=dict)  # by column
    texts: dict[int, str] = field(default_factory=dict)  # by column, in place of the value


@dataclass
class Details:
    """Of one sheet. Rows and columns count from 0."""

    rows: Iterator[Row] = field(default_factory=lambda: iter(()))  # worked out as they are read
    hidden_columns: set[int] = field(default_factory=set)
    uncalculated: Formulas = field(default_factory=dict)  # by row and column
    notes: Iterable[str] = ()  # complete once the rows have been read


def of_workbook(file: BinaryIO, archive: ZipFile | None) -> Callable[[str], Details]:
    """Gives a sheet's details by its name."""
    if not archive:
        with suppress(Exception):  # its library is stricter than the one that reads the cells
            return _Xls(file).details
    elif "xl/workbook.xml" in archive.namelist():
        return _Xlsx(archive).details
    elif "content.xml" in archive.namelist():
        return _Ods(archive).details
    return lambda _: Details(notes=["In this file, % and currency signs could not be read."])


def letters(column: int) -> str:
    return "" if column < 0 else letters(column // 26 - 1) + chr(ord("A") + column % 26)


def _column(name: bytes) -> int:
    number = 0
    for letter in name:
        number = number * 26 + letter - ord("A") + 1
    return number - 1


class _Xlsx:
    """A sheet is searched with patterns: an XML parser takes seconds over a large one."""

    # Those that a file does not spell out. Which currency 5 to 8 show depends on the computer.
    BUILT_IN = (("9", "0%"), ("10", "0.00%"))
    # As a library leaves a formula that no spreadsheet program has calculated yet.
    NO_VALUE = re.compile(rb"<f\b[^>]*>([^<]+)</f>(?:<v\s*/>|<v></v>)?</c>")
    # Some write a 0 instead, and ask for the workbook to be calculated when it is opened.
    NO_VALUE_OR_0 = re.compile(rb"<f\b[^>]*>([^<]+)</f>(?:<v\s*/>|<v>0?</v>)?</c>")
    RESULT = re.compile(rb"</f><v>(?!0?<)")  # one shows that a sheet's zeros are results too
    ROW = re.compile(rb"<(?:\w+:)?row\b([^>]*)>")
    HIDDEN = re.compile(rb'\bhidden="(?:1|true)"')

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        book = xml_in(archive, "xl/workbook.xml")
        links = links_of(archive, "xl/workbook.xml")
        self.parts = {one.get("name"): links.get(_id(one)) for one in book.iter("{*}sheet")}
        self.is_stale = bool(book.xpath("*[@fullCalcOnLoad = '1']"))
        self.formats = self._formats() if "xl/styles.xml" in archive.namelist() else {}

    def _formats(self) -> Formats:
        """By the number of the style."""
        styles = xml_in(self.archive, "xl/styles.xml")
        codes = dict(self.BUILT_IN)
        for own in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[own.get("numFmtId")] = own.get("formatCode", "")
        used = (codes.get(one.get("numFmtId"), "") for one in styles.iterfind("{*}cellXfs/{*}xf"))
        return {number: shown for number, code in enumerate(used) if (shown := formatter(code))}

    def details(self, name: str) -> Details:
        if not (part := self.parts.get(name)):
            return Details()
        sheet = self.archive.read(part)
        hidden: set[int] = set()
        for tag in re.findall(rb"<(?:\w+:)?col\b[^>]*>", sheet[: sheet.find(b"sheetData")]):
            if self.HIDDEN.search(tag):
                hidden.update(range(_number(tag, b"min") - 1, min(_number(tag, b"max"), 2**14)))
        notes = self._notes(part, sheet)
        return Details(self._rows(sheet), hidden, self._uncalculated(sheet), notes)

    def _rows(self, sheet: bytes) -> Iterator[Row]:
        styles = b"|".join(b"%d" % number for number in self.formats)
        formatted = re.compile(rb'c (?=[^>]*?\bs="(%s)")[^>]*?\br="([A-Z]+)' % styles)
        count = 0
        for tag in self.ROW.finditer(sheet):
            number = _number(tag[1], b"r") or count + 1
            yield from repeat(Row(), number - count - 1)
            count = number
            row = Row(hidden=bool(self.HIDDEN.search(tag[1])))
            if self.formats and not tag[1].endswith(b"/"):
                cells = formatted.findall(sheet, tag.end(), sheet.find(b"row>", tag.end()))
                row.formats = {_column(name): self.formats[int(style)] for style, name in cells}
            yield row

    def _uncalculated(self, sheet: bytes) -> Formulas:
        formulas: Formulas = {}
        doubts_zeros = self.is_stale and not self.RESULT.search(sheet)
        for found in (self.NO_VALUE_OR_0 if doubts_zeros else self.NO_VALUE).finditer(sheet):
            tag = sheet[sheet.rfind(b"<c", 0, found.start()) : found.start()]
            is_empty_text = b't="str"' in tag and b"<v" in found[0]
            if (cell := re.search(rb'\br="([A-Z]+)(\d+)"', tag)) and not is_empty_text:
                row = formulas.setdefault(int(cell[2]) - 1, {})
                row[_column(cell[1])] = unescape(found[1].decode())
        return formulas

    def _notes(self, part: str, sheet: bytes) -> Iterator[str]:
        links = links_of(self.archive, part)
        for other in links.values():
            if other.startswith("xl/comments"):
                for comment in xml_in(self.archive, other).iter("{*}comment"):
                    said = "".join(comment.find("{*}text").itertext())
                    yield f"Comment on {comment.get('ref')}: {said}"
            elif re.fullmatch(r"xl/drawings/[^/]*\.xml", other):
                yield from _drawn(xml_in(self.archive, other))
        for tag in re.findall(rb"<(?:\w+:)?hyperlink [^>]*>", sheet[sheet.rfind(b"sheetData") :]):
            link = dict(re.findall(r'(\w+)="([^"]*)"', tag.decode()))
            if address := links.get(link.get("id", "")):
                yield f"Link on {link.get('ref')}: {address}"


def _drawn(drawing: etree._Element) -> Iterator[str]:
    for box in drawing.iter("{*}txBody"):
        if said := " ".join("".join(line.itertext()) for line in box.iter("{*}p")).strip():
            yield f"Text box: {said}"
    if next(drawing.iter("{*}pic", "{*}chart"), None) is not None:
        yield "It also has charts or pictures."


def _id(element: etree._Element) -> str:
    return str(element.xpath("string(@*[local-name() = 'id'])"))


def _number(tag: bytes, attribute: bytes) -> int:
    found = re.search(rb'\b%s="(\d+)"' % attribute, tag)
    return int(found[1]) if found else 0


class _Xls:
    def __init__(self, file: BinaryIO) -> None:
        import xlrd

        file.seek(0)
        self.book = xlrd.open_workbook(
            file_contents=file.read(),
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
            logfile=io.StringIO(),  # or its warnings would stand amid the text
        )
        codes = (self.book.format_map[style.format_key].format_str for style in self.book.xf_list)
        self.formats = [formatter(code or "") for code in codes]

    def details(self, name: str) -> Details:
        sheet = self.book.sheet_by_name(name)

        def row(number: int) -> Row:
            formats = (self.formats[cell.xf_index] for cell in sheet.row(number))
            hidden = number in sheet.rowinfo_map and sheet.rowinfo_map[number].hidden
            return Row(hidden, {column: shown for column, shown in enumerate(formats) if shown})

        hidden = {column for column, about in sheet.colinfo_map.items() if about.hidden}
        notes = [
            f"Comment on {letters(column)}{number + 1}: {note.text}"
            for (number, column), note in sheet.cell_note_map.items()
        ]
        notes += [
            f"Link on {letters(link.fcolx)}{link.frowx + 1}: {link.url_or_path}"
            for link in sheet.hyperlink_list
            if link.type == "url"
        ]
        return Details(map(row, range(sheet.nrows)), hidden, notes=notes)


class _Ods:
    """It keeps each cell's text as it was shown, beside the value."""

    TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive

    def details(self, name: str) -> Details:
        notes: list[str] = []
        hidden: set[int] = set()
        start = 0
        for column in self._elements(name, "table-column", until="table-row"):
            end = start + self._repeats(column, "columns")
            if self._is_hidden(column):
                hidden.update(range(start, min(end, 2**14)))
            start = end
        return Details(self._rows(name, notes), hidden, notes=notes)

    def _elements(self, sheet: str, tag: str, until: str = "table") -> Iterator[etree._Element]:
        """One at a time, so that a large sheet is never held whole."""
        tags = [self.TABLE + name for name in ("table", "table-row", "table-column")]
        is_inside = False
        with self.archive.open("content.xml") as content:
            events = etree.iterparse(content, ("start", "end"), tag=tags, resolve_entities=False)
            for event, element in events:
                if event == "start":
                    is_inside = is_inside or element.get(f"{self.TABLE}name") == sheet
                    continue
                if is_inside and element.tag in (self.TABLE + until, tags[0]):
                    return
                if is_inside and element.tag == self.TABLE + tag:
                    yield element
                element.clear()

    def _rows(self, sheet: str, notes: list[str]) -> Iterator[Row]:
        number = 0
        for element in self._elements(sheet, "table-row"):
            row, column = Row(self._is_hidden(element)), 0
            for cell in element:
                end = column + self._repeats(cell, "columns")
                if len(cell):
                    if text := self._telling_text(cell):
                        row.texts.update(dict.fromkeys(range(column, end), text))
                    notes += self._notes(cell, f"{letters(column)}{number + 1}")
                column = end
            number += (count := self._repeats(element, "rows"))
            yield from repeat(row, count)

    def _telling_text(self, cell: etree._Element) -> str:
        """What the cell shows, where that says more than its value."""
        kind = cell.get(f"{self.OFFICE}value-type")
        if kind not in ("float", "percentage", "currency", "time", "boolean"):
            return ""
        text = _paragraphs(cell).strip()
        is_plain = kind == "float" and re.fullmatch(r"(?!0\d)[-\d.,\s#]*", text)
        return "" if is_plain else text

    def _notes(self, cell: etree._Element, place: str) -> Iterator[str]:
        for part in cell.iter("{*}annotation", "{*}a"):
            if address := part.get("{http://www.w3.org/1999/xlink}href"):
                yield f"Link on {place}: {address}"
            else:
                yield f"Comment on {place}: {_paragraphs(part)}"

    def _is_hidden(self, line: etree._Element) -> bool:
        return line.get(f"{self.TABLE}visibility") in ("collapse", "filter")

    def _repeats(self, element: etree._Element, what: str) -> int:
        return int(element.get(f"{self.TABLE}number-{what}-repeated", 1))


def _paragraphs(element: etree._Element) -> str:
    return " ".join("".join(line.itertext()) for line in element.iterfind("{*}p"))
