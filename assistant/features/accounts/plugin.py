"""Mail and calendar tools join the prompt once there is an account, and cost nothing before."""

from copy import copy

from assistant.core.tools import Tool
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

# The others are found with ToolSearch, since a listed tool adds to every request.
COMMON = ("MailSearch", "MailRead", "MailSend", "CalendarList", "CalendarAdd")


class AccountsPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._listed = [copy(runtime.tools.builtin[name]) for name in COMMON]
        for tool in self._listed:
            tool.listed = True

    def tools(self, session: Session) -> list[Tool]:
        config = self.runtime.config
        accounts = {"Mail": config.mail, "Calendar": config.calendars}
        families = tuple(family for family, own in accounts.items() if own)
        return [tool for tool in self._listed if tool.name.startswith(families)]

    def prompt_sections(self, session: Session) -> dict[str, str]:
        """A conversation keeps its list of tools, so this is how it hears of a new account."""
        config = self.runtime.config
        lines = []
        if config.mail and session.profile.offers("MailSearch"):
            names = ", ".join(f"{name} ({one.address})" for name, one in config.mail.items())
            lines.append(f"Accounts for MailSearch: {names}")
        if config.calendars and session.profile.offers("CalendarList"):
            names = ", ".join(config.calendars)
            lines.append(f"Accounts for CalendarList: {names}")
        return {"accounts": "\n".join(lines)}

    def setup_facts(self) -> list[str]:
        config = self.runtime.config
        return [f"Mail accounts: {list(config.mail)}; calendars: {list(config.calendars)}"]

    def health(self) -> list[Health]:
        from assistant.features.accounts.book import Book

        return self.runtime.service(Book).health()

    async def check(self) -> list[Health]:
        """Log in to every account. `health` reports what is found."""
        from assistant.features.accounts import methods

        await methods.check(self.runtime)
        return []
