"""The gateways' commands."""

from assistant.core.events import MessageReceived
from assistant.runtime.session import Session
from assistant.runtime.slash import command
from gateways.config import gateways_of


@command("route", "[NAME] [agent=NAME] [model=PROVIDER/MODEL] | off")
def route(session: Session, text: str, message: MessageReceived) -> str:
    """Give a chat or topic its own conversation, persona and model."""
    # In a chat, the receiver takes this command before there is a session. Elsewhere it lists.
    from gateways.route_command import describe

    lines = [
        f"- `{':'.join(filter(None, [service, *route.place]))}` has {describe(service, route)}"
        for service, settings in gateways_of(session.runtime.settings).chats().items()
        for route in settings.routes
    ]
    return "\n".join([*lines, "", "To set a route, write /route in its chat or topic."]).strip()
