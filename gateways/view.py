"""The chat gateways in the app's Connections view."""

from functools import partial

from assistant.rpc.health import Health
from assistant.tui.dialogs import Action, Field, FormDialog, NoticeDialog, Option
from assistant.tui.draw import text
from assistant.tui.views.base import View
from assistant.tui.views.sections import ConnectionRow, ConnectionsSection, Pairable
from gateways.api import AddedChat, GatewayRow, GatewaysApi


class PairableRow(ConnectionRow, Pairable):
    async def pair(self, view: View) -> None:
        await _pair(view)


class GatewaysSection(ConnectionsSection):
    place = 10
    topics = {"gateways"}
    heading = "Chat gateways"
    empty = "None. Press n to reach Yabby from your phone."
    tile = "gateways"

    async def load(self, health: list[Health]) -> list[ConnectionRow]:
        rows: list[ConnectionRow] = []
        for gateway in await self.view.call(GatewaysApi.list_):
            if gateway["configured"]:
                owner = ("Owner", ", ".join(gateway["owner"]) or "not paired")
                rows.append(PairableRow(gateway["name"], gateway["ok"], gateway["detail"], owner))
        for part in health:
            if (part["kind"], part["name"]) == ("gateway", "http"):
                rows.append(ConnectionRow(part["name"], part["ok"], part["detail"]))
        return rows

    async def ways_to_add(self) -> list[Option[Action]]:
        return [
            Option(partial(self._add_gateway, gateway), gateway["name"].title(), "chat gateway")
            for gateway in await self.view.call(GatewaysApi.list_)
        ]

    async def _add_gateway(self, gateway: GatewayRow) -> None:
        if gateway["linked"]:  # its QR code needs more rows than a dialog has
            command = text((f"yabby gateway add {gateway['name']}", "key"))
            words = text("Run this in a terminal, and scan the code that it shows:")
            await self.view.yabby.ask(NoticeDialog("Link your number", words, command))
            return
        fields = [
            Field(field["key"], field["label"], secret=field["secret"])
            for field in gateway["fields"]
        ]
        steps = "\n".join(f"{number}. {step}" for number, step in enumerate(gateway["steps"], 1))
        added: AddedChat | None = None

        async def save(**values: str) -> None:
            nonlocal added
            added = await self.view.call(GatewaysApi.add, gateway["name"], **values)

        form = FormDialog(f"Connect {gateway['name'].title()}", fields, save, steps)
        if await self.view.yabby.ask(form) and added and not added["paired"]:
            await _pair(self.view, added["bot"])


async def _pair(view: View, bots: str = "") -> None:
    pairing = await view.call(GatewaysApi.pair)
    bots = bots or " or ".join(bot or name for name, bot in pairing["bots"].items())
    words = f"Within {pairing['seconds'] // 60} minutes, send this code to {bots} in a direct chat:"
    notice = NoticeDialog("Pair your chat", text(words), text((pairing["code"], "key")))

    async def close_once_paired() -> None:
        if who := await view.call(GatewaysApi.paired, wait=True):
            view.yabby.say(f"Paired with {who['name']} on {who['gateway'].title()}.")
            if notice.is_active:
                notice.dismiss(True)

    view.yabby.attempt(close_once_paired(), replacing="pairing")
    await view.yabby.ask(notice)
