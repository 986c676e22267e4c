"""Adding, checking and removing mail and calendar accounts."""

import re
from typing import TypeVar

from dotenv import unset_key

from assistant.config import document
from assistant.config.edit import set_config, set_secret
from assistant.core.errors import ConfigError, UsageError
from assistant.core.messages import encode
from assistant.features.accounts import checks, oauth
from assistant.features.accounts.api import (
    AccountInfo,
    AccountKind,
    AccountsApi,
    AccountSettings,
    OAuthSettings,
    PendingSignIn,
)
from assistant.features.accounts.config import CalendarAccount, MailAccount, OAuth
from assistant.features.accounts.registry import CONFIG_KEYS, Accounts, secret_variable
from assistant.rpc.health import Health
from assistant.runtime.runtime import Runtime

T = TypeVar("T")

GOOGLE_LEAVES_OUT = (
    "Google may leave out calendars that others share with you, and their events then count as "
    "free time. Tick them at https://calendar.google.com/calendar/syncselect, or add each with "
    "--feed."
)


class AccountsMethods(AccountsApi):
    def __init__(self, runtime: Runtime, accounts: Accounts) -> None:
        self.runtime = runtime
        self.accounts = accounts

    async def list_(self, kind: AccountKind) -> list[AccountInfo]:
        config = self.accounts.config
        if kind == "mail":
            return [
                AccountInfo(name=name, address=one.address) for name, one in config.mail.items()
            ]
        return [
            AccountInfo(name=name, address=one.user or one.server.host, feed=bool(one.feed))
            for name, one in config.calendars.items()
        ]

    async def begin(self, client: OAuthSettings, by_code: bool = False) -> PendingSignIn:
        return await oauth.begin(_parse(client, OAuth), by_code)

    async def add(
        self,
        kind: AccountKind,
        name: str,
        settings: AccountSettings,
        sign_in: PendingSignIn | None = None,
        pasted: str = "",
    ) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", name):
            raise UsageError("An account's name is a word of small letters, digits and hyphens.")
        account = (
            _parse(settings, MailAccount) if kind == "mail" else _parse(settings, CalendarAccount)
        )
        secret = account.password or ""
        if account.oauth:
            if sign_in is None:
                raise UsageError(
                    "An account with OAuth needs a sign-in. `yabby connect` does that."
                )
            tokens = await oauth.finish(account.oauth, sign_in, pasted)
            secret = tokens.access_token
            settings["oauth"]["refresh_token"] = tokens.refresh_token or ""
        report = await checks.try_login(account, secret)

        text = report.text
        old_mail = self.accounts.config.mail.get(name) if kind == "mail" else None
        if old_mail and old_mail.name and old_mail.address == settings["address"]:
            settings.setdefault("name", _literal(old_mail.name))
        if report.cannot_send:
            # A server that has worked stays, since the fault may pass.
            if not (
                old_mail and isinstance(account, MailAccount) and old_mail.smtp == account.smtp
            ):
                del settings["smtp"]
            text += " Yabby can still save drafts. Once that is mended, connect the account again."
        if report.calendars:
            default = self._choose_calendars(name, settings, report.calendars)
            text += f" New events go to {default}."
            if account.oauth and account.oauth.provider == "google":
                text += f" {GOOGLE_LEAVES_OUT}"
        self._move_secrets_to_dotenv(kind, name, settings)
        set_config(self.runtime.home, [CONFIG_KEYS[kind], name], settings)
        return text

    def _choose_calendars(self, name: str, settings: AccountSettings, found: list[str]) -> str:
        """Keep the owner's earlier choices where they still exist. Gives the default calendar."""
        default = found[0]
        if old := self.accounts.config.calendars.get(name):
            if old.default and old.default in found:
                default = old.default
            if only := [_literal(calendar) for calendar in found if calendar in old.only]:
                settings["only"] = only
        settings["default"] = _literal(default)
        return default

    def _move_secrets_to_dotenv(
        self, kind: AccountKind, name: str, settings: AccountSettings
    ) -> None:
        def reference(what: str, value: str) -> str:
            return set_secret(self.runtime.home, secret_variable(kind, name, what), value)

        if password := settings.get("password"):
            settings["password"] = reference("password", password)
        if feed := settings.get("feed"):  # whoever has the link can read the calendar
            settings["feed"] = reference("feed", feed)
        if client := settings.get("oauth"):
            if secret := client.get("client_secret"):
                client["client_secret"] = reference("secret", secret)
            if token := client.get("refresh_token"):
                client["refresh_token"] = reference("token", token)

    async def check(self) -> list[Health]:
        return await checks.check_all(self.accounts)

    async def remove(self, kind: AccountKind, name: str) -> None:
        if name not in self.accounts.of_kind(kind):
            raise UsageError(f"There is no {kind} account {name}.")
        set_config(self.runtime.home, [CONFIG_KEYS[kind], name], None)
        settings = self.runtime.settings
        unused = settings.dotenv.keys() - settings.referenced
        for what in ("password", "feed", "secret", "token"):
            variable = secret_variable(kind, name, what)
            if variable in unused:
                unset_key(self.runtime.home.env, variable)


def _literal(text: str) -> str:
    """A server's text, kept from being read as a reference in the config."""
    return text.replace("${", "$${")


def _parse(settings: AccountSettings | OAuthSettings, section: type[T]) -> T:
    try:
        return document.load(encode(settings).decode(), section, "account")[0]
    except ConfigError as error:
        raise UsageError(str(error).removeprefix("account:1: ")) from None
