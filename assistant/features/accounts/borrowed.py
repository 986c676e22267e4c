"""What a message takes from outside text. A rule for a recipient covers none of that.

This catches what is dictated or copied. It cannot catch what the model puts in words of its own.
"""

import re
from collections.abc import Iterator

from assistant.core.messages import Text, ToolResult
from assistant.runtime.session import Session

PASSAGE = 60  # letters and digits in a row: more than the phrases that most mails share
_LINK = re.compile(r"(?:\w://|\bwww\.|\w\.[a-z]{2,}(?::\d+)?[/?])\S+", re.IGNORECASE)
_CODE = re.compile(r"\d{6,}")
_FILLER = re.compile(r"(?m)^ *\d+\t|\W")  # also the line numbers that Read adds


def describe(session: Session, text: str) -> str:
    """In words for a card. Empty if the text holds nothing of the kind."""
    own = "\n".join(_own_texts(session))
    # Wherever it is from: a link of the model's making can carry anything to its server.
    if _links(text) - _links(own):
        return "a link that you did not give"
    read = "\n".join(_texts_read(session))
    if any(code in read and code not in own for code in _CODE.findall(text)):
        return "a code or number from outside text"
    passages = set(_passages(text)).difference(_passages(own))
    if passages and not passages.isdisjoint(_passages(read)):
        return "a passage copied from outside text"
    return ""


def _own_texts(session: Session) -> Iterator[str]:
    """The owner's files in the prompt, and what they or their job asked for in this turn."""
    for member in session.lineage:
        conversation = member.conversation
        yield from (text for name, text in conversation.parts.items() if name.endswith(".md"))
        for message in conversation.turn.messages if conversation.turn else ():
            if message.author in ("owner", "job"):
                yield message.text


def _texts_read(session: Session) -> Iterator[str]:
    """All that the model was given, since a summary or a note may quote outside text too."""
    for member in session.lineage:
        given = (message for message in member.conversation.messages if message.role == "user")
        for block in (block for message in given for block in message.blocks):
            if isinstance(block, Text) or (isinstance(block, ToolResult) and block.outside):
                yield block.text


def _links(text: str) -> set[str]:
    """Each with all that is joined to it, but for the punctuation of a sentence."""
    return {word.strip(".,;:!?'\"<>()") for word in text.split() if _LINK.search(word)}


def _passages(text: str) -> Iterator[str]:
    """Whatever the letter case, the punctuation and the line breaks."""
    letters = _FILLER.sub("", text).casefold()
    return (letters[start : start + PASSAGE] for start in range(len(letters) - PASSAGE + 1))
