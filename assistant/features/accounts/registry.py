"""The owner's accounts: choosing one, signing in, how each is doing, and ids for what they hold."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeVar

import msgspec

from assistant.core.errors import ToolError
from assistant.core.messages import encode
from assistant.features.accounts.config import AccountsConfig, CalendarAccount, MailAccount, OAuth
from assistant.rpc.health import Health
from assistant.runtime.runtime import Runtime

Kind = Literal["mail", "calendar"]
T = TypeVar("T")

SECTIONS = {"mail": "mail", "calendar": "calendars"}
TIMEOUT = 30  # seconds of silence from a server
KEEP_IDS = 90 * 86400


class AccountError(ToolError):
    """The server cannot be reached or refuses us, whatever we ask."""


def secret_variable(kind: Kind, name: str, what: str) -> str:
    """Where in .env an account's secret goes."""
    return f"{kind}_{name}_{what}".upper().replace("-", "_")


class Accounts:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._problems: dict[tuple[str, str], str | None] = {}
        self._tokens: dict[str, tuple[str, float]] = {}  # by refresh token; never stored
        self._refreshing = asyncio.Lock()

    def accounts(self, kind: Kind) -> dict[str, MailAccount] | dict[str, CalendarAccount]:
        config = self.runtime.settings.of(AccountsConfig)
        return config.mail if kind == "mail" else config.calendars

    def names(self, kind: Kind, wanted: str = "") -> list[str]:
        """The account of that name or address, or else all."""
        known, key = self.accounts(kind), wanted.casefold()
        if not known:
            raise ToolError(f"There is no {kind} account. `yabby connect {kind}` adds one.")
        for name, account in known.items():
            if key and key in (name.casefold(), getattr(account, "address", "").casefold()):
                return [name]
        if not key:
            return list(known)
        raise ToolError(f"There is no {kind} account {wanted}. There is: {', '.join(known)}.")

    def one(self, kind: Kind, wanted: str = "") -> str:
        if len(names := self.names(kind, wanted)) > 1:
            raise ToolError(f"Say which {kind} account: {', '.join(names)}.")
        return names[0]

    def mailbox(self, wanted: str) -> tuple[str, str]:
        """The account and folder in a job's `mail`: `account`, `account/folder` or `true`."""
        name, _, folder = ("" if wanted.lower() == "true" else wanted).partition("/")
        return self.one("mail", name), folder

    async def secret(self, kind: Kind, name: str) -> str:
        """The password, or an access token that is still good."""
        if not (account := self.accounts(kind)[name]).oauth:
            return account.password or ""
        async with self._refreshing:  # so that two calls never trade the same refresh token
            oauth = self.accounts(kind)[name].oauth or account.oauth
            token, expires = self._tokens.get(oauth.refresh_token or "", ("", 0))
            if expires > self.runtime.now() + 120:
                return token
            return await self._refresh(kind, name, oauth)

    async def _refresh(self, kind: Kind, name: str, oauth: OAuth) -> str:
        from assistant.config.edit import set_config, set_secret
        from assistant.features.accounts.oauth import refresh

        grant, old, runtime = await refresh(oauth), oauth.refresh_token or "", self.runtime
        new = grant.refresh_token or old
        self._tokens.pop(old, None)
        self._tokens[new] = grant.access_token, runtime.now() + grant.expires_in
        if new != old:  # Microsoft's expire unless each is traded for the next
            reference = set_secret(runtime.home, own := secret_variable(kind, name, "token"), new)
            if own not in runtime.settings.referenced:
                path = [SECTIONS[kind], name, "oauth", "refresh_token"]
                set_config(runtime.home, path, reference)
        return grant.access_token

    @contextmanager
    def using(self, kind: Kind, name: str) -> Iterator[None]:
        """Notes whether the account worked, and names it in a failure."""
        try:
            yield
        except AccountError as error:
            self._tokens.clear()  # one may have been revoked
            self._note(kind, name, str(error))
            raise AccountError(f"The {kind} account {name}: {error}") from None
        self._note(kind, name, None)

    def _note(self, kind: Kind, name: str, problem: str | None) -> None:
        if self._problems.get((kind, name)) != problem:
            self.runtime.changed("health")
        self._problems[kind, name] = problem and self.runtime.secrets.mask(problem)

    def failing(self, kind: Kind, name: str) -> bool:
        return name in self.accounts(kind) and bool(self._problems.get((kind, name)))

    def health(self) -> list[Health]:
        kinds: tuple[Kind, ...] = ("mail", "calendar")
        rows: list[Health] = []
        for kind in kinds:
            for name in self.accounts(kind):
                problem = self._problems.get((kind, name))
                fine = "working" if (kind, name) in self._problems else "not used yet"
                rows.append(
                    {"kind": kind, "name": name, "ok": not problem, "detail": problem or fine}
                )
        return rows

    def id_for(self, thing: msgspec.Struct, identity: object) -> str:
        """Keep a message or an event, and give the id by which `recall` finds it."""
        id, now = hashlib.sha256(encode(identity)).hexdigest()[:10], self.runtime.now()
        body = self.runtime.storable(thing).decode()
        self.runtime.db.run("delete from shown where time < ?", now - KEEP_IDS)
        self.runtime.db.run("replace into shown values (?, ?, ?)", id, body, now)
        return id

    def recall(self, id: str, kind: type[T], finder: str) -> T:
        body = self.runtime.db.value("select body from shown where id = ?", id.strip("[] "))
        try:
            return msgspec.json.decode(body or "null", type=kind)
        except msgspec.ValidationError:
            raise ToolError(f"Nothing has the id {id}. Use one that {finder} gives.") from None


async def from_each(
    names: Iterable[str], ask: Callable[[str], Awaitable[T]]
) -> tuple[list[T], list[str]]:
    """The answers and the failures, so that one broken account does not hide the others."""
    answers, problems = [], []
    for outcome in await asyncio.gather(*map(ask, names), return_exceptions=True):
        if isinstance(outcome, ToolError):
            problems.append(str(outcome))
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            answers.append(outcome)
    if not answers:
        raise ToolError("\n".join(problems))
    return answers, problems
