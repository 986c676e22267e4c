"""Telling the owner's own words from everything else. Code decides this, never the model."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assistant.runtime.session import Session

RECENT_MESSAGES = 200
# A full stop between digits or letters, as in an address, ends nothing.
BREAK = r"(?<=[.!?])\s+|(?<=[。！？])|\n"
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


def unquoted(message: str) -> str:
    """A message without the quotes and code blocks that were pasted into it."""
    return re.sub(_QUOTED, "", message)


def asks_to_remember(message: str) -> bool:
    """Whether it begins with such a request."""
    opening = " ".join(sentences(message)[:2])  # "Remember this:" may have a line of its own
    return bool(re.match(_REQUEST, opening))


def owner_messages(session: Session, limit: int) -> list[str]:
    """Newest first."""
    rows = session.runtime.db.run(
        """select body ->> 'text' from events where session = ? and rewound = 0
        and type = 'message_received' and body ->> 'author' = 'owner' order by id desc limit ?""",
        *(session.id, limit),
    )
    return [text for (text,) in rows]


def owner_typed(session: Session, text: str) -> bool:
    """Whether `text` is nothing but whole sentences from the owner's recent messages here."""
    return not not_typed_by_owner(session, [text])


def not_typed_by_owner(session: Session, texts: Iterable[str]) -> list[str]:
    """Those of which `owner_typed` is not true."""
    wanted = {text: set(sentences(text)) for text in texts}
    missing = set[str]().union(*wanted.values())
    top = session.root  # a subagent's prompt is a model's words
    for message in owner_messages(top, RECENT_MESSAGES) if missing else ():
        if not missing:
            break
        for sentence in sentences(unquoted(message)):
            request = re.match(_REQUEST, sentence)
            missing -= {sentence, *(request.groups() if request else ())}
    return [text for text, parts in wanted.items() if parts & missing]
