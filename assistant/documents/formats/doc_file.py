"""Changing a Word .doc in place, before the library reads it. The numbers are from [MS-DOC]."""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import olefile

_PAGE = 512
_WHICH_TABLE = 0x0B  # in the file's header: the byte with the flag that names the table stream
_FORMAT_PAGES = 0xFA  # and where that stream lists the pages of character formats
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, None, 3)  # by a property's top three bits; None: it says itself


class Run(NamedTuple):
    """A stretch of text in one format. All places are in the file's main stream."""

    start: int
    properties: dict[int, int]  # the place of each, by its number; its value follows two bytes on


class DocFile:
    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)
        self._container = olefile.OleFileIO(self._file, write_mode=True)
        self.main = bytearray(self.stream("WordDocument"))  # its length must stay the same

    def stream(self, name: str) -> bytes:
        return self._container.openstream(name).read() if self._container.exists(name) else b""

    def saved(self) -> bytes:
        self._container.write_stream("WordDocument", bytes(self.main))
        return self._file.getvalue()

    def runs(self) -> Iterator[Run]:
        table = self.stream("1Table" if self.main[_WHICH_TABLE] & 2 else "0Table")
        if not table or self.main[_WHICH_TABLE] & 1:  # from before 1997, or encrypted
            return
        start, size = struct.unpack_from("<II", self.main, _FORMAT_PAGES)
        count = max(size - 4, 0) // 8
        for page in struct.unpack_from(f"<{count}I", table, start + 4 * (count + 1)):
            yield from self._runs_of((page & 0x3FFFFF) * _PAGE)

    def _runs_of(self, page: int) -> Iterator[Run]:
        count = self.main[page + _PAGE - 1]
        for number, start in enumerate(struct.unpack_from(f"<{count}I", self.main, page)):
            if offset := self.main[page + 4 * (count + 1) + number]:
                yield Run(start, dict(self._properties(page + 2 * offset + 1)))

    def _properties(self, at: int) -> Iterator[tuple[int, int]]:
        end = at + self.main[at - 1]
        while at + 2 < end:
            (name,) = struct.unpack_from("<H", self.main, at)
            yield name, at
            at += 2 + (_OPERAND_SIZES[name >> 13] or 1 + self.main[at + 2])
