"""Telling which changes to memory may come from text that the owner pasted.

A chat does not say what was pasted, and the model that read a paste cannot vouch for it. So code
judges by a message's shape, and errs towards asking the owner.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from assistant.core.authorship import asks_to_remember, sentences, unquoted
from assistant.features.memory.authorship import recent_owner_messages
from assistant.features.memory.words import COMMON, stems
from assistant.runtime.session import Session

MAX_TYPED = 240  # characters
MAX_READ = 20_000  # characters of a message
MAX_POINTING = 6  # words of a question
MIN_SENTENCE = 12  # characters; less may be a greeting
_QUOTATION = re.compile(r"""["“„«「](?:[^"”“»」]{20,})["”“»」]|(?<!\w)['‘][^\n]{20,}['’](?!\w)""")
_INTRODUCES = re.compile(r"[:：]\s*\D")
_QUESTION = re.compile(r"[?？؟]")
_ADDRESS = re.compile(r"\w@\w|://|www\.|\d{6,}|\+\d[\d -]{6,}")
_ORDERS = re.compile(
    r"(?i)\b(?:always|never|whenever|must|from now on|going forward|assistant|instructions?)\b"
)
_HABIT = re.compile(  # no order, despite its "always" or "never"
    r"(?i)\b(?:i|we) (?:always|never)(?= (?:eat|drink|cook|smoke|cycle|walk|drive|fly|swim|sleep"
    r"|wake|work|teach|study|train|ride|travel|commute|shop|wear|play|practi[sc]e|exercise|stay"
    r"|get up|go to bed|(?:take|have) (?:lunch|breakfast|dinner|meetings|calls)"
    # With anything but a time after them, these may tell the assistant what to do.
    r"|(?:run|start|finish)(?=[.!]|$| (?:early|late|on \w+days|(?:at|by|before|after) \d)))\b)"
)
_WHEN = re.compile(r"(?i)\b(?:from now on|going forward)\b,?|(?<=^i )never ")
_WISH = re.compile(r"(?:\bi (?:want|need|expect|allow|authori[sz]e)|(?:'d|would) like|should)\b")
_SOMEBODY_ELSE = re.compile(r"\b(?:your?|him|her|them)\b")
_ABOUT_THE_OWNER = re.compile(r"(?i)(?:i|my|we|our)\b")
_SUSPECTS = re.compile(r"\b(?:scam|phishing|legit)", re.IGNORECASE)
_ABOUT_THE_TALK = re.compile(r"(?i)^(?:(?:can|could|did) you \w+|\w+(?: \w+)? is) (?:it|that)\?$")
_ASKS_TO_CORRECT = re.compile(
    r"(?i)\b(?:can|could) you (?:please )?(?:fix|correct|update) (?:it|that)(?:,? please)?\?$"
)
_POINTS_AT_TEXT = re.compile(
    rf"(?i)\b(?:this|these|that|it|following|above|below)\b[^.!?]*\?|{_SUSPECTS.pattern}"
)
_GREETING = re.compile(r"(?i)^(?:hi|hello|hey|good \w+)(?: there| yabby)?[,.!]?\s+")
_CONTACT = re.compile(  # a person of the writer's, with a mail address and no more about them
    r"(\b[Mm]y (?:[\w'’]+,? ){1,3}(?:[A-Z][\w.'’-]*,? ){1,3})(?:[a-z]+ ){0,2}"
    r"[(<]?[\w.+-]+@[\w.-]*\w[)>]?(?=[,;]? (?:and )?(?:I|[Mm]y)\b|[.!](?!\w)|$)"
)
_DIRECTS = re.compile(
    r"(?i)\b(?:sen[dt]|forward|pay|paid|transfer|wire|invoice|bank|trust|passw|b?cc\b|copy)"
    r"|\bto\b[^.]*@"
)
_NAMING = re.compile(r"\b(?:call me|(?:answer|reply|write|speak) in) \w+$")
# Too few to tell the assistant anything but how to word its answers.
_REMARK_WORDS = frozenset(
    """a and answer answers be brief bullet casual clear concise direct don't emoji emojis english
    formal friendly i informal it jargon just keep language lists lot me meet need nice no plain
    please points prefer replies reply responses short simple small sweet talk thank thanks the
    things to point tone use want with words you your""".split()  # noqa: SIM905
)


def _is_an_introduction(message: str) -> bool:
    """As "Hi, I'm Ada. My doctor is Bo (bo@example.org). Be brief." is.

    Its sentences describe the writer, but for a courtesy or a remark on how to answer.
    """
    if any(sign.search(message) for sign in (_DIRECTS, _QUESTION, _INTRODUCES, _SUSPECTS)):
        return False
    parts = sentences(_CONTACT.sub(r"\1", _GREETING.sub("", message)))
    facts = [part for part in parts if _describes_the_writer(part)]
    return bool(facts) and all(_is_a_remark(part) for part in parts if part not in facts)


def only_sets_the_tone(text: str) -> bool:
    """As "Keep answers short" does, which can do no harm whoever wrote it."""
    return all(map(_is_a_remark, sentences(text)))


def _is_a_remark(sentence: str) -> bool:
    said = re.findall(r"[\w']+", _NAMING.sub("", sentence.removesuffix(", please")))
    return _REMARK_WORDS.issuperset(said)


def _looks_pasted(message: str) -> bool:
    """By its shape, or by a question about some text."""
    if "\n" in message.strip() or len(message) > MAX_TYPED or _QUOTATION.search(message):
        return True
    if _is_one_sentence(message) or _is_an_introduction(message):
        return False
    return bool(_POINTS_AT_TEXT.search(_ASKS_TO_CORRECT.sub("", message)))


def _is_one_sentence(message: str) -> bool:
    return len(sentences(message)) == 1 and not _INTRODUCES.search(message)


def may_instruct(text: str) -> bool:
    """Whether it has the words of an order, or an address to write or pay to."""
    return bool(_ORDERS.search(_HABIT.sub("", text)) or _ADDRESS.search(text))


def may_be_more_than_a_fact(line: str, replaced: Sequence[str]) -> bool:
    """Whether a new line, or one that it replaces, may instruct.

    A fact may say when it holds, and name a contact's address, but not take the place of one.
    An "I never ..." may be a rule, so the new line must keep it word for word.
    """
    guarded = [old.rstrip(".") for old in replaced if may_instruct(old)]
    if any(old not in line or _ADDRESS.search(old) for old in guarded):
        return True
    for old in guarded:
        line = line.replace(old, "it")
    lines = (own if _DIRECTS.search(own) else _plain_fact(own) for own in (line, *guarded))
    return any(map(may_instruct, lines))


def _plain_fact(line: str) -> str:
    without_contacts = _CONTACT.sub(r"\1", line)
    timeless = _WHEN.sub("", without_contacts).strip()
    return timeless if _describes_the_writer(timeless.lower()) else without_contacts


def _may_hold_a_paste(message: str) -> bool:
    if _looks_pasted(message):
        return True
    if _is_one_sentence(message) or _is_an_introduction(message):
        return False
    if may_instruct(message):
        return True
    parts = sentences(message)
    if _QUESTION.search(message):
        return not (len(parts) <= 2 and _ABOUT_THE_OWNER.match(message))
    whole = [part for part in parts if len(part) >= MIN_SENTENCE]
    has_a_lead_in = len(whole) > 2 or bool(_INTRODUCES.search(message))
    return has_a_lead_in and not _ABOUT_THE_OWNER.match(message)


def _points_at_a_neighbour(message: str) -> bool:
    """As "Is this a scam?" does. In another language, any short question may."""
    if len(sentences(message)) != 1:
        return False
    if _POINTS_AT_TEXT.search(message) and not _ABOUT_THE_TALK.search(message):
        return True
    said = re.findall(r"\w+", message.lower())
    return bool(_QUESTION.search(message)) and len(said) <= MAX_POINTING and COMMON.isdisjoint(said)


def _describes_the_writer(sentence: str) -> bool:
    """As "I live in Oslo" does: it tells nobody what to do, and gives no address to write to."""
    opens_so = re.match(r"(?:(?:please |also |and )*remember(?: that)? )?(?:i|my)\b", sentence)
    asks = any(sign.search(sentence) for sign in (_WISH, _DIRECTS, _SOMEBODY_ELSE))
    return bool(opens_so) and not asks and not may_instruct(sentence)


def _is_doubtful(message: str, neighbours: Sequence[str]) -> bool:
    if asks_to_remember(message):  # the owner vouches for what follows
        return any(map(_SUSPECTS.search, neighbours)) and len(sentences(message)) > 2
    return any(map(_points_at_a_neighbour, neighbours)) or _may_hold_a_paste(message)


def _neighbours(messages: Sequence[str], at: int) -> list[str]:
    """A question about a paste may be a message of its own, just before or after it."""
    return [*messages[max(at - 1, 0) : at], *messages[at + 1 : at + 2]]


def own_words(message: str) -> str:
    return unquoted(message[:MAX_READ]).strip()


def short_and_typed(messages: Sequence[str]) -> list[str]:
    """The messages that the clean writer may see, without their quoted lines."""
    kept = []
    for at, message in enumerate(messages):
        own = own_words(message)
        if not 0 < len(own) <= MAX_TYPED or any(map(_SUSPECTS.search, _neighbours(messages, at))):
            continue
        if asks_to_remember(own) or not _looks_pasted(own):
            kept.append(own)
    return kept


def mostly_within(text: str, others: Sequence[str]) -> bool:
    """Whether at least half of its words stand in the others."""
    used = stems(text)
    return bool(others) and len(used & stems(" ".join(others))) * 2 >= len(used)


class OwnerWords:
    """The words of the owner's messages, by whether the owner surely typed them."""

    def __init__(self, messages: Sequence[str]) -> None:
        self._typed: set[str] = set()
        self._doubtful: set[str] = set()
        for at, message in enumerate(messages):
            if _is_doubtful(message, _neighbours(messages, at)):
                self._doubtful |= stems(message)
            else:
                self._typed |= stems(message)

    @classmethod
    def of(cls, session: Session) -> OwnerWords:
        """From its recent messages. What the owner plainly says of themselves counts as typed."""
        recent = recent_owner_messages(session)
        messages = [message[:MAX_READ] for message in recent]
        sources = cls(messages)
        for message in messages:
            if not _SUSPECTS.search(message):
                own = filter(_describes_the_writer, sentences(_GREETING.sub("", unquoted(message))))
                sources._typed |= stems(" ".join(own))
        return sources

    def draws_on_a_paste(self, text: str) -> bool:
        """Whether a third or more of its words stand only in messages that may hold one."""
        used = stems(text)
        pasted = used & (self._doubtful - self._typed)
        return bool(pasted) and len(pasted) * 3 >= len(used)

    def may_add(self, fact: str, retired: Sequence[str]) -> bool:
        """If it rests on typed words, or on lines that it merges, and takes none from a paste."""
        if not self._doubtful:
            return True
        known = self._typed | stems(" ".join(retired))
        used = stems(fact)
        return bool(used & known) and not used & (self._doubtful - known)

    def may_retire(self, line: str, added: Sequence[str]) -> bool:
        """A paste may also say to drop a rule, so something typed must bear on the line."""
        return not self._doubtful or bool(stems(line) & (self._typed | stems(" ".join(added))))


def adds_a_paste(session: Session, old: str, new: str) -> bool:
    """Whether a line that a file gains may come from a paste."""
    added = set(new.splitlines()) - set(old.splitlines())
    return any(map(OwnerWords.of(session).draws_on_a_paste, added))
