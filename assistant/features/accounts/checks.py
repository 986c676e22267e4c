"""Logging in to an account to see whether it works. Each protocol's library loads on use."""

import asyncio
from contextlib import closing
from typing import NamedTuple

from assistant.core.errors import ToolError
from assistant.features.accounts.api import AccountKind
from assistant.features.accounts.config import CalendarAccount, MailAccount
from assistant.features.accounts.errors import AccountError
from assistant.features.accounts.registry import Accounts
from assistant.rpc.health import Health


class LoginReport(NamedTuple):
    text: str
    calendars: list[str]  # those that take new events come first
    cannot_send: bool = False  # mail can be read, but its server for sending failed


async def check_all(accounts: Accounts) -> list[Health]:
    return await asyncio.gather(*(_check(accounts, kind, name) for kind, name in accounts.all()))


async def _check(accounts: Accounts, kind: AccountKind, name: str) -> Health:
    try:
        with accounts.using(kind, name):
            secret = await accounts.secret(kind, name)
            report = await try_login(accounts.of_kind(kind)[name], secret)
            if report.cannot_send:
                raise AccountError(report.text)
    except ToolError as error:
        detail = accounts.runtime.secrets.mask(str(error))
        return Health(kind=kind, name=name, ok=False, detail=detail)
    return Health(kind=kind, name=name, ok=True, detail=report.text)


async def try_login(account: MailAccount | CalendarAccount, secret: str) -> LoginReport:
    """Raises ToolError if the account cannot be read."""
    if isinstance(account, MailAccount):
        return await asyncio.to_thread(_try_mail, account, secret)
    return await _try_calendar(account, secret)


async def _try_calendar(account: CalendarAccount, secret: str) -> LoginReport:
    from assistant.features.accounts import caldav, calendars

    async with caldav.connect(account, secret) as dav:
        if account.feed:
            count = (await calendars.feed(dav)).upper().count("BEGIN:VEVENT")
            return LoginReport(f"Events in the feed: {count:,}.", [])
        names = list(await dav.calendars())
        return LoginReport(f"Calendars: {', '.join(names)}.", names)


def _try_mail(account: MailAccount, secret: str) -> LoginReport:
    from assistant.features.accounts import imap, smtp

    with imap.reporting(account), closing(imap.Mailbox("", account, secret)) as box:
        count = box.client.select_folder("INBOX", readonly=True)[b"EXISTS"]
    inbox = f"Messages in the inbox: {count:,}."
    if not account.smtp:
        return LoginReport(f"{inbox} It cannot send: it has no server for that.", [])
    try:
        with smtp.connect(account, secret):
            return LoginReport(f"{inbox} The server for sending answers too.", [])
    except AccountError as error:
        cause = str(error).rstrip(".")
        return LoginReport(f"{inbox} It can read but cannot send. {cause}.", [], cannot_send=True)
