"""Mail and calendar tools join the prompt once there is an account, and cost nothing before."""

from copy import copy
from functools import cached_property

from assistant.core.messages import ToolCall
from assistant.core.tools import Tool
from assistant.features.accounts.config import AccountsConfig
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

# A listed tool adds to every request, so the results of these show how to call the others.
COMMON = ("MailSearch", "MailRead", "MailSend", "CalendarList", "CalendarAdd")


class AccountsPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @cached_property
    def _common_tools(self) -> list[Tool]:
        tools = [copy(self.runtime.tools.builtin[name]) for name in COMMON]
        for tool in tools:
            tool.listed = True
        return tools

    def _prefixes_without_account(self) -> tuple[str, ...]:
        config = self.runtime.settings.of(AccountsConfig)
        by_prefix = {"Mail": config.mail, "Calendar": config.calendars}
        return tuple(prefix for prefix, accounts in by_prefix.items() if not accounts)

    def tools(self, session: Session) -> list[Tool]:
        unusable = self._prefixes_without_account()
        return [tool for tool in self._common_tools if not tool.name.startswith(unusable)]

    async def redirect_call(self, session: Session, call: ToolCall) -> None:
        """The gate cannot wait for a server, yet needs the one true name of a calendar."""
        profile = session.profile
        writes = call.name in ("CalendarAdd", "CalendarChange", "Undo")
        if not writes or not self.runtime.settings.of(AccountsConfig).calendars:
            return
        if profile.offers(call.name) and not profile.guest:
            from assistant.features.accounts.calendars import Calendars

            await self.runtime.service(Calendars).discover()

    def tools_awaiting_setup(self) -> list[str]:
        unusable = self._prefixes_without_account()
        return [name for name in self.runtime.tools.builtin if name.startswith(unusable)]

    def prompt_sections(self, session: Session) -> dict[str, str]:
        """A conversation keeps its list of tools, so this is how it hears of a new account."""
        config = self.runtime.settings.of(AccountsConfig)
        lines = []
        if config.mail and session.profile.offers("MailSearch"):
            names = ", ".join(
                f"{name} ({one.address}{'' if one.smtp else '; cannot send, only draft'})"
                for name, one in config.mail.items()
            )
            lines.append(f"Accounts for MailSearch: {names}")
        if config.calendars and session.profile.offers("CalendarList"):
            names = ", ".join(config.calendars)
            lines.append(f"Accounts for CalendarList: {names}")
        return (
            {"accounts": "\n".join([*lines, "Mail and event ids are for tools only."])}
            if lines
            else {}
        )

    def setup_facts(self) -> list[str]:
        config = self.runtime.settings.of(AccountsConfig)
        return [f"Mail accounts: {list(config.mail)}; calendars: {list(config.calendars)}"]

    def health(self) -> list[Health]:
        from assistant.features.accounts.registry import Accounts

        return self.runtime.service(Accounts).health()

    async def check(self) -> list[Health]:
        """Logging in leaves its findings in the rows of `health`."""
        from assistant.features.accounts.checks import check_all
        from assistant.features.accounts.registry import Accounts

        await check_all(self.runtime.service(Accounts))
        return []
