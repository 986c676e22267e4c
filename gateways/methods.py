"""Setting up chat gateways, and pairing the owner."""

import asyncio
import secrets

from msgspec import convert, to_builtins

from assistant.config.edit import edit_config, set_secret
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.runtime.runtime import Runtime
from gateways import config as sections
from gateways import pairing, setup
from gateways.adapter import Refused
from gateways.hub import Hub
from gateways.link import Link, load


def list_(runtime: Runtime) -> list[Json]:
    """Every chat service, set up or not, with the `steps` and `fields` that `add` needs."""
    links, rows = runtime.service(Hub).links, []
    for name, guide in setup.GUIDES.items():
        own = getattr(runtime.config.gateways, name)
        idle = "the daemon is not running" if own and own.enabled else "switched off"
        health = {"ok": False, "detail": idle if own else "not set up"}
        state = {"name": name, "configured": bool(own), "owner": own.owner if own else []}
        rows.append(
            state | (links[name].health() if name in links else health) | to_builtins(guide)
        )
    return rows


async def add(runtime: Runtime, name: str, **values: str) -> Json:
    """Check the values with the service, and only then save them. Gives the `bot`'s name."""
    if name not in setup.GUIDES:
        raise UsageError(f"The chat gateways are {', '.join(setup.GUIDES)}.")
    values = setup.checked(name, values)
    if "password" in values:
        values = await (await load(name)).log_in(**values)
    old = to_builtins(getattr(runtime.config.gateways, name)) or {}
    link = Link(runtime.service(Hub), name, convert(old | values, getattr(sections, name.title())))
    try:
        async with link.opened():
            pass
    except Refused as error:
        raise UsageError(f"{str(error).partition(' Run `yabby')[0]} Nothing was saved.") from None
    saved: Json = dict(values)
    for key in values.keys() & {"token", "app_token"}:
        variable = f"{name}_{'bot_token' if key == 'token' else key}".upper()
        saved[key] = set_secret(runtime.home, variable, values[key])
    edit_config(runtime.home, ["gateways", name], lambda own: _updated(own, saved))
    return {"bot": link.bot, "paired": bool(runtime.config.gateways.chats()[name].owner)}


def add_http(runtime: Runtime) -> Json:
    """Switch the HTTP gateway on, with a `new` token unless it has one. Gives its `url`."""
    if new := not runtime.config.gateways.http:
        token = set_secret(runtime.home, "YABBY_HTTP_TOKEN", secrets.token_urlsafe(32))
        edit_config(runtime.home, ["gateways", "http"], lambda _: {"token": token})
    http = runtime.config.gateways.http
    assert http
    return {"url": f"http://{http.host}:{http.port}/v1", "new": new}


def _updated(section: Json | None, values: Json) -> Json:
    section = section or {}
    section.update(values)  # in place, which keeps the owner's comments
    section.pop("enabled", None)
    return section


def pair(runtime: Runtime) -> Json:
    """A new `code` that is good for `seconds`, and each gateway's `bot` to send it to."""
    if not (chats := runtime.config.gateways.chats()):
        raise UsageError("No chat gateway is set up. Start with `yabby gateway add telegram`.")
    links = runtime.service(Hub).links
    bots = {name: links[name].bot if name in links else "" for name in chats}
    return {"code": pairing.new_code(runtime), "seconds": pairing.LIFETIME, "bots": bots}


async def paired(runtime: Runtime, wait: bool = False) -> Json | None:
    """The `gateway`, `user` and `name` that sent the code. With `wait`, until it is void."""
    while wait and pairing.is_open(runtime):
        await asyncio.sleep(0.1)
    return pairing.result(runtime)
