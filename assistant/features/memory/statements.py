"""The separate facts in one line, so that correcting or forgetting one keeps the others."""

import re
from collections.abc import Collection

SUBJECT = r"(?:I|[Mm]y|[Ww]e|[Oo]ur)\b"
PAUSE = r"[,;.!]\s+(?:(?:and|but)\s+)?|\s+and\s+|[，；。、](?!$)"
_BETWEEN_STATEMENTS = re.compile(rf"(?:{PAUSE})(?={SUBJECT})")

Span = tuple[int, int]


def between(separator: re.Pattern[str], text: str) -> list[Span]:
    """The parts of a text, without its final stop."""
    gaps = list(separator.finditer(text))
    starts = [0, *(gap.end() for gap in gaps)]
    ends = [*(gap.start() for gap in gaps), len(text.rstrip(".!"))]
    return list(zip(starts, ends, strict=True))


def spans(entry: str) -> list[Span]:
    """Only parts that stand alone: half of "Pay it, if I agree" says something else."""
    return between(_BETWEEN_STATEMENTS, entry) if re.match(SUBJECT, entry) else [(0, len(entry))]


def without(text: str, parts: list[Span], gone: Collection[Span]) -> str:
    """What is left of a text that consists of `parts`. Empty if none is."""
    kept = [at for at, part in enumerate(parts) if part not in gone]
    if not kept:
        return ""
    first, *later = kept
    rest = text[slice(*parts[first])]
    if first:
        rest = rest[:1].upper() + rest[1:]
    rest += "".join(text[parts[at - 1][1] : parts[at][1]] for at in later)
    return rest + text[parts[-1][1] :]


def rest_of(entry: str, outdated: Collection[str]) -> str:
    """What is left of an entry once these entries and statements are taken out."""
    if entry in outdated:
        return ""
    parts = spans(entry)
    gone = [(start, end) for start, end in parts if entry[start:end] in outdated]
    return without(entry, parts, gone) if gone else entry
