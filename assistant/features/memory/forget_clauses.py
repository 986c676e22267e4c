"""Which clauses of a sentence may stay when a phrase in it is forgotten.

Only English is taken apart, and only where each side stands alone. In doubt, all of it goes.
"""

import re

from assistant.features.memory import statements
from assistant.features.memory.statements import PAUSE, SUBJECT, Span
from assistant.features.memory.words import stems

HIT = "\0"  # stands in place of the phrase
_FORGET = (
    r"(?i:(?:(?:please|also|and|now|can you|could you),? )*"
    r"(?:forget|erase|delete)(?: that| about)? )"
)
_REQUEST = (
    r"(?i:(?:please |also |then )*"
    r"(?:remind|tell|show|add|move|send|find|check|book|put|draft|write|reply|read|list|look|set"
    r"|schedule|cancel|create|make|summari[sz]e|what|how|when is|can you|could you)\b)"
)
_BETWEEN_CLAUSES = re.compile(rf"(?:{PAUSE})(?={SUBJECT}|{_FORGET}|{_REQUEST}|{HIT})")
_STANDS_ALONE = re.compile(
    rf"{_FORGET}|{_REQUEST}|(?:I|[Ww]e)\b.|(?!(?i:if|when|unless|because)\b)"
    r".+ (?:is|are|was|were|has|have|lives|works|turned) "
)
_POINTS_ELSEWHERE = re.compile(
    r"(?i)\b(?:its?|that|these|those|which|one|s?he|him|his|her|they|them|their|there"
    r"|so|too|same|new|old|other|instead|because|this(?! (?:morning|evening|week|month|year)))\b"
)
# "I picked 4417" and "write down 4417" do not say for what.
_BARE_CODE = re.compile(rf"(?:I|[Ww]e)\b.*(?:\d{{3}}|@)|{_REQUEST}.*\d{{4}}")


def split(sentence: str, phrase: str) -> tuple[list[Span], list[Span]]:
    """The clauses of a sentence that has a `HIT`, and those of them that must go."""
    parts = statements.between(_BETWEEN_CLAUSES, sentence)
    texts = {part: sentence[slice(*part)] for part in parts}
    hits = [text for text in texts.values() if HIT in text]
    # In "Forget my code, it is 4417", what follows the phrase points at nothing but the phrase.
    heads = (hit[: hit.index(HIT) + 1] if request_to_forget(hit) else hit for hit in hits)
    if not all(_stands_alone(head.replace(HIT, phrase)) for head in heads):
        return parts, parts
    subject = stems(" ".join([phrase, *hits]).replace(HIT, " "))

    def may_stay(text: str) -> bool:
        is_unrelated = HIT not in text and subject.isdisjoint(stems(text))
        return is_unrelated and _stands_alone(text) and not _BARE_CODE.match(text)

    return parts, [part for part, text in texts.items() if not may_stay(text)]


def request_to_forget(clause: str) -> str:
    """The words with which it asks to forget something. They tell nothing of the fact."""
    return found[0] if (found := re.match(_FORGET, clause)) else ""


def _stands_alone(clause: str) -> bool:
    rest = clause.removeprefix(request_to_forget(clause))
    return bool(_STANDS_ALONE.match(clause)) and not _POINTS_ELSEWHERE.search(rest)
