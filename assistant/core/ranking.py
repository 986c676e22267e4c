"""Matching a few keywords against a few hundred short texts, with no index to keep."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

_ENDING = re.compile(r"(?<=...)(ing|ed|es|e|s)$")
_FILLER = re.compile(
    "a|an|and|at|can|do|does|for|how|i|in|is|it|my|of|on|or|the|to|tool|use|what|when|why"
)


@lru_cache(maxsize=4096)
def words(text: str) -> Counter[str]:
    """Roughly stemmed. Scripts without spaces count by the character."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower().replace("email", "mail")
    found = re.findall(r"[\u2e80-\ud7ff]|[^\W_\u2e80-\ud7ff]+", spaced)
    return Counter(_ENDING.sub("", word) for word in found if not _FILLER.fullmatch(word))


def rank(query: str, entries: Sequence[tuple[str, str]]) -> list[int]:
    """The places of the (name, text) pairs that match, best first.

    Rare words count most, and most of all in a name. Repeating one can at most double its worth.
    """
    counted = [(words(name), words(text)) for name, text in entries]
    scores: dict[int, float] = defaultdict(float)
    for word in words(query):
        having = [at for at, (name, text) in enumerate(counted) if word in name or word in text]
        for at in having:
            name, text = counted[at]
            worth = 3 if word in name else 2 - 1 / text[word]
            scores[at] += worth * math.log(1 + len(entries) / len(having))
    return sorted(scores, key=lambda at: (-scores[at], len(entries[at][0]), at))
