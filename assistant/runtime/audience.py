"""Who reads what is sent to an outbox address."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gateways.config import SERVICES

if TYPE_CHECKING:
    from assistant.runtime.profile import Audience
    from assistant.runtime.runtime import Runtime

_OWNERS_CHAT = "gateways.owners-chat."


def note_owners_chat(runtime: Runtime, address: str, group: str | None) -> None:
    """The owner wrote from there: directly, or in a group that they have called private."""
    runtime.db.put(_OWNERS_CHAT + address, {"group": group})


def audience_of(runtime: Runtime, address: str) -> Audience:
    """A chat is the owner's only if that is known. Any other may be read by anyone."""
    return "owner" if _is_the_owners(runtime, address) else "others"


def _is_the_owners(runtime: Runtime, address: str) -> bool:
    service, _, place = address.partition(":")
    if not place:  # `owner`, `inbox` or a gateway's name
        return True
    access = getattr(runtime.config.gateways, service) if service in SERVICES else None
    if access is None:
        return runtime.journal.owner_wrote_from(address)

    def among(ids: list[str]) -> bool:
        return any(place == id or place.startswith(f"{id}:") for id in ids)

    if among(access.groups):
        return False
    if among(access.owner) or among(access.private_groups):
        return True
    if known := runtime.db.get(_OWNERS_CHAT + address):
        return known["group"] is None or known["group"] in access.private_groups
    return runtime.journal.owner_wrote_from(address)
