"""Who gets in. Nothing that a stranger sends is stored, fetched or shown to a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from assistant.core.errors import YabbyError
from gateways import pairing
from gateways.adapter import Incoming
from gateways.service import ChatSettings

if TYPE_CHECKING:
    from gateways.link import Link

MAX_HINTS = 20  # in a day, to all strangers together
HINT = "This assistant is private. If it is yours, run `yabby pair` and send me the code."
WELCOME = "Paired. This chat and your terminal now share one conversation. /help lists commands."


def role(access: ChatSettings, message: Incoming) -> Literal["owner", "guest"] | None:
    """In a group everyone is a guest, the owner too, since everyone reads the answer."""
    groups = {message.chat, message.within}
    if groups.intersection(access.groups):
        return "guest" if message.addressed or message.direct or message.fault else None
    if message.user in access.owner and (message.direct or groups & {*access.private_groups}):
        return "owner"
    return "guest" if message.direct and message.user in access.guests else None


def grant(link: Link, message: Incoming) -> bool:
    """Act on a pairing code, or on the owner's /allow in a group. False for any other message."""
    runtime = link.runtime
    own_words = "" if message.forwarded else message.text.strip()
    try:
        if message.direct and pairing.matches(runtime, own_words):
            pairing.pair(runtime, link.name, message.user, message.name)
            reply = WELCOME
        elif own_words in ("/allow", "!allow") and not message.direct:
            if message.user not in link.access.owner:
                return False
            group = message.within or message.chat
            pairing.add_to_setting(runtime.home, link.name, "groups", group)
            reply = "I will answer here when addressed, with no private memory, files or tools."
            if link.adapter and link.adapter.missing_permission:
                reply += f" Note that {link.adapter.missing_permission}."
        else:
            return False
    except (YabbyError, OSError) as error:
        reply = "I could not save that. `yabby inbox` has the cause."
        link.hub.warn(f"A change asked for on {link.name} was not saved: {error}", message.id)
    runtime.outbox.add(f"{link.name}:{message.place}", {"text": reply})
    return True


def follow_group(link: Link, old: str, new: str) -> None:
    """The service gave a group a new id. What the owner allowed there still holds."""
    for key in ("groups", "private_groups"):
        if old in getattr(link.access, key):
            try:
                pairing.add_to_setting(link.runtime.home, link.name, key, new)
            except (YabbyError, OSError) as error:
                link.hub.warn(f"Add {new} to gateways.{link.name}.{key}; I could not: {error}", new)


def turn_away(link: Link, message: Incoming) -> None:
    """A hint, once a day, and only in a direct chat."""
    runtime = link.runtime
    today = f"hint:{int(runtime.now() // 86400)}"
    if message.direct and len(runtime.outbox.keyed(today)) < MAX_HINTS:
        with runtime.outbox.quietly():
            key = f"{today}:{link.name}:{message.user}"
            runtime.outbox.add(f"{link.name}:{message.place}", {"text": HINT}, key=key)
