"""A form's ticks and choices in OpenDocument, RTF and .doc, which the library would drop.

Each becomes text in brackets where it stands: `[x]`, `[ ]` or `[A year]`.
"""

import io
import re
import struct
from collections.abc import Sequence
from contextlib import suppress

from lxml import etree

from assistant.documents.formats.doc_file import DocFile

_BOX, _LIST = 1, 2  # Word's kinds of field, in RTF and .doc alike
_UNTOUCHED = 25  # as a field's result: it shows its default
_FIELD_DATA, _DATA_AT = 0x0806, 0x6A03  # properties of text, in [MS-DOC]
DOC_MARK = re.compile(r"@FF\d{5}@")
_CODE_WITHIN = 80  # bytes before the character that holds a field's data


def _box(is_ticked: bool) -> str:
    return "[x]" if is_ticked else "[ ]"


def _entry(entries: Sequence[str], chosen: int) -> str:
    return f"[{entries[chosen]}]" if 0 <= chosen < len(entries) else "[ ]"


def _word_field(kind: int, result: int, default: int, entries: Sequence[str]) -> str:
    value = default if result == _UNTOUCHED else result
    return _box(bool(value)) if kind == _BOX else _entry(entries, value)


# OpenDocument


def in_open_document(content: etree._Element) -> None:
    controls = {
        _attributes(control).get("id"): control
        for form in content.iter("{*}form")
        for control in form.iterchildren(etree.Element)
    }
    for place in list(content.iter("{*}fieldmark", "{*}fieldmark-start", "{*}control")):
        control = controls.get(_attributes(place).get("control", ""))
        if shown := _fieldmark(place) if control is None else _control(control):
            # One that is anchored to the page stands outside any paragraph.
            is_inline = any(True for _ in place.iterancestors("{*}p", "{*}h"))
            place.clear(keep_tail=True)
            place.tag = etree.QName(content.nsmap["text"], "span" if is_inline else "p")
            place.text = shown


def _attributes(element: etree._Element) -> dict[str, str]:
    return {etree.QName(name).localname: value for name, value in element.items()}


def _fieldmark(mark: etree._Element) -> str:
    """A field of Word's kind."""
    kind = _attributes(mark).get("type", "")
    pairs = [(one.get("name"), one.get("value", "")) for one in map(_attributes, mark)]
    if kind.endswith("FORMCHECKBOX"):
        return _box(("Checkbox_Checked", "true") in pairs)
    if kind.endswith("FORMDROPDOWN"):
        entries = [value for name, value in pairs if name == "Dropdown_ListEntry"]
        return _entry(entries, int(dict(pairs).get("Dropdown_Selected") or -1))
    return ""


def _control(control: etree._Element) -> str:
    has = _attributes(control)
    match etree.QName(control).localname:
        case "checkbox" | "radio":
            state = has.get("current-state") or has.get("current-selected")
            return f"{_box(state in ('checked', 'true'))} {has.get('label', '')}".strip()
        case "listbox":
            options = map(_attributes, control.iter("{*}option"))
            chosen = [one for one in options if one.get("current-selected") == "true"]
            return f"[{', '.join(one.get('label', '') for one in chosen) or ' '}]"
        case "fixed-text" | "frame" | "button":
            return has.get("label", "")
        case "text" | "textarea" | "combobox" | "formatted-text" | "number" | "date" | "time":
            typed = " ".join("".join(line.itertext()) for line in control.iter("{*}p"))
            return f"[{has.get('current-value') or typed or ' '}]"
    return ""


# RTF


def in_rtf(data: bytes) -> bytes:
    pieces = re.split(r"(?<!\\)(?=\{\s*\\field(?![a-z]))", data.decode("latin-1"))
    return "".join(_rtf_field(piece) + piece for piece in pieces).encode("latin-1")


def _rtf_field(field: str) -> str:
    """`field` goes on up to the next one."""
    numbers = {name: int(n) for name, n in re.findall(r"\\ff(type|res|defres)(\d{1,9})", field)}
    if numbers.get("type") not in (_BOX, _LIST):
        is_box = re.match(r"[^}]*FORMCHECKBOX", field)  # LibreOffice may save one with no state
        return "{[a box; the file does not say if it is ticked]}" if is_box else ""
    entries = re.findall(r"\\ffl(?![a-z]) ?((?:\\.|[^\\{}])*)", field)
    result = numbers.get("res", _UNTOUCHED)
    return "{" + _word_field(numbers["type"], result, numbers.get("defres", 0), entries) + "}"


# .doc


def in_doc(doc: DocFile) -> dict[str, str]:
    """A choice may not fit in the file, so each field gets a mark. Gives the text for each."""
    texts: dict[str, str] = {}
    data = doc.stream("Data")
    for run in list(doc.runs()):
        if _FIELD_DATA in run.properties and (at := run.properties.get(_DATA_AT)):
            with suppress(struct.error):  # damaged, which must not cost the rest of the text
                if shown := _doc_field(data, *struct.unpack_from("<I", doc.main, at + 2)):
                    texts[mark := f"@FF{len(texts):05}@"] = shown
                    _put_mark(doc, run.start, mark)
    return texts


def _put_mark(doc: DocFile, before: int, mark: str) -> None:
    """In place of the field's code: as its result, its end, and the start of an empty field."""
    for encoding in "utf-16-le", "latin-1":
        for code in "FORMCHECKBOX", "FORMDROPDOWN":
            found = doc.main.rfind(code.encode(encoding), max(before - _CODE_WITHIN, 0), before)
            if found >= 0:
                new = f"\x14{mark}\x15\x13".encode(encoding)
                doc.main[found : found + len(new)] = new
                return


def _doc_field(data: bytes, at: int) -> str:
    """Reads what [MS-DOC] calls FFData, which follows a header."""
    file = io.BytesIO(data)

    def number() -> int:
        return int(struct.unpack("<H", file.read(2))[0])

    def string(ending: int = 2) -> str:
        text = file.read(2 * number()).decode("utf-16-le", "replace")
        file.read(ending)
        return text

    file.seek(at + 4)
    file.seek(at + number())
    if file.read(4) != b"\xff" * 4:  # a link's data, for instance
        return ""
    bits = number()
    kind, result = bits & 3, bits >> 2 & 31
    if kind not in (_BOX, _LIST):
        return ""
    file.read(4)  # its longest text, and its size
    string()  # its name
    default = number()
    entries = []
    if kind == _LIST:
        for _ in range(5):  # its format, two texts of help and two macros
            string()
        _, count, _ = number(), number(), number()
        entries = [string(ending=0) for _ in range(count)]
    return _word_field(kind, result, default, entries)
