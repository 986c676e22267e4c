"""Telling the owner's own words from everything else. Code decides this, never the model."""

import re
import unicodedata
from collections.abc import Iterable

# A full stop between digits or letters, as in an address, ends nothing. Nor does a title's.
BREAK = r"(?<=[.!?])(?i:(?<!\b[dm]r\.)(?<!\bmrs\.)(?<!\bprof\.))\s+|(?<=[。！？])|\n"
BULLET = r"^(?:[-*+•]|\d+\))\s+"  # not "3. ", which may start a date
_QUOTED = r"(?ms)^[^\S\n]*```.*?(?:^[^\S\n]*```|\Z)|^[^\S\n]*>[^\n]*"
# "Remember that I like tea" says "I like tea". No other part of a sentence counts, since a part
# can mean the opposite of the whole.
_REQUEST = (
    r"^(?:(?:please|also|and|oh|ok|okay|now|btw|by the way|can you|could you|i want you to),? )*"
    r"(?:remember|note|save|keep in mind|don't forget|fyi)"
    r"(?: this| this fact| for later)?(?:[:,]| that| [-–—])? (.+?)\??$"
    r"|^(.+?),? (?:please remember|[-–—] remember|(?<=, )remember) (?:that|this|it)$"
    r"|^(?:(?:bitte )?merke? dir|recuerda|retiens|запомни|请?记住|覚えて)[:,] ?(.+)$"
)


def sentences(text: str) -> list[str]:
    """Each sentence in a form that ignores case, spacing, bullets and the final stop."""
    text = re.sub(f"(?m){BULLET}", "", text.replace("’", "'"))
    plain = (
        " ".join(unicodedata.normalize("NFKC", part).casefold().split()).rstrip(".!。")
        for part in re.split(BREAK, text)
    )
    return [sentence for sentence in plain if sentence]


def without_bullet(line: str) -> str:
    """A line's words, with single spaces between them."""
    return re.sub(BULLET, "", " ".join(line.split()))


def unquoted(message: str) -> str:
    """A message without the quotes and code blocks that were pasted into it."""
    return re.sub(_QUOTED, "", message)


def asks_to_remember(message: str) -> bool:
    """Whether it begins with such a request."""
    opening = " ".join(sentences(message)[:2])  # "Remember this:" may have a line of its own
    return bool(re.match(_REQUEST, opening))


def not_typed_in(messages: Iterable[str], texts: Iterable[str]) -> list[str]:
    """Those of `texts` that hold anything but whole sentences from the messages."""
    wanted = {text: set(sentences(text)) for text in texts}
    missing = set[str]().union(*wanted.values())
    for message in messages:
        if not missing:
            break
        for sentence in sentences(unquoted(message)):
            missing.discard(sentence)
            if request := re.match(_REQUEST, sentence):
                missing.difference_update(request.groups())
    return [text for text, parts in wanted.items() if parts & missing]
