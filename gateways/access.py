"""Who gets in. Nothing that a stranger sends is stored, fetched or shown to a model."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

from assistant.core.errors import YabbyError
from gateways import pairing, route_command
from gateways.adapter import Incoming
from gateways.service import ChatSettings

if TYPE_CHECKING:
    from gateways.link import Link

MAX_HINTS = 20  # in a day, to all strangers together
HINT = "This assistant is private. If it is yours, run `yabby pair` and send me the code."
WELCOME = "Paired. This chat and your terminal now share one conversation. /help lists commands."
PUBLIC = "I will answer here when addressed, with no private memory, files or tools."
PRIVATE = (
    "I will answer you here as in a direct chat, with your memory, files and tools. "
    "Every member can read that. /allow takes it back."
)
NOT_LISTED = "First write `/allow private` if only you read this group, or else `/allow`."
ANONYMOUS = (
    "That was sent in the name of a group or channel, so I cannot tell whether you are my owner. "
    "Switch off Remain Anonymous in your admin rights, or send it as yourself."
)
_ALLOW = re.compile(r"[/!]allow(\s+private)?", re.IGNORECASE)


def role(access: ChatSettings, message: Incoming) -> Literal["owner", "guest"] | None:
    """In a group everyone is a guest, the owner too, since everyone reads the answer."""
    groups = {message.chat, message.within}
    if message.anonymous and _is_owners_command(message):
        return None
    if groups.intersection(access.groups):
        return "guest" if message.addressed or message.direct or message.fault else None
    if message.user in access.owner and (message.direct or groups & {*access.private_groups}):
        return "owner"
    return "guest" if message.direct and message.user in access.guests else None


def grant(link: Link, message: Incoming) -> bool:
    """Act on a pairing code, or on the owner's /allow in a group. False for any other message."""
    if link.service.is_linked:  # its owner is the number, and no code makes a guest one
        return False
    runtime = link.runtime
    own_words = "" if message.forwarded else message.text.strip()
    try:
        if message.direct and pairing.matches(runtime, own_words):
            pairing.pair(runtime, link.name, message.user, message.name)
            reply = WELCOME
        elif message.direct or message.user not in link.access.owner:
            return False
        elif allow := _ALLOW.fullmatch(own_words):
            reply = _allow(link, message.within or message.chat, private=bool(allow[1]))
        elif route_command.matches(message) and not _is_listed(link.access, message):
            reply = NOT_LISTED
        else:
            return False
    except (YabbyError, OSError) as error:
        reply = "I could not save that. `yabby inbox` has the cause."
        link.hub.warn(f"A change asked for on {link.name} was not saved: {error}", message.id)
    runtime.outbox.add(f"{link.name}:{message.place}", {"text": reply})
    return True


def _is_owners_command(message: Incoming) -> bool:
    return bool(_ALLOW.fullmatch(message.text)) or route_command.matches(message)


def _is_listed(access: ChatSettings, message: Incoming) -> bool:
    return bool({message.chat, message.within} & {*access.groups, *access.private_groups})


def _allow(link: Link, group: str, private: bool) -> str:
    home = link.runtime.home
    pairing.add_to_setting(home, link.name, "private_groups" if private else "groups", group)
    if private and group in link.access.groups:  # which would win
        from assistant.config.edit import set_config  # its YAML library is slow to load

        others = [other for other in link.access.groups if other != group]
        set_config(home, ["gateways", link.name, "groups"], others or None)
    missing = link.adapter.missing_permission if link.adapter else ""
    return (PRIVATE if private else PUBLIC) + (f" Note that {missing}." if missing else "")


def follow_group(link: Link, old: str, new: str) -> None:
    """The service gave a group a new id. What the owner allowed and routed there still holds."""
    try:
        route_command.move(link.runtime, link.name, old, new)
    except (YabbyError, OSError) as error:
        text = f"Change {old} to {new} in gateways.{link.name}.routes; I could not: {error}"
        link.hub.warn(text, f"routes:{new}")
    for key in ("groups", "private_groups"):
        if old in getattr(link.access, key):
            try:
                pairing.add_to_setting(link.runtime.home, link.name, key, new)
            except (YabbyError, OSError) as error:
                link.hub.warn(f"Add {new} to gateways.{link.name}.{key}; I could not: {error}", new)


def turn_away(link: Link, message: Incoming) -> None:
    """A hint, once a day, and only in a direct chat or to one who may be the owner in disguise."""
    runtime = link.runtime
    today = f"hint:{int(runtime.now() // 86400)}"
    meant = _is_owners_command(message) or message.chat in link.access.private_groups
    hint = HINT if message.direct else ANONYMOUS if message.anonymous and meant else None
    if hint and len(runtime.outbox.keyed(today)) < MAX_HINTS:
        with runtime.outbox.quietly():
            key = f"{today}:{link.name}:{message.user}"
            runtime.outbox.add(f"{link.name}:{message.place}", {"text": hint}, key=key)
