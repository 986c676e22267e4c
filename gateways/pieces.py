"""Messages that are pieces of one: a text that was cut, an album, a forward with its comment."""

from gateways import cards
from gateways.adapter import Incoming

# Seconds of quiet after which no further piece is expected.
CUT_WAIT = 1.5  # pieces of a long text have been seen 1.2 s apart
BUNDLE_WAIT = 0.8  # after a forward, or a file of an album
TOGETHER = 3  # the most seconds between two pieces, by the service's clock
MAX_PIECES = 300


def wait_after(message: Incoming) -> float:
    """Nothing, unless the message itself shows that more may follow."""
    if message.cut:
        return CUT_WAIT
    return BUNDLE_WAIT if message.album or message.forwarded else 0


def continues(last: Incoming, message: Incoming) -> bool:
    if last.user != message.user or any(m.fault or not m.has_content for m in (last, message)):
        return False
    if last.album and last.album == message.album:
        return True
    if abs(message.sent - last.sent) > TOGETHER:
        return False
    if last.forwarded or message.forwarded:
        return not (_may_be_an_order(last) or _may_be_an_order(message))
    # Whatever else the end of a paste looks like, it is no command.
    return bool(last.cut) and not is_stop(message)


def first_whole(messages: list[Incoming]) -> int:
    """How many of a chat's waiting messages make up the first whole one."""
    for count in range(1, len(messages)):
        if not continues(messages[count - 1], messages[count]):
            return count
    return len(messages)


def is_stop(message: Incoming) -> bool:
    return message.text.lower() == "/stop" and not message.forwarded


def _may_be_an_order(message: Incoming) -> bool:
    """A command or the answer to a card reaches no model, so nothing may be joined to it."""
    text = "" if message.forwarded else message.text
    return text.startswith("/") or text.lower().strip(" .!") in cards.TYPED
