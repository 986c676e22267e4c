"""Text that a tracked change deleted, in RTF and .doc, turned into text that is struck out.

The library would show it as any other, so that 900 changed to 950 read as 900950.
"""

import io
import re
import struct
from collections.abc import Iterator

import olefile

# The numbers are from Microsoft's [MS-DOC].
_PAGE = 512
_WHICH_TABLE = 0x0B  # in the file's header: the byte with the flag that names the table stream
_FORMAT_PAGES = 0xFA  # and where that stream lists the pages of character formats
_DELETED, _STRUCK = 0x0800, 0x0837
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, None, 3)  # by a property's top three bits; None: it says itself


def in_rtf(data: bytes) -> bytes:
    return re.sub(rb"(\\\\)|\\deleted(?![a-z])", lambda found: found[1] or rb"\strike", data)


def in_doc(data: bytes) -> bytes:
    container = olefile.OleFileIO(file := io.BytesIO(data), write_mode=True)
    stream = bytearray(container.openstream("WordDocument").read())
    table = "1Table" if stream[_WHICH_TABLE] & 2 else "0Table"
    if not container.exists(table) or stream[_WHICH_TABLE] & 1:  # from before 1997, or encrypted
        return data
    start, size = struct.unpack_from("<II", stream, _FORMAT_PAGES)
    count = max(size - 4, 0) // 8
    listed = container.openstream(table).read()
    for page in struct.unpack_from(f"<{count}I", listed, start + 4 * (count + 1)):
        for at, name in _properties(stream, (page & 0x3FFFFF) * _PAGE):
            if name == _DELETED and stream[at + 2] & 1:
                struct.pack_into("<HB", stream, at, _STRUCK, 1)
    container.write_stream("WordDocument", bytes(stream))
    return file.getvalue()


def _properties(stream: bytearray, page: int) -> Iterator[tuple[int, int]]:
    """Of each run of text that a page describes, with their places."""
    runs = stream[page + _PAGE - 1]
    offsets = page + 4 * (runs + 1)
    for offset in filter(None, stream[offsets : offsets + runs]):
        at = page + 2 * offset + 1
        end = at + stream[at - 1]
        while at + 2 < end:
            (name,) = struct.unpack_from("<H", stream, at)
            yield at, name
            at += 2 + (_OPERAND_SIZES[name >> 13] or 1 + stream[at + 2])
