"""`/route` in a chat: showing and saving that chat's route."""

import re
from typing import Any

import msgspec

from assistant.core.errors import UsageError, YabbyError
from assistant.providers.endpoint import endpoint_for
from assistant.runtime.runtime import Runtime
from gateways import routes
from gateways.adapter import Incoming
from gateways.config import gateways_of
from gateways.service import ChatSettings, Route

HOW = (
    "Write `/route NAME`, with `agent=NAME` or `model=PROVIDER/MODEL` if you like, or `/route off`."
)
_COMMAND = re.compile(r"/route(?:\s+|$)", re.IGNORECASE)
_KEYS = {"session": "session", "agent": "agent", "persona": "agent", "model": "model"}


def matches(message: Incoming) -> bool:
    return not message.forwarded and bool(_COMMAND.match(message.text))


def describe(service: str, route: Route) -> str:
    parts = [f"the conversation `{routes.session_name(service, route)}`"]
    parts += [f"the persona `{route.agent}`"] if route.agent else []
    parts += [f"the model `{route.model}`"] if route.model else []
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def run(runtime: Runtime, service: str, message: Incoming, role: str) -> str:
    """The owner may also write it in a group, where their role is that of a guest."""
    settings = _settings(runtime, service)
    if message.user not in settings.owner:
        raise UsageError("/route is for the owner.")
    words = _COMMAND.sub("", message.text, count=1)
    chat, topic = routes.place_of(message)
    found = routes.find(settings.routes, message)
    # Not the route of the whole chat, which a topic only inherits.
    own = found if found and (found.topic or found.chat == topic or not topic) else None
    if words.lower() == "off":
        if own:
            _save(runtime, service, own, None)
    elif words:
        new = _changed(own or Route(chat=chat, topic=topic or None), words)
        _try_out(runtime, service, new, role)
        _save(runtime, service, own, new)
    here = "This topic" if topic else "This chat"
    if route := routes.find(_settings(runtime, service).routes, message):
        return f"{here} has {describe(service, route)}."
    usual = "shares the conversation `main`" if role == "owner" else "has no route"
    return f"{here} {usual}." + ("" if words else f" {HOW}")


def move(runtime: Runtime, service: str, old: str, new: str) -> None:
    """A chat has a new id. Its routes keep their conversations."""
    for route in _settings(runtime, service).routes:
        if route.chat == old:
            name = routes.session_name(service, route)
            _save(runtime, service, route, msgspec.structs.replace(route, chat=new, session=name))


def _settings(runtime: Runtime, service: str) -> ChatSettings:
    return gateways_of(runtime.settings).section_of(service) or ChatSettings()


def _changed(route: Route, words: str) -> Route:
    """`KEY=` with nothing after it takes that key away."""
    name, *rest = re.split(rf"(?i)\b({'|'.join(_KEYS)})\s*[=:]", words)
    given = {_KEYS[key.lower()]: value for key, value in zip(rest[::2], rest[1::2], strict=True)}
    if "=" in name or any("=" in value for value in given.values()):
        raise UsageError(HOW)
    given = {"session": name} | given if name.strip() else given
    values = {key: value.strip(" ,\n\"'“”`") or None for key, value in given.items()}
    try:
        fields: dict[str, Any] = msgspec.structs.asdict(route) | values
        return Route(**fields)
    except ValueError as error:
        raise UsageError(f"That cannot be: {error}.") from None


def _try_out(runtime: Runtime, service: str, route: Route, role: str) -> None:
    """So that a fault is told now, and not at the next message."""
    try:
        if route.model:
            endpoint_for(runtime.settings, route.model)
        session = routes.open_session(runtime, routes.session_name(service, route), role)
        if route.agent:
            routes.apply(session, route)
    except YabbyError as error:
        if role == "owner":
            raise
        runtime.notify_owner(f"A route on {service} was not saved. {error}", "gateways")
        raise UsageError("I could not set that up. `yabby inbox` has the cause.") from None


def _save(runtime: Runtime, service: str, old: Route | None, new: Route | None) -> None:
    from assistant.config.edit import edit_config  # its YAML library is slow to load

    index = _settings(runtime, service).routes.index(old) if old else None

    def change(saved: Any) -> Any:
        entries = saved if isinstance(saved, list) else [saved] if saved else []
        fields = msgspec.structs.asdict(new) if new else {}
        entry = [{key: str(value) for key, value in fields.items() if value}] if new else []
        if index is not None:
            del entries[index]
        if entry:
            entries.insert(len(entries) if index is None else index, *entry)
        return entries or None

    edit_config(runtime.home, ["gateways", service, "routes"], change)
