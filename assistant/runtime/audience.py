"""Which outbox addresses exist, and who reads what is sent to them."""

from assistant.runtime.profile import Audience
from assistant.runtime.runtime import Runtime


def is_set_up(runtime: Runtime, address: str) -> bool:
    """Whether an address, `SERVICE` or `SERVICE:CHAT`, is on a chat service that is switched on."""
    service = address.partition(":")[0]
    return any(service in plugin.chat_services() for plugin in runtime.plugins)


def audience_of(runtime: Runtime, address: str) -> Audience:
    """A chat is the owner's only if that is known. Any other may be read by anyone."""
    return "owner" if _is_the_owners(runtime, address) else "others"


def _is_the_owners(runtime: Runtime, address: str) -> bool:
    if not address.partition(":")[2]:  # `owner`, `inbox` or a gateway's name
        return True
    for plugin in runtime.plugins:
        if (known := plugin.is_owners_chat(address)) is not None:
            return known
    return runtime.events.owner_wrote_from(address)
