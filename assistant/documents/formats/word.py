"""What the library would drop from a .docx, rewritten as the text that a person sees."""

import re
from collections.abc import Iterator
from zipfile import ZipFile

from lxml import etree

from assistant.documents.formats.archives import xml_in

_PARTS = ("word/document.xml", "word/footnotes.xml", "word/endnotes.xml")
_SIGNS = re.compile(rb'noBreakHyphen|ffData|:sym |:vanish|"superscript"|"Symbol"|"Wingdings')
# These fonts draw their own signs in the places of letters.
_FONTS = {
    "Symbol": str.maketrans(
        "abgdezhqiklmnxprstufcywDSWP\xa3\xb3\xb4\xb8\xb9\xbb\xae\xb7",
        "αβγδεζηθικλμνξπρστυφχψωΔΣΩΠ≤≥×÷≠≈→•",
    ),
    "Wingdings": str.maketrans("\xfe\xfdx\xa8oqr\xfc\xfb\xe0\xe8JL", "☑☒☒☐☐☐☐✓✗→→☺☹"),
    "Wingdings 2": str.maketrans("RSTQ\xa3PO", "☑☒☒☒☐✓✗"),
}


def rewritten_parts(archive: ZipFile) -> Iterator[tuple[str, etree._Element]]:
    for name in _PARTS:
        if name in archive.namelist() and _SIGNS.search(archive.read(name)):
            yield name, spelled_out(xml_in(archive, name))


def spelled_out(part: etree._Element) -> etree._Element:
    for run in list(part.iter("{*}r")):
        font = run.xpath("string(*/*[local-name() = 'rFonts']/@*[local-name() = 'ascii'])")
        for child in list(run.iterchildren(etree.Element)):
            match etree.QName(child).localname:
                case "noBreakHyphen":
                    _make_text(child, "-")
                case "sym":
                    sign = chr(int(_attribute(child, "char") or "FFFD", 16))
                    _make_text(child, _drawn_in(_attribute(child, "font"), sign))
                case "t" if font in _FONTS:
                    child.text = _drawn_in(font, child.text or "")
                case "t" if _is_on(run.find("{*}rPr/{*}vanish")) and child.text:
                    _make_text(child, f"(hidden: {child.text})")
                case "fldChar" if chosen := _choice(child):
                    run.addprevious(before := run.makeelement(run.tag))
                    _make_text(etree.SubElement(before, run.tag), f"[{chosen}]")
    return with_powers(part)


def with_powers(part: etree._Element) -> etree._Element:
    """A raised figure gets a mark, or ten to the sixth would read as 106. For slides too."""
    for run in part.iter("{*}r"):
        text = run.find("{*}t")
        is_figure = text is not None and re.match(r"[-−+]?\d", text.text or "")
        if is_figure and run.xpath(
            "*[@baseline > 0 or */@*[local-name() = 'val'] = 'superscript']"
        ):
            text.text = f"^{text.text}^"
    return part


def _drawn_in(font: str, text: str) -> str:
    """Word often keeps such a font's codes among the private characters, from U+F000 on."""
    if font in _FONTS:
        text = re.sub("[\uf020-\uf0ff]", lambda found: chr(ord(found[0]) - 0xF000), text)
        return text.translate(_FONTS[font])
    return re.sub("[\0-\x1f\uf000-\uf0ff]", "\N{REPLACEMENT CHARACTER}", text)


def _choice(field: etree._Element) -> str:
    """What a form's tick box or drop-down list shows."""
    if (box := field.find("{*}ffData/{*}checkBox")) is not None:
        states = [*box.iter("{*}checked"), *box.iter("{*}default"), None]
        return "x" if _is_on(states[0]) else " "
    if (choices := field.find("{*}ffData/{*}ddList")) is not None:
        entries = [_attribute(entry, "val") for entry in choices.iter("{*}listEntry")]
        chosen = [*choices.iter("{*}result"), *choices.iter("{*}default")]
        at = int(_attribute(chosen[0], "val") or 0) if chosen else 0
        return entries[at] if at < len(entries) else " "
    return ""


def _is_on(switch: etree._Element | None) -> bool:
    return switch is not None and _attribute(switch, "val") not in ("0", "false", "off")


def _attribute(element: etree._Element, name: str) -> str:
    return str(element.xpath("string(@*[local-name() = $name])", name=name))


def _make_text(element: etree._Element, text: str) -> None:
    element.clear()
    element.tag = etree.QName(etree.QName(element).namespace, "t")
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    element.text = text
