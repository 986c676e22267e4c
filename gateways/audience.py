"""Which chats only the owner reads."""

from assistant.store.database import Database
from gateways.config import Gateways

_OWNERS_CHAT = "gateways.owners-chat."


def note_owners_chat(db: Database, address: str, group: str | None) -> None:
    """The owner wrote from there: directly, or in a group that they have called private."""
    db.put(_OWNERS_CHAT + address, {"group": group})


def is_owners_chat(db: Database, config: Gateways, address: str) -> bool | None:
    """None if neither the settings nor an earlier message tell."""
    service, _, place = address.partition(":")
    access = config.section_of(service)
    if access is None:
        return None

    def among(ids: list[str]) -> bool:
        return any(place == id or place.startswith(f"{id}:") for id in ids)

    if among(access.groups):
        return False
    if among(access.owner) or among(access.private_groups):
        return True
    if known := db.get(_OWNERS_CHAT + address):
        return known["group"] is None or known["group"] in access.private_groups
    return None
