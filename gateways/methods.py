"""Setting up gateways, and pairing the owner."""

import asyncio
import secrets

from msgspec import convert, to_builtins

from assistant.config.edit import edit_config, set_secret
from assistant.core.errors import UsageError
from assistant.runtime.runtime import Runtime
from gateways import pairing, setup
from gateways.adapter import Refused
from gateways.api import (
    AddedChat,
    AddedHttp,
    GatewayRow,
    GatewaysApi,
    GroupRow,
    LinkStep,
    PairedAccount,
    PairingOffer,
)
from gateways.config import Gateways, gateways_of
from gateways.hub import Hub
from gateways.link import Link, load_adapter
from gateways.linked.adapter import LinkedAdapter
from gateways.linked.linking import Linking
from gateways.service import ChatService


class GatewaysMethods(GatewaysApi):
    def __init__(self, runtime: Runtime, hub: Hub) -> None:
        self.runtime = runtime
        self.hub = hub
        self._linkings: dict[str, tuple[Linking, asyncio.Task[None]]] = {}

    @property
    def _config(self) -> Gateways:
        return gateways_of(self.runtime.settings)

    async def list_(self) -> list[GatewayRow]:
        return [self._row(name, service) for name, service in self._config.services.items()]

    def _row(self, name: str, service: ChatService) -> GatewayRow:
        section = self._config.section_of(name)
        row: GatewayRow = {
            "name": name,
            "configured": section is not None,
            "owner": section.owner if section else [],
            "ok": False,
            "detail": "not set up",
            "linked": service.is_linked,
            "steps": list(service.steps),
            "fields": [
                {"key": question.key, "label": question.label, "secret": question.secret}
                for question in service.questions
            ],
        }
        if link := self.hub.links.get(name):
            health = link.health()
            row.update({"kind": health["kind"], "ok": health["ok"], "detail": health["detail"]})
        elif section:
            row["detail"] = "the daemon is not running" if section.enabled else "switched off"
        return row

    async def add(self, /, name: str, **values: str) -> AddedChat:
        service = self._config.services.get(name)
        if not service:
            raise UsageError(f"The chat gateways are {', '.join(self._config.services)}.")
        if service.is_linked:
            raise UsageError(f"Run `yabby gateway add {name}` in a terminal, to scan its QR code.")
        values = setup.checked(name, service, values)
        if "token" not in values:
            adapter = await load_adapter(service)
            values = await adapter.log_in(values)
        old = to_builtins(self._config.section_of(name)) or {}
        link = Link(self.hub, name, convert(old | values, service.settings, strict=False))
        try:
            async with link.opened():
                pass
        except Refused as error:
            cause = str(error).partition(" Run `yabby")[0]
            raise UsageError(f"{cause} Nothing was saved.") from None
        setup.save(self.runtime.home, name, service, values)
        return {"bot": link.bot, "paired": bool(self._config.chats()[name].owner)}

    async def link(self, name: str, start: bool) -> LinkStep:
        if start or name not in self._linkings:
            adapter = await load_adapter(self._linked_service(name))
            assert issubclass(adapter, LinkedAdapter)
            if name in self._linkings:
                self._linkings[name][1].cancel()
            linking = Linking(self.runtime.home, name, adapter)
            self._linkings[name] = linking, self.runtime.spawn(linking.run())
        return await self._linkings[name][0].next_step()

    async def groups(self, name: str) -> list[GroupRow]:
        self._linked_service(name)
        link = self.hub.links.get(name)
        if not link or not isinstance(link.adapter, LinkedAdapter):
            raise UsageError(f"{name} is not connected. `yabby gateway list` says why.")
        async with link.calling(link.adapter):
            names = await link.adapter.groups()
        listed = link.access.groups
        return [{"id": id, "name": title, "listed": id in listed} for id, title in names.items()]

    def _linked_service(self, name: str) -> ChatService:
        linked = {name: it for name, it in self._config.services.items() if it.is_linked}
        if name not in linked:
            raise UsageError(f"That is for {' and '.join(linked)}, which use your own number.")
        return linked[name]

    async def add_http(self) -> AddedHttp:
        is_new = self._config.http is None
        if is_new:
            token = set_secret(self.runtime.home, "YABBY_HTTP_TOKEN", secrets.token_urlsafe(32))
            edit_config(self.runtime.home, ["gateways", "http"], lambda _: {"token": token})
        http = self._config.http
        assert http
        return {"url": f"http://{http.host}:{http.port}/v1", "new": is_new}

    async def pair(self) -> PairingOffer:
        chats = self._config.chats()
        if not chats:
            raise UsageError("No chat gateway is set up. Start with `yabby gateway add telegram`.")
        chats = {
            name: it for name, it in chats.items() if not self._config.services[name].is_linked
        }
        if not chats:
            raise UsageError("A linked device needs no pairing. Write in your chat with yourself.")
        connected = self.hub.links
        links = {name: self._config.services[name].pairing_link for name in chats}
        return {
            "code": pairing.new_code(self.runtime),
            "seconds": pairing.LIFETIME,
            "bots": {name: connected[name].bot if name in connected else "" for name in chats},
            "links": {name: link for name, link in links.items() if link},
        }

    async def paired(self, wait: bool = False) -> PairedAccount | None:
        while wait and pairing.is_open(self.runtime):
            await asyncio.sleep(0.1)
        return pairing.result(self.runtime)
