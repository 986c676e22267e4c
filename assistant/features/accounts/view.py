"""Mail and calendars in the app's Connections view."""

from assistant.features.accounts.api import AccountsApi
from assistant.rpc.health import Health
from assistant.tui.views.base import View
from assistant.tui.views.sections import Checkable, ConnectionRow, ConnectionsSection


class AccountRow(ConnectionRow, Checkable):
    async def check(self, view: View) -> None:
        await view.call(AccountsApi.check)


class AccountsSection(ConnectionsSection):
    place = 20
    topics = {"accounts"}
    heading = "Mail and calendars"
    empty = "None. In a shell, run: yabby connect"

    async def load(self, health: list[Health]) -> list[AccountRow]:
        return [
            AccountRow(part["name"], part["ok"], part["detail"], ("Kind", part["kind"]))
            for part in health
            if part["kind"] in ("mail", "calendar")
        ]
