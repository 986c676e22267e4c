"""The values that would still tell a fact after its sentences have gone: "It is 441792"."""

import re
from collections.abc import Iterable

from msgspec import Struct

from assistant.features.memory.eraser import MAX_SENTENCE, Eraser
from assistant.features.memory.words import COMMON

MAX_VALUES = 20
_TOKEN = re.compile(r"\d+(?: \d+)+\b|[a-z0-9]+(?:[-_.,:/@+#!$][a-z0-9]+)*", re.IGNORECASE)
_EVERYDAY_NUMBER = re.compile(
    r"""(19|20)\d\ds? | \d{4}-\d\d(-\d\d.*)? | \d\d?[./]\d\d?([./]\d+)?  # a year or a date
    | \d\d?\ (19|20)\d\d | \d\d?:\d\d.*  # a day and its year, or a time
    | \d{1,3}(,\d{3})+(\.\d+)? | \d+[.,]\d\d? | \d{1,3}0{2,}  # an amount
    | \d{1,3}(-?[a-z]+)+  # with a unit, or an ordinal""",
    re.IGNORECASE | re.VERBOSE,
)


class RelatedValues(Struct):
    codes: list[str] = []  # numbers, codes and addresses, which mean nothing else
    words: list[str] = []  # these may mean something else too, so they are only offered


def related_values(eraser: Eraser, texts: list[str], answers: Iterable[str]) -> RelatedValues:
    """`texts` hold the phrase, and `answers` are the replies to the messages among them."""
    erased = " | ".join(sentence for text in texts for sentence in eraser.sentences(text))
    short_answers = [answer for answer in answers if len(answer) < MAX_SENTENCE]
    answered = " | ".join(map(eraser.note, short_answers))
    codes = _codes(f"{erased} | {answered}")
    # "My locker code has changed. It is 441792."
    short_lines = (line for text in texts for line in text.splitlines() if len(line) < MAX_SENTENCE)
    beside = " | ".join(eraser.note(line) for line in short_lines if eraser.finds(line))
    offered = [code for code in _codes(beside) if code not in codes]
    # Another clause is about something else: "Marta lives in Porto, and my lock code is 4417".
    clauses = " | ".join(clause for text in texts for clause in eraser.clauses(text))
    offered += sorted(_words(clauses) & _words(answered))
    return RelatedValues(codes[:MAX_VALUES], offered[:MAX_VALUES])


def means_something_else(code: Eraser, phrase: str, texts: Iterable[str]) -> bool:
    """Whether it stands in a sentence with a subject of its own: "The rent is 1250"."""
    subjects = (_words(sentence) for text in texts for sentence in code.sentences(text))
    return any(words and words.isdisjoint(_words(phrase)) for words in subjects)


def _codes(text: str) -> list[str]:
    return list(dict.fromkeys(filter(_is_code, _TOKEN.findall(text))))


def _is_code(token: str) -> bool:
    if not 4 <= len(token) <= 100 or _EVERYDAY_NUMBER.fullmatch(token):
        return False
    return bool(re.search(r"[\d@]", token))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\b[^\W\d_]{3,}\b", text.lower())) - COMMON
