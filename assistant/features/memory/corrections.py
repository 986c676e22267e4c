"""Which facts a correction makes outdated, going by the words that the model quoted."""

import re
from collections.abc import Sequence

from msgspec import Struct

from assistant.core.authorship import without_bullet
from assistant.features.memory import statements
from assistant.features.memory.statements import Span
from assistant.features.memory.words import stems

MAX_UNMENTIONED = 2  # words of a statement that are neither quoted nor said again
_BETWEEN_CLAUSES = re.compile(statements.PAUSE)
_BETWEEN_QUOTES = re.compile(rf"\s*(?:\n|\.\.\.|…|\s[/|]\s)\s*|{statements.PAUSE}")


class Outdated(Struct):
    facts: list[str] = []  # entries, or statements of one
    is_clear: bool = True  # if not, there may be more of them, or these may hold facts that stand


def find(entries: Sequence[str], replaces: str, text: str) -> Outdated:
    """`replaces` may quote several facts, from one entry or from several. `text` is the news."""
    entries = list(dict.fromkeys(entries))
    quotes = [_bare(replaces)]
    if not _holders(entries, quotes[0]):
        quotes = [_bare(piece) for piece in _BETWEEN_QUOTES.split(replaces)]
    outdated = Outdated()
    by_entry: dict[str, list[str]] = {}
    for quote in filter(None, quotes):
        holders = _holders(entries, quote)
        if len(holders) > 1:
            holders = _most_like(holders, text)
        if len(holders) == 1:
            by_entry.setdefault(holders[0], []).append(quote)
        else:
            outdated.is_clear = False
    for entry, quoted in by_entry.items():
        found = _within(entry, quoted, text)
        outdated.facts += found.facts
        outdated.is_clear &= found.is_clear
    return outdated


def _bare(quote: str) -> str:
    return without_bullet(quote).strip('"“”').rstrip(".")


def _search(quote: str, entry: str) -> re.Match[str] | None:
    """As whole words, where the script has spaces: "7" is not in "17"."""
    pattern = re.sub("['’]", "['’]", re.escape(quote))
    return re.search(rf"(?<![a-z\d]){pattern}(?![a-z\d])", entry, re.IGNORECASE)


def _holders(entries: Sequence[str], quote: str) -> list[str]:
    same = [entry for entry in entries if _bare(entry).casefold() == quote.casefold()]
    return same or [entry for entry in entries if _search(quote, entry)]


def _most_like(entries: Sequence[str], text: str) -> list[str]:
    shared = {entry: len(stems(entry) & stems(text)) for entry in entries}
    return [entry for entry in entries if shared[entry] == max(shared.values())]


def _within(entry: str, quotes: Sequence[str], text: str) -> Outdated:
    quoted = [found.span() for quote in quotes if (found := _search(quote, entry))]
    said = stems(text)

    def is_outdated(span: Span) -> bool:
        """Quoted, or said again in the new text."""
        own = stems(entry[slice(*span)])
        return any(_overlap(span, quote) for quote in quoted) or (bool(own) and own <= said)

    parts = statements.spans(entry)
    gone = list(filter(is_outdated, parts))
    facts = [entry] if gone == parts else [entry[start:end] for start, end in gone]
    clauses = [
        clause
        for clause in statements.between(_BETWEEN_CLAUSES, entry)
        if any(_overlap(clause, part) for part in gone)
    ]
    unmentioned = stems(" ".join(facts)) - said - stems(" ".join(quotes))
    if not all(map(is_outdated, clauses)) or len(unmentioned) > MAX_UNMENTIONED:
        return Outdated([], is_clear=False)
    # A model may quote a whole line only to say which one it means.
    new_clauses = [piece for piece in _BETWEEN_QUOTES.split(text) if piece]
    return Outdated(facts, is_clear=len(clauses) <= len(new_clauses))


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
