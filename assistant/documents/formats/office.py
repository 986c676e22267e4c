"""Text documents and slides: Word, PowerPoint, OpenDocument and RTF."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO
from zipfile import ZipFile

import anydoc
from lxml import etree

from assistant.core.errors import ToolError
from assistant.documents.formats import deletions, forms, word
from assistant.documents.formats.any import LOCKED
from assistant.documents.formats.archives import links_of, xml_in
from assistant.documents.formats.doc_file import DocFile

_OLDER = (
    "[In this older format, headers, comments, ActiveX controls, "
    "and some symbols and text boxes are not read. A slide's table loses its columns.]"
)
_SLIDE_HEADING = """<p:sp xmlns:p="{}" xmlns:a="{}"><p:nvSpPr><p:cNvPr id="0" name=""/><p:cNvSpPr/>
<p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr><p:txBody><a:p><a:r><a:t>{}</a:t></a:r></a:p>
</p:txBody></p:sp>"""


def from_older_file(data: bytes) -> Iterator[str]:
    yield _markdown(data)
    yield _OLDER


def from_rtf(data: bytes) -> Iterator[str]:
    return from_older_file(forms.in_rtf(deletions.in_rtf(data)))


def from_doc(data: bytes) -> Iterator[str]:
    deletions.in_doc(doc := DocFile(data))
    fields = forms.in_doc(doc)
    for text in from_older_file(doc.saved()):
        yield forms.DOC_MARK.sub(lambda mark: fields.get(mark[0], mark[0]), text)


def from_package(file: BinaryIO, archive: ZipFile) -> Iterator[str]:
    """The library gives the body. Slide numbers, headers, footers and comments are added here."""
    names = archive.namelist()
    file.seek(0)
    data = file.read()
    has_unread_fields = False
    if "ppt/presentation.xml" in names:
        data = _replaced(archive, dict(_numbered_slides(archive)))
    elif rewritten := dict(word.rewritten_parts(archive)):
        data = _replaced(archive, rewritten)
    elif "content.xml" in names:
        forms.in_open_document(content := _with_plain_comments(archive))
        has_unread_fields = content.find(".//{*}control") is not None
        data = _replaced(archive, {"content.xml": content})
    yield _markdown(data)
    yield from dict.fromkeys(_margins(archive))
    if has_unread_fields:
        yield "[It has form fields, whose values may be missing here.]"
    if any(re.match(r"(word|ppt)/media/|Pictures/", name) for name in names):
        yield "[It also has pictures. To see them, unpack it as a zip archive.]"


def _markdown(data: bytes) -> str:
    try:
        text = anydoc.to_markdown_bytes(data)
    except anydoc.EncryptedError:
        raise ToolError(LOCKED) from None
    text = re.sub(r'<a id="[^"]*"></a>', "", text)
    text = re.sub(r"(?m)^## (?=--- slide \d+)", "", text)
    # It is for reading and searching, not for rendering.
    return re.sub(r"\\([][\\*_<>#`~^$&.)+-])", r"\1", text).strip() or "(It has no text.)"


def _replaced(archive: ZipFile, parts: dict[str, etree._Element]) -> bytes:
    """A copy with some parts changed, and without the pictures and films."""
    with ZipFile(copy := io.BytesIO(), "w") as changed:
        for name in archive.namelist():
            if name in parts:
                changed.writestr(name, etree.tostring(parts[name]))
            else:
                changed.writestr(name, b"" if "/media/" in name else archive.read(name))
    return copy.getvalue()


def _numbered_slides(archive: ZipFile) -> Iterator[tuple[str, etree._Element]]:
    links = links_of(archive, "ppt/presentation.xml")
    order = xml_in(archive, "ppt/presentation.xml").xpath(
        "*/*[local-name() = 'sldId']/@*[local-name() = 'id' and namespace-uri()]"
    )
    for number, id in enumerate(order, 1):
        slide = xml_in(archive, links[id])
        hidden = " (hidden)" if slide.get("show") in ("0", "false") else ""
        drawing = "http://schemas.openxmlformats.org/drawingml/2006/main"
        heading = f"--- slide {number}{hidden} ---"
        shape = _SLIDE_HEADING.format(etree.QName(slide).namespace, drawing, heading)
        slide.find(".//{*}spTree").insert(0, etree.fromstring(shape))
        yield links[id], word.with_powers(slide)


def _with_plain_comments(archive: ZipFile) -> etree._Element:
    """OpenDocument keeps a comment amid the text, with which it would run together."""
    content = xml_in(archive, "content.xml")
    for comment in list(content.iter("{*}annotation")):
        said = f" [Comment by {comment.findtext('{*}creator')}: {_words(comment)}] "
        comment.clear(keep_tail=True)
        comment.text = said
    etree.strip_tags(content, "{*}annotation")
    return content


def _margins(archive: ZipFile) -> Iterator[str]:
    for name in sorted(archive.namelist()):
        if re.fullmatch(r"(word/(header|footer|comments)\d*|ppt/comments/.*|styles)\.xml", name):
            part = word.spelled_out(xml_in(archive, name))
            for element in part.iter("{*}hdr", "{*}header", "{*}ftr", "{*}footer"):
                if words := _words(element):
                    is_header = etree.QName(element).localname[0] == "h"
                    yield f"[{'Header' if is_header else 'Footer'}: {words}]"
            for comment in part.iter("{*}comment", "{*}cm"):
                author = comment.xpath("string(@*[local-name() = 'author'])")
                yield f"[Comment{author and ' by '}{author}: {_words(comment)}]"


def _words(element: etree._Element) -> str:
    etree.strip_elements(element, "{*}instrText", "{*}delText", "{*}drawing", with_tail=False)
    for space in element.iter("{*}tab", "{*}br", "{*}s", "{*}line-break"):
        space.text = " "
    paragraphs = ("".join(one.itertext()) for one in element.iter("{*}p", "{*}text"))
    return " ".join(" ".join(paragraphs).split())
