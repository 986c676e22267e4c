"""A PDF's pages: their words with their places, what was filled in, and what was noted on them."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import BinaryIO

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from assistant.core.errors import ToolError
from assistant.documents.formats.any import LOCKED
from assistant.documents.formats.layout import Piece, arrange
from assistant.documents.marks import GAP

FEW_CHARACTERS = 200  # a scan may carry this much text, such as the scanning app's stamp
_HYPHEN = "\ufffe"  # as PDFium gives one at the end of a line
_WORD = re.compile(rf"[^\s{_HYPHEN}]+{_HYPHEN}?")
_GARBLED = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # from a font with no Unicode
_BULLET = re.compile("(?m)^( *)[\uf000-\uf0ff](?= )")  # as Word sets one, in a symbol font
_TICKS = str.maketrans("\uf0fe\uf0fd\uf0a8\uf0fc\uf0fb", "☑☒☐✓✗")  # in Wingdings
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", _HYPHEN: "-"})
_MARKUP = {
    raw.FPDF_ANNOT_HIGHLIGHT: "Highlighted",
    raw.FPDF_ANNOT_UNDERLINE: "Underlined",
    raw.FPDF_ANNOT_STRIKEOUT: "Struck out",
    raw.FPDF_ANNOT_INK: "Drawn by hand",
    raw.FPDF_ANNOT_STAMP: "Stamp",
}


def load(file: BinaryIO) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise ToolError(LOCKED) from None
        raise ToolError("It is a damaged PDF, which cannot be read.") from None
    document.init_forms()
    return document


def text_of(file: BinaryIO) -> Iterator[str]:
    document = load(file)
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield f"{GAP}[It is an XFA form, whose fields only Adobe's reader shows.]"
    for index in range(len(document)):
        heading = f"--- page {index + 1} ---"
        if index == 0 and len(document) > 1:
            heading = f"--- page 1 --- (of {len(document)})"
        if (label := document.get_page_label(index)) not in ("", str(index + 1)):
            heading += f" (printed as {' '.join(label.split())})"
        try:
            page = document[index]
        except pdfium.PdfiumError:
            yield f"{GAP}[Page {index + 1} is damaged.]"
            continue
        yield _Page(page).as_text(heading)
        page.close()


class _Page:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.page = page
        self.characters = page.get_textpage()
        count = self.characters.count_chars()
        self.text: str = self.characters.get_text_range(errors="replace")
        if len(self.text) != count:  # then its positions are not those of the characters
            codes = (raw.FPDFText_GetUnicode(self.characters, at) for at in range(count))
            self.text = "".join(chr(min(code, 0x10FFFF)) for code in codes).replace("\2", _HYPHEN)
        # Text may run up or down the sheet, as in a wide table.
        samples = [word.start() for word in _WORD.finditer(self.text)][:: count // 100 + 1]
        self.turns = Counter(map(self._turns, samples)).most_common(1)[0][0] if samples else 0
        self.notes: list[str] = []

    def as_text(self, heading: str) -> str:
        is_garbled = len(_GARBLED.findall(self.text)) > len(self.text) / 4
        pieces = [] if is_garbled else list(self._words())
        pieces += self._annotations()
        pictures = self._share_of_pictures()
        has_none = not self.text.strip() and raw.FPDFPage_CountObjects(self.page)
        if is_garbled or has_none or (pictures > 0.3 and len(self.text) < FEW_CHARACTERS):
            heading = f"{GAP}{heading} (a scan or picture)"
        elif pictures > 0.05:
            heading += " (has pictures)"
        body = "\n".join([*arrange(pieces), *self.notes]).translate(_LIGATURES)
        body = body.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        body = _GARBLED.sub("\ufffd", _BULLET.sub(r"\1•", body.translate(_TICKS)))
        return f"{heading}\n{body}".rstrip()

    def _turns(self, at: int) -> float:
        """By how many right angles a character is turned."""
        angle: float = raw.FPDFText_GetCharAngle(self.characters, at)
        turns = angle / (math.pi / 2)
        return round(turns) % 4 if abs(turns - round(turns)) < 0.28 else round(turns, 1)

    def _piece(self, text: str, left: float, bottom: float, right: float, top: float) -> Piece:
        """Turned so that the page's text is upright, and measured downwards."""
        match self.turns:
            case 1:
                return Piece(text, -top, -bottom, -right, -left)
            case 2:
                return Piece(text, -right, -left, bottom, top)
            case 3:
                return Piece(text, bottom, top, left, right)
        return Piece(text, left, right, -top, -bottom)

    def _words(self) -> Iterator[Piece]:
        first, last = raw.FS_RECTF(), raw.FS_RECTF()
        characters = self.characters.raw
        for line in re.finditer(r"\S[^\r\n]*", self.text):
            if self._turns(line.start()) != self.turns:  # a watermark, or a note in the margin
                self.notes.append(line[0])
                continue
            for word in _WORD.finditer(self.text, *line.span()):
                raw.FPDFText_GetLooseCharBox(characters, word.start(), first)
                raw.FPDFText_GetLooseCharBox(characters, word.end() - 1, last)
                left, right = min(first.left, last.left), max(first.right, last.right)
                if self.turns % 2:
                    bottom, top = min(first.bottom, last.bottom), max(first.top, last.top)
                else:  # its last character may be raised, as a footnote's mark is
                    bottom, top = first.bottom, first.top
                yield self._piece(word[0], left, bottom, right, top)

    def _annotations(self) -> Iterator[Piece]:
        """Those that show on the page as text. The others become notes below it."""
        box = raw.FS_RECTF()
        for index in range(raw.FPDFPage_GetAnnotCount(self.page)):
            annotation = raw.FPDFPage_GetAnnot(self.page, index)
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            raw.FPDFAnnot_GetRect(annotation, box)
            edges = box.left, box.bottom, box.right, box.top
            said = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
            if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                pass
            elif kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT):
                if shown := self._field(annotation) if kind == raw.FPDF_ANNOT_WIDGET else said:
                    yield self._piece(f"[{shown}]", *edges).first_line()
            elif kind in _MARKUP:
                marked = " ".join(self.characters.get_text_bounded(*edges).split())
                about = f" at “{marked}”" if marked else ""
                self.notes.append(f"[{_MARKUP[kind]}{about}{said and ': '}{said}]")
            elif said and kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
                self.notes.append(f"[Note: {said}]")
            raw.FPDFPage_CloseAnnot(annotation)

    def _field(self, widget: object) -> str:
        form = self.page.formenv
        if not form:  # the form's list of fields was lost, as when files are merged
            return _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
        kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
        if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            return "x" if raw.FPDFAnnot_IsChecked(form, widget) else " "
        if value := _string(raw.FPDFAnnot_GetFormFieldValue, form, widget):
            return value
        return "" if kind == raw.FPDF_FORMFIELD_PUSHBUTTON else " "

    def _share_of_pictures(self) -> float:
        """How much of the page they cover."""
        area = 0.0
        for picture in self.page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
            left, bottom, right, top = picture.get_bounds()
            area += (right - left) * (top - bottom)
        return area / (math.prod(self.page.get_size()) or 1)


def _string(get: Callable[..., int], *arguments: object) -> str:
    """On one line. PDFium is asked first for the size, and then for the text."""
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    get(*arguments, buffer, size)
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())
