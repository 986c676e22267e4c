"""Cutting text into messages that each fit and are well formed by themselves."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

import regex

from gateways.markdown import Text, TextRun


def split(text: Text, limit: int, size: Callable[[Text], int]) -> Iterator[Text]:
    """`size` measures a part as the service will, and is never less than its characters."""
    whole = "".join(run.text for run in text)
    starts = [0, *accumulate(len(run.text) for run in text)]

    def between(start: int, end: int) -> Text:
        indexes = range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1))
        return [
            TextRun(whole[max(start, starts[i]) : min(end, starts[i + 1])], text[i].styles)
            for i in indexes
        ]

    def room(start: int) -> int:
        """How many characters fit."""
        most = min(limit, len(whole) - start)
        if size(between(start, start + most)) <= limit:
            return most
        return bisect_right(range(1, most), limit, key=lambda n: size(between(start, start + n)))

    start = 0
    while start < len(whole):
        length = max(room(start), 1)
        gap = 0
        if start + length < len(whole):
            length, gap = _break(whole[start : start + length + 1])
        if whole[start : start + length].strip():
            yield between(start, start + length)
        start += length + gap


def _break(window: str) -> tuple[int, int]:
    """Where to cut, and how much blank to drop there. The last character does not fit."""
    for blank in ("\n\n", "\n", " "):
        if (found := window.rfind(blank, len(window) // 2)) > 0:
            return found, len(blank)
    last_symbol = regex.findall(r"\X", window)[-1]  # an emoji may be many characters
    return len(window) - len(last_symbol) or len(window) - 1, 0
