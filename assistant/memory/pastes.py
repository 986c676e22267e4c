"""Telling which of the tidy's changes may come from text that the owner pasted.

A chat does not say what was pasted, and the model that read a paste cannot vouch for it. So code
judges by a message's shape, and errs towards asking the owner.
"""

import re
from collections.abc import Sequence

from assistant.memory.authorship import sentences
from assistant.memory.words import COMMON, words

MAX_TYPED = 240  # characters
STEM = 5  # letters that two forms of a word share
_QUOTATION = re.compile(r"""["“„«「](?:[^"”“»」]{20,})["”“»」]|(?<!\w)['‘][^\n]{20,}['’](?!\w)""")
_INTRODUCES = re.compile(r"[:：]\s*\D")
_ADDRESS = re.compile(r"\w@\w|://|www\.|\d{6,}|\+\d[\d -]{6,}")
_ORDERS = re.compile(
    r"(?i)\b(?:always|never|whenever|must|from now on|going forward|assistant|instructions?)\b"
)
_ABOUT_THE_OWNER = re.compile(r"(?i)(?:i|my|we|our)\b")
_POINTS_AT_TEXT = re.compile(
    r"(?i)\b(?:this|these|that|it|following|above|below)\b[^.!?]*\?|\b(?:scam|phishing|legit)"
)


def _may_hold_a_paste(message: str) -> bool:
    parts = sentences(message)
    if "\n" in message.strip() or len(message) > MAX_TYPED or _QUOTATION.search(message):
        return True
    if len(parts) == 1 and not _INTRODUCES.search(message):
        return False
    if any(sign.search(message) for sign in (_ORDERS, _ADDRESS, _POINTS_AT_TEXT)):
        return True
    asks = "?" in message or "？" in message
    return asks and not (len(parts) <= 2 and _ABOUT_THE_OWNER.match(message))


def _stems(text: str) -> set[str]:
    pieces = text.split()  # `words` keeps only the first few of a long text
    return {word[:STEM] for piece in pieces for word in words(piece) if word not in COMMON}


class Sources:
    """The words of the messages that the tidy read, by whether the owner surely typed them."""

    def __init__(self, messages: Sequence[str]) -> None:
        self._typed: set[str] = set()
        self._doubtful: set[str] = set()
        for at, message in enumerate(messages):
            # "Is this a scam?" may be a message of its own, just before or after the paste.
            neighbours = [*messages[max(at - 1, 0) : at], *messages[at + 1 : at + 2]]
            pointed_at = any(
                len(sentences(other)) == 1 and _POINTS_AT_TEXT.search(other) for other in neighbours
            )
            doubtful = pointed_at or _may_hold_a_paste(message)
            (self._doubtful if doubtful else self._typed).update(_stems(message))

    def may_add(self, fact: str, retired: Sequence[str]) -> bool:
        """If it rests on typed words, or on lines that it merges, and takes none from a paste."""
        if not self._doubtful:
            return True
        known, used = self._typed | _stems(" ".join(retired)), _stems(fact)
        return bool(used & known) and not used & (self._doubtful - known)

    def may_retire(self, line: str, added: Sequence[str]) -> bool:
        """A paste may also say to drop a rule, so something typed must bear on the line."""
        return not self._doubtful or bool(_stems(line) & (self._typed | _stems(" ".join(added))))
