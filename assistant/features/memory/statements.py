"""The separate facts in one entry, so that correcting one keeps the others."""

import re

from assistant.core.errors import ToolError

_SUBJECT = r"(?:I|[Mm]y|[Ww]e|[Oo]ur)\b"
_PAUSE = r"[,;.!]\s+(?:(?:and|but)\s+)?|\s+and\s+|[，；。、](?!$)"
_BETWEEN_STATEMENTS = re.compile(rf"(?:{_PAUSE})(?={_SUBJECT})")

Span = tuple[int, int]


def _between(separator: re.Pattern[str], text: str) -> list[Span]:
    gaps = list(separator.finditer(text))
    starts = [0, *(gap.end() for gap in gaps)]
    ends = [*(gap.start() for gap in gaps), len(text.rstrip(".!"))]
    return list(zip(starts, ends, strict=True))


def _statements(entry: str) -> list[Span]:
    """Only parts that stand alone: half of "Pay it, if I agree" says something else."""
    return _between(_BETWEEN_STATEMENTS, entry) if re.match(_SUBJECT, entry) else [(0, len(entry))]


def _touched(spans: list[Span], quote: re.Match[str]) -> list[Span]:
    return [(start, end) for start, end in spans if start < quote.end() and quote.start() < end]


def quoted_part(entry: str, quoted: str) -> str:
    """The statements that `quoted` is taken from. Refuses if other facts might go with them."""
    quote = re.search(re.escape(quoted), entry, re.IGNORECASE)
    statements = _statements(entry)
    touched = _touched(statements, quote) if quote else []
    if not quote or not touched:
        return entry
    start, end = touched[0][0], touched[-1][1]
    clauses = [span for span in _between(re.compile(_PAUSE), entry) if start <= span[0] < end]
    part = entry if touched == statements else entry[start:end]
    if _touched(clauses, quote) != clauses:
        raise ToolError(
            f"Nothing changed, as that would remove more than you quoted: {part}\n"
            "Quote all of it in replaces, and keep in text whatever still holds."
        )
    return part


def without(entry: str, part: str) -> str | None:
    """What is left of an entry, if `part` is some of its statements."""
    statements = _statements(entry)
    for first, (start, _) in enumerate(statements):
        for last, (_, end) in enumerate(statements[first:], first):
            if entry[start:end] != part:
                continue
            if first:
                return entry[: statements[first - 1][1]] + entry[end:]
            if last + 1 < len(statements):
                rest = entry[statements[last + 1][0] :]
                return rest[0].upper() + rest[1:]
    return None
