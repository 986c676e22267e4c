"""What the form of a line says about it, whatever its subject. Only times are read in English."""

import re
from functools import lru_cache

from assistant.features.memory import words

_QUESTION_MARKS = "?？؟"
_QUESTION = re.compile(f"[{_QUESTION_MARKS}]")
_LAST_QUESTION = re.compile(rf"[{_QUESTION_MARKS}](?: ?\([^()]*\))?$")  # an aside may follow
_LABEL = re.compile(r"([^:：]{1,30})(?:: |：)")
_SPECIFIC = re.compile(r'[\d"“„«「]|[a-zß-ÿа-яα-ω] [A-ZÀ-ÞА-ЯΑ-Ω]')
_WHEN = re.compile(r"(?i)\b(?:^when|since when|how long|(?:what|which) (?:day|date|month|year))\b")
_TIME = re.compile(
    r"\b(?:\w*day|tomorrow|tonight|ago|last|next|recently|lately|week|weekend|month|year)s?\b"
    r"|\b(?:19|20)\d\d\b"
)


def split_label(line: str) -> tuple[list[str], str]:
    """The words of a speaker or heading before a colon, and the rest of the line."""
    found = _LABEL.match(line)
    return (_label_words(found[1]), line[found.end() :]) if found else ([], line)


@lru_cache(100)
def _label_words(label: str) -> list[str]:
    return words.words(label)


def has_question(line: str) -> bool:
    return bool(_QUESTION.search(line))


def ends_in_question(line: str) -> bool:
    return bool(_LAST_QUESTION.search(line))


def is_specific(line: str) -> bool:
    """Whether it holds a number, a quotation, or a capital inside a sentence."""
    return bool(_SPECIFIC.search(line))


def asks_when(query: str) -> bool:
    return bool(_WHEN.search(query))


def tells_time(line: str) -> bool:
    return bool(_TIME.search(line.lower()))
