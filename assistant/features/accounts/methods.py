"""Adding, checking and removing mail and calendar accounts."""

import asyncio
import re
from contextlib import closing
from typing import Any, TypeVar, get_args

import msgspec

from assistant.config import document
from assistant.config.edit import set_config, set_secret
from assistant.core.errors import ConfigError, ToolError, UsageError
from assistant.core.messages import Json, encode
from assistant.features.accounts import oauth
from assistant.features.accounts.config import AccountsConfig, CalendarAccount, MailAccount, OAuth
from assistant.features.accounts.registry import SECTIONS, Accounts, Kind, secret_variable
from assistant.runtime.runtime import Runtime

T = TypeVar("T")


async def begin(runtime: Runtime, client: Json) -> oauth.SignIn:
    """Start an OAuth sign-in. Show its `link` and any `code`, then pass it to `add`."""
    return await oauth.begin(_typed(client, OAuth))


async def add(
    runtime: Runtime,
    kind: Kind,
    name: str,
    settings: Json,
    sign_in: Json | None = None,
    pasted: str = "",
) -> str:
    """Check that the account works, and only then save it. Gives what was found."""
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", name):
        raise UsageError("An account's name is a word of small letters, digits and hyphens.")
    account = _typed(settings, MailAccount) if kind == "mail" else _typed(settings, CalendarAccount)
    secret = account.password or ""
    if account.oauth:
        grant = await oauth.finish(account.oauth, msgspec.convert(sign_in, oauth.SignIn), pasted)
        secret, settings["oauth"]["refresh_token"] = grant.access_token, grant.refresh_token
    found, calendars = await _try(account, secret)  # those that take events come first
    old: Any = runtime.service(Accounts).accounts(kind).get(name)
    if isinstance(old, MailAccount) and old.name and old.address == settings["address"]:
        settings.setdefault("name", _literal(old.name))
    if calendars:
        default = old and old.default in calendars and old.default
        settings["default"] = _literal(default or calendars[0])
        if only := [_literal(one) for one in calendars if old and one in old.only]:
            settings["only"] = only
        found += f" New events go to {default or calendars[0]}."
    client = settings.get("oauth", {})
    for holder, key, what in [
        (settings, "password", "password"),
        (settings, "feed", "feed"),  # whoever has the link can read the calendar
        (client, "client_secret", "secret"),
        (client, "refresh_token", "token"),
    ]:
        if holder.get(key):
            holder[key] = set_secret(runtime.home, secret_variable(kind, name, what), holder[key])
    set_config(runtime.home, [SECTIONS[kind], name], settings)
    return found


def list_(runtime: Runtime, kind: Kind) -> list[Json]:
    """Each account's `name`, and its `address`: the owner's, or else the server's."""
    if kind == "mail":
        return [
            {"name": name, "address": one.address}
            for name, one in runtime.settings.of(AccountsConfig).mail.items()
        ]
    return [
        {"name": name, "address": one.user or server.host, "feed": bool(one.feed)}
        for name, one in runtime.settings.of(AccountsConfig).calendars.items()
        if (server := one.url or one.feed)
    ]


async def check(runtime: Runtime) -> list[Json]:
    """Log in to every account: `kind`, `name`, `ok` and `detail`."""
    accounts = runtime.service(Accounts)

    async def one(kind: Kind, name: str) -> Json:
        try:
            with accounts.using(kind, name):
                found, _ = await _try(
                    accounts.accounts(kind)[name], await accounts.secret(kind, name)
                )
        except ToolError as error:
            detail = runtime.secrets.mask(str(error))
            return {"kind": kind, "name": name, "ok": False, "detail": detail}
        return {"kind": kind, "name": name, "ok": True, "detail": found}

    return await asyncio.gather(
        *(one(kind, name) for kind in get_args(Kind) for name in accounts.accounts(kind))
    )


def remove(runtime: Runtime, kind: Kind, name: str) -> None:
    from dotenv import unset_key

    if name not in runtime.service(Accounts).accounts(kind):
        raise UsageError(f"There is no {kind} account {name}.")
    set_config(runtime.home, [SECTIONS[kind], name], None)
    settings = runtime.settings
    for what in ("password", "feed", "secret", "token"):
        if (
            own := secret_variable(kind, name, what)
        ) in settings.dotenv.keys() - settings.referenced:
            unset_key(runtime.home.env, own)


def _literal(text: str) -> str:
    """A server's text, kept from being read as a reference in the config."""
    return text.replace("${", "$${")


def _typed(settings: Json, kind: type[T]) -> T:
    try:
        return document.load(encode(settings).decode(), kind, "account")[0]
    except ConfigError as error:
        raise UsageError(str(error).removeprefix("account:1: ")) from None


async def _try(account: MailAccount | CalendarAccount, secret: str) -> tuple[str, list[str]]:
    """What was found, and the names of any calendars."""
    if isinstance(account, MailAccount):
        return await asyncio.to_thread(_try_mail, account, secret), []
    from assistant.features.accounts import caldav, calendars

    async with caldav.connect(account, secret) as dav:
        if account.feed:
            count = (await calendars.feed(dav)).upper().count("BEGIN:VEVENT")
            return f"Events in the feed: {count:,}.", []
        names = list(await dav.calendars())
        return f"Calendars: {', '.join(names)}.", names


def _try_mail(account: MailAccount, secret: str) -> str:
    from assistant.features.accounts import imap, smtp

    with imap.reporting(account), closing(imap.Mailbox("", account, secret)) as box:
        count = box.client.select_folder("INBOX", readonly=True)[b"EXISTS"]
    if not account.smtp:
        return f"Messages in the inbox: {count:,}. It has no server for sending."
    with smtp.connect(account, secret):
        return f"Messages in the inbox: {count:,}. The server for sending answers too."
