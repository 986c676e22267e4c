"""The line under a reply that says what really changed. Code writes it, never the model."""

import re

from assistant.core.conversation import TurnProgress
from assistant.core.text import shorten, visible

MAX_CHANGES = 5
MAX_CHARS = 400  # of one; a job's confirmation ends with what keeps it from running
_SEVERAL = re.compile(r"\b\d+ files\b")
_DONE = (
    "saved|wrote|written|created|added|updated|edited|changed|deleted|removed|moved|renamed|sent"
    "|emailed|scheduled|set|booked|cancell?ed|archived|drafted|noted|stored|installed"
)
_ADVERB = r"(?:(?:just|now|also|already|all|successfully) )*"
_CLAIM = re.compile(
    rf"\b(?:I|I['\u2019]ve|I have|ha(?:s|ve) been|(?:is|are) now|(?:reminder|alarm|timer)(?: is)?) "
    rf"{_ADVERB}(?:{_DONE})\b|\bI(?:['\u2019]ll| will) (?:remind|remember)\b"
    rf"|\A\W{{0,4}}(?:done\W+)?(?!set |\w+ by )(?:{_DONE})\b|^[*_]{{0,3}}changed:",
    re.IGNORECASE | re.MULTILINE,
)


def leaves_out_some(turn: TurnProgress) -> bool:
    """Whether the receipt counts changes that it does not name."""
    return len(turn.changes) > MAX_CHANGES or any(map(_SEVERAL.search, turn.changes))


def receipt(turn: TurnProgress, reply: str) -> str:
    """That nothing changed is said only under a reply that claims otherwise, in English."""
    if turn.changes:
        more = len(turn.changes) - MAX_CHANGES
        shown = [visible(shorten(change, MAX_CHARS)) for change in turn.changes[:MAX_CHANGES]]
        listed = "; ".join(shown).removeprefix("changed ")  # the heading says so
        return f"Changed: {listed}" + (f"; and {more} more" if more > 0 else "")
    if not _CLAIM.search(reply):
        return ""
    sandboxed = any(call.name == "Bash" for call, _ in turn.history)
    return f"Nothing {'outside scratch/ ' if sandboxed else ''}was changed in this turn."
