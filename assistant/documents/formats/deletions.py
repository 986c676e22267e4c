"""Text that a tracked change deleted, in RTF and .doc, turned into text that is struck out.

The library would show it as any other, so that 900 changed to 950 read as 900950.
"""

import re
import struct

from assistant.documents.formats.doc_file import DocFile

_DELETED, _STRUCK = 0x0800, 0x0837  # properties of text, in [MS-DOC]


def in_rtf(data: bytes) -> bytes:
    return re.sub(rb"(\\\\)|\\deleted(?![a-z])", lambda found: found[1] or rb"\strike", data)


def in_doc(doc: DocFile) -> None:
    for run in doc.runs():
        if (at := run.properties.get(_DELETED)) and doc.main[at + 2] & 1:
            struct.pack_into("<HB", doc.main, at, _STRUCK, 1)
