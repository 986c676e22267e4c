"""Which changes to an event the owner has plainly asked for, so that a card would decide nothing.

Code cannot tell what a message means. It can tell that the owner named the event, that no
stranger's mail or page came between, and that the event gets no words but theirs.
"""

import re

from assistant.core.authorship import typed_line
from assistant.features.accounts.events import TEXTS, CalendarEvent
from assistant.runtime.session import Session

_CALENDAR_TOOLS = ("CalendarList", "CalendarFree", "CalendarAdd", "CalendarChange")
MIN_LETTERS = 4  # of one word that stands for a whole title


def is_requested(session: Session, old: CalendarEvent, new: CalendarEvent) -> bool:
    request = _request(session).casefold()
    texts = [getattr(new, key) for key in TEXTS if getattr(new, key) != getattr(old, key)]
    has_their_words = all(_says(request, text) for text in texts)
    return has_their_words and any(_says(request, name) for name in _names(old.title))


def _request(session: Session) -> str:
    """The line that the owner typed to start this turn, if it has used only calendars since."""
    turn = session.conversation.turn
    if not turn or len(turn.messages) != 1:
        return ""
    [message] = turn.messages
    if message.author != "owner" or message.outside:
        return ""
    if any(call.name not in _CALENDAR_TOOLS for call, _ in turn.history):
        return ""
    return typed_line(message.text)


def _names(title: str) -> list[str]:
    """The title itself, its first word and its longest."""
    words = re.findall(r"\w+", title) or [""]
    return [title, *(w for w in (words[0], max(words, key=len)) if len(w) >= MIN_LETTERS)]


def _says(request: str, text: str) -> bool:
    whole_words = rf"(?<!\w){re.escape(text.casefold())}(?!\w)"
    return bool(text.strip() and re.search(whole_words, request))
