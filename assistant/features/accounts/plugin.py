"""Mail and calendar tools join the prompt once there is an account, and cost nothing before."""

from __future__ import annotations

from copy import copy
from functools import cache
from typing import TYPE_CHECKING

from assistant.core.messages import Json
from assistant.core.tools import Tool

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

# The others are found with ToolSearch, since a listed tool adds to every request.
COMMON = ("MailSearch", "MailRead", "MailSend", "CalendarList", "CalendarAdd")


def install(runtime: Runtime) -> None:
    @cache
    def family(prefix: str) -> list[Tool]:
        tools = [copy(runtime.tools.builtin[name]) for name in COMMON if name.startswith(prefix)]
        for tool in tools:
            tool.listed = True
        return tools

    def tools(session: Session) -> list[Tool]:
        config = runtime.config
        return (family("Mail") if config.mail else []) + (
            family("Calendar") if config.calendars else []
        )

    def prompt(session: Session) -> dict[str, str]:
        """A conversation keeps its list of tools, so this is how it hears of a new account."""
        config, lines = runtime.config, []
        if config.mail and session.profile.offers("MailSearch"):
            names = ", ".join(f"{name} ({one.address})" for name, one in config.mail.items())
            lines.append(f"Accounts for MailSearch: {names}")
        if config.calendars and session.profile.offers("CalendarList"):
            names = ", ".join(config.calendars)
            lines.append(f"Accounts for CalendarList: {names}")
        return {"accounts": "\n".join(lines)}

    def health() -> list[Json]:
        if not runtime.config.mail and not runtime.config.calendars:
            return []
        from assistant.features.accounts.book import Book

        return runtime.part(Book).health()

    runtime.tools.sources.append(tools)
    runtime.prompt_sources.append(prompt)
    runtime.health.append(health)
