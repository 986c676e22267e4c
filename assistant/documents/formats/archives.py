"""Books, and the contents of any other zip archive."""

import posixpath
from collections.abc import Iterator
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from assistant.core.errors import ToolError
from assistant.core.text import counted
from assistant.decoding import to_text
from assistant.documents.marks import GAP


def xml_in(archive: ZipFile, name: str) -> etree._Element:
    parser = etree.XMLParser(resolve_entities=False, recover=True)
    return etree.fromstring(archive.read(name), parser)


def links_of(archive: ZipFile, part: str) -> dict[str, str]:
    """The parts of an Office file, and the addresses, that one part refers to, by id."""
    folder, name = posixpath.split(part)
    if (links := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return {}

    def target(link: etree._Element) -> str:
        given = str(link.get("Target"))
        is_address = link.get("TargetMode") == "External"
        return given if is_address else posixpath.normpath(posixpath.join("/", folder, given))[1:]

    return {link.get("Id"): target(link) for link in xml_in(archive, links)}


def listing(archive: ZipFile) -> Iterator[str]:
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    yield f"{GAP}A zip archive of {counted(len(files), 'file')}. Unpack it to read them."
    for entry in files:
        year, month, day = entry.date_time[:3]
        name = " ".join(entry.filename.splitlines())
        yield f"{name} ({entry.file_size:,} bytes, {year}-{month:02}-{day:02})"


def from_epub(archive: ZipFile) -> Iterator[str]:
    from assistant.html_text import html_to_text

    start = xml_in(archive, "META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    package = xml_in(archive, start)
    files = {item.get("id"): unquote(item.get("href")) for item in package.iter("{*}item")}
    chapters = [
        posixpath.normpath(posixpath.join(posixpath.dirname(start), files[item.get("idref")]))
        for item in package.iter("{*}itemref")
    ]
    if "META-INF/encryption.xml" in archive.namelist():  # often only of its fonts
        locked = xml_in(archive, "META-INF/encryption.xml").iter("{*}CipherReference")
        if any(unquote(item.get("URI")) in chapters for item in locked):
            raise ToolError("It is a book with copy protection (DRM), which cannot be read.")
    yield ", ".join(item.text or "" for item in package.iter("{*}title", "{*}creator"))
    for chapter in chapters:
        yield "\n" + html_to_text(to_text(archive.read(chapter)))
