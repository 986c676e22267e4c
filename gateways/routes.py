"""Which conversation a chat or topic belongs to, with which persona and model."""

from collections.abc import Sequence

from assistant.core.errors import UsageError, YabbyError
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from gateways.adapter import Incoming
from gateways.config import gateways_of
from gateways.service import ChatSettings, Route

_MODEL = "route_model"  # in a profile's data: the model that a route last gave it


def place_of(message: Incoming) -> tuple[str, str]:
    """The chat and topic in which it was written, as a route names them."""
    if message.within:
        return message.within, message.chat
    return message.chat, "" if message.opens_thread else message.thread


def find(routes: Sequence[Route], message: Incoming) -> Route | None:
    """A topic's own route comes before that of its chat."""
    chat, topic = place_of(message)
    places = [(chat, topic), (message.chat, ""), (chat, "")]
    if message.direct:  # its id is hard to come by, and the person's is not
        places += [(message.user, topic), (message.user, "")]
    return next((route for place in places for route in routes if route.place == place), None)


def session_name(service: str, route: Route) -> str:
    """It has no colon after the service, so that it is never the name of a guest's session."""
    return route.session or "-".join(filter(None, [service, *route.place]))


def session_for(runtime: Runtime, service: str, message: Incoming, role: str) -> Session:
    """The session that answers a message, set up as its route says."""
    settings = gateways_of(runtime.settings).section_of(service) or ChatSettings()
    route = find(settings.routes, message)
    if not route and role == "owner":
        return runtime.sessions.open("main")
    name = session_name(service, route) if route else f"{service}:{message.place}"
    session = open_session(runtime, name, role)
    if route:
        try:
            apply(session, _shared_settings(runtime, name))
        except YabbyError as error:  # to answer without the persona would lift its limits
            if role == "owner":
                raise UsageError(
                    f"{error} Mend that or change /route, then send it again."
                ) from None
            key = f"gateways:route:{name}:{runtime.local_now():%F}"
            runtime.notify_owner(f"The route to {name} is broken. {error}", "gateways", key=key)
            raise UsageError("I cannot answer here right now.") from None
    return session


def open_session(runtime: Runtime, name: str, role: str) -> Session:
    """What the owner says in private and what others read never share a session."""
    guest = role != "owner"
    session = runtime.sessions.open(name, Profile(guest=guest and name != "main"))
    if guest and not session.stored_profile.guest:
        raise UsageError(f"My owner has a private session named {name}, so I cannot talk.")
    if not guest and session.stored_profile.guest:
        raise UsageError(f"Other people talk in the session {name}. Choose another with /route.")
    if session.stored_profile.kind != "chat":
        raise UsageError(f"The session {name} is no conversation. Choose another with /route.")
    return session


def apply(session: Session, route: Route) -> None:
    """Give a session a route's persona and model. A later /model holds until the route changes."""
    data = session.stored_profile.data
    model = str(route.model) if route.model else None
    if data.get(_MODEL) != model:
        session.update_profile(model=model, data=data | {_MODEL: model})
    plugins = session.runtime.plugins
    if not any(p.set_persona(session, route.agent, model) for p in plugins) and route.agent:
        raise UsageError("Personas need the feature `agents`.")


def _shared_settings(runtime: Runtime, name: str) -> Route:
    """Of the routes to one session, the first that names a persona or a model speaks for all."""
    routes = [
        route
        for service, settings in gateways_of(runtime.settings).chats().items()
        for route in settings.routes
        if session_name(service, route) == name
    ]
    agent = next((route.agent for route in routes if route.agent), None)
    model = next((route.model for route in routes if route.model), None)
    return Route(chat="", agent=agent, model=model)
