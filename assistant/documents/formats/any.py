"""Choosing the parser for a file. Each is loaded only when it is needed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from assistant.core.errors import ToolError
from assistant.decoding import to_text
from assistant.documents.kinds import HEAD, kind_of

LOCKED = "It is protected by a password. Ask for a copy without one."


def text_of(file: BinaryIO) -> Iterator[str]:
    """A file's text, a line or several at a time."""
    head = file.read(HEAD)
    file.seek(0)
    match kind_of(head):
        case "text":
            yield to_text(file.read())
        case "pdf":
            from assistant.documents.formats import pdf

            yield from pdf.text_of(file)
        case "mail":
            from assistant.documents.formats import mail

            yield from mail.from_eml(file.read())
        case "rtf":
            from assistant.documents.formats import office

            yield from office.from_rtf(file.read().lstrip())
        case "zip":
            yield from _from_zip(file)
        case "ole":
            yield from _from_ole(file)
        case "audio":
            raise ToolError("It is a sound recording. Save it and Read it for a transcript.")
        case _:
            raise ToolError(f"It is {_name(head)}, which cannot be read as text.")


def _from_zip(file: BinaryIO) -> Iterator[str]:
    import zipfile

    archive = zipfile.ZipFile(file)
    names = set(archive.namelist())
    declared = archive.read("mimetype").decode("latin-1") if "mimetype" in names else ""
    folders = {name.partition("/")[0] for name in names} if "[Content_Types].xml" in names else ()
    manifest = "META-INF/manifest.xml"
    if manifest in names and b"encryption-data" in archive.read(manifest):
        raise ToolError(LOCKED)
    if "xl" in folders or "opendocument.spreadsheet" in declared:
        from assistant.documents.formats import sheets

        return sheets.text_of(file, archive)
    if "word" in folders or "ppt" in folders or re.search(r"opendocument\.(text|pres)", declared):
        from assistant.documents.formats import office

        return office.from_package(file, archive)
    from assistant.documents.formats import archives

    return archives.from_epub(archive) if "epub" in declared else archives.listing(archive)


def _from_ole(file: BinaryIO) -> Iterator[str]:
    import olefile

    holds = olefile.OleFileIO(file).exists
    file.seek(0)
    if holds("EncryptedPackage"):
        raise ToolError(LOCKED)
    if holds("__properties_version1.0"):
        from assistant.documents.formats import mail

        return mail.from_outlook(file)
    if holds("Workbook") or holds("Book"):
        from assistant.documents.formats import sheets

        return sheets.text_of(file, None)
    if holds("WordDocument"):
        from assistant.documents.formats import office

        return office.from_doc(file.read())
    if holds("PowerPoint Document"):
        from assistant.documents.formats import office

        return office.from_older_file(file.read())
    raise ToolError("It is a binary file of a Windows program, which cannot be read as text.")


def _name(head: bytes) -> str:
    import puremagic

    with suppress(puremagic.PureError, IndexError):
        found = puremagic.magic_string(head)[0]
        if found.confidence >= 0.2 and found.byte_match.strip(b"\0\1"):
            return f"a binary file, probably of the kind {found.name!r}"
    return "a binary file of an unknown kind"
