"""Finding the lines of a file that match a regular expression."""

import os
import time
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Annotated
from unicodedata import normalize

import msgspec
from msgspec import Meta, Struct, field

from assistant.core.errors import ToolError
from assistant.core.messages import Json
from assistant.documents.marks import GAP, starts_sheet

if TYPE_CHECKING:
    import regex

    from assistant.documents.reader import Reader

BLOCK = 2**16  # characters

Lines = Annotated[int, Meta(ge=0, le=500)]
Results = Annotated[int, Meta(ge=0, le=1_000_000)]


class Flags(Struct):
    """Claude Code's other parameters. Models know them, so they work without costing tokens."""

    ignore_case: bool = field(default=False, name="-i")
    before: Lines = field(default=0, name="-B")
    after: Lines = field(default=0, name="-A")
    around: Lines = field(default=0, name="-C")
    context: Lines = 0  # the same as -C
    head_limit: Results = 0
    offset: Results = 0

    @classmethod
    def of(cls, input: Json) -> "Flags":
        given = {key: value for key, value in input.items() if value is not None}
        try:
            return msgspec.convert(given, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Bad arguments for Grep: {error}") from None


def time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


class Search:
    def __init__(
        self,
        pattern: str,
        flags: Flags,
        deadline: float,
        mask: Callable[[str], str],
        reader: "Reader",
    ) -> None:
        import regex

        options = regex.MULTILINE | (regex.IGNORECASE if flags.ignore_case else 0)
        try:
            self.wanted = regex.compile(normalize("NFC", pattern), options)
        except regex.error as error:
            raise ToolError(f"The pattern is not a regular expression: {error}") from None
        self.any_line = regex.compile("^", regex.MULTILINE)
        around = flags.around or flags.context
        self.before = flags.before or around
        self.after = flags.after or around
        self.deadline = deadline
        self.mask = mask
        self.reader = reader
        self.missed: dict[str, None] = {}  # the files in which a match may have gone unseen
        self._may_have_sheets: set[str] = set()

    def hits(self, path: str) -> Iterator[tuple[int, str]]:
        """The number and text of each matching line."""
        return self._lines(path, self.wanted)

    def with_context(self, path: str, hits: dict[int, str]) -> Iterator[list[str]]:
        """As grep writes them after a name: `:3:a hit`, and `-4-a line beside it`.

        Each comes alone, except that the first in a sheet comes after the sheet's heading and its
        first row, which usually names the columns.
        """
        lines = hits
        if self.before or self.after:
            near = {n for hit in hits for n in range(hit - self.before, hit + self.after + 1)}
            every = self._up_to(path, max(near))
            lines = {number: text for number, text in every if number in near} | hits
        tops = self._sheet_tops(path, lines) if path in self._may_have_sheets else {}
        for number, text in lines.items():
            shown = [*tops.get(number, ()), (number, text)]
            yield [f":{at}:{line}" if at in hits else f"-{at}-{line}" for at, line in shown]

    def _sheet_tops(self, path: str, shown: dict[int, str]) -> dict[int, list[tuple[int, str]]]:
        """The lines to put before some of those that are shown, by the numbers of the latter."""
        tops = {}
        waiting: list[tuple[int, str]] = []
        first_row = 0
        for number, text in self._up_to(path, max(shown)):
            if is_heading := starts_sheet(text):
                waiting = []
                first_row = number + 2
            if number in shown:
                tops[number], waiting = waiting, []
            elif is_heading or number == first_row:
                waiting.append((number, text))
        return tops

    def _up_to(self, path: str, last: int) -> Iterator[tuple[int, str]]:
        return takewhile(lambda line: line[0] <= last, self._lines(path, self.any_line))

    def _lines(self, path: str, pattern: "regex.Pattern[str]") -> Iterator[tuple[int, str]]:
        """Searching whole blocks is far quicker than going line by line."""
        number = 1
        last = 0
        for block in self._blocks(path):
            numbered = position = 0
            while position < len(block):
                left = time_left(self.deadline)
                if not (hit := pattern.search(block, position, timeout=left, concurrent=True)):
                    break
                start = block.rfind("\n", 0, hit.start()) + 1
                position = block.find("\n", hit.start()) + 1 or len(block)
                number = number + block.count("\n", numbered, start)
                numbered = start
                if start < len(block) and number != last:  # a huge line spans several blocks
                    last = number
                    yield number, block[max(start, hit.start() - 200) : position][:500].rstrip("\n")
            number += block.count("\n", numbered)

    def _blocks(self, path: str) -> Iterator[str]:
        try:
            with self.reader.open(path, self.deadline) as (kind, file):
                if kind in ("audio", "binary"):
                    self._miss(path)
                if kind in ("zip", "ole"):
                    self._may_have_sheets.add(path)
                # Of a document, less at a time: its first match may come before it is all parsed.
                size = BLOCK if kind == "text" else BLOCK // 8
                while block := file.read(size) + file.readline(2**20):
                    if kind != "text" and GAP in block:
                        self._miss(path)
                        block = block.replace(GAP, "")
                    # Masked first: a cut could split a secret, and a pattern could feel along one.
                    block = self.mask(block)
                    if not self.wanted.pattern.isascii():
                        block = normalize("NFC", block)  # an accent may be stored apart
                        if "\N{REPLACEMENT CHARACTER}" in block:
                            self._miss(path)
                    yield block
        except (PermissionError, FileNotFoundError, ToolError):
            self._miss(path)

    def _miss(self, path: str) -> None:
        if not os.path.basename(path).startswith("."):  # nobody expects words in a hidden file
            self.missed[path] = None
