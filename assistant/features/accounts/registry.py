"""The owner's accounts: choosing one, getting its secret, and how each is doing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, TypeVar, get_args

from assistant.core.errors import ToolError
from assistant.features.accounts.api import AccountKind
from assistant.features.accounts.config import AccountsConfig, CalendarAccount, MailAccount, OAuth
from assistant.features.accounts.errors import AccountError
from assistant.rpc.health import Health
from assistant.runtime.runtime import Runtime

T = TypeVar("T")

CONFIG_KEYS = {"mail": "mail", "calendar": "calendars"}
TOKEN_MARGIN = 120  # seconds before its end at which an access token is replaced


def secret_variable(kind: AccountKind, name: str, what: str) -> str:
    """Where in .env an account's secret goes."""
    return f"{kind}_{name}_{what}".upper().replace("-", "_")


class _AccessToken(NamedTuple):
    value: str
    expires: float


class Accounts:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        # For each account that has been used: what went wrong the last time, or None.
        self._problems: dict[tuple[AccountKind, str], str | None] = {}
        self._tokens: dict[str, _AccessToken] = {}  # by refresh token; never stored
        self._refreshing = asyncio.Lock()

    @property
    def config(self) -> AccountsConfig:
        return self.runtime.settings.of(AccountsConfig)

    def of_kind(self, kind: AccountKind) -> Mapping[str, MailAccount | CalendarAccount]:
        return self.config.mail if kind == "mail" else self.config.calendars

    def all(self) -> list[tuple[AccountKind, str]]:
        return [(kind, name) for kind in get_args(AccountKind) for name in self.of_kind(kind)]

    def names(self, kind: AccountKind, wanted: str = "") -> list[str]:
        """The account of that name or address. With none wanted, all."""
        known = self.of_kind(kind)
        if not known:
            raise ToolError(f"There is no {kind} account. `yabby connect {kind}` adds one.")
        if not wanted:
            return list(known)
        for name, account in known.items():
            address = account.address if isinstance(account, MailAccount) else ""
            if wanted.casefold() in (name.casefold(), address.casefold()):
                return [name]
        raise ToolError(f"There is no {kind} account {wanted}. There is: {', '.join(known)}.")

    def one(self, kind: AccountKind, wanted: str = "") -> str:
        names = self.names(kind, wanted)
        if len(names) > 1:
            raise ToolError(f"Say which {kind} account: {', '.join(names)}.")
        return names[0]

    def mailbox(self, wanted: str) -> tuple[str, str]:
        """The account and folder in a job's `mail`: `account`, `account/folder` or `true`."""
        if wanted.lower() == "true":
            return self.one("mail"), ""
        name, _, folder = wanted.partition("/")
        return self.one("mail", name), folder

    async def secret(self, kind: AccountKind, name: str) -> str:
        """The password, or an access token that is still good."""
        account = self.of_kind(kind)[name]
        if not account.oauth:
            return account.password or ""
        async with self._refreshing:  # so that two calls never trade the same refresh token
            oauth = self.of_kind(kind)[name].oauth or account.oauth
            token = self._tokens.get(oauth.refresh_token or "")
            if token and token.expires > self.runtime.now() + TOKEN_MARGIN:
                return token.value
            return await self._refresh(kind, name, oauth)

    async def _refresh(self, kind: AccountKind, name: str, oauth: OAuth) -> str:
        # These load a YAML editor and an HTTP client, which listing the accounts does not need.
        from assistant.config.edit import set_config, set_secret
        from assistant.features.accounts.oauth import refresh

        tokens = await refresh(oauth)
        old = oauth.refresh_token or ""
        new = tokens.refresh_token or old
        self._tokens.pop(old, None)
        expires = self.runtime.now() + tokens.expires_in
        self._tokens[new] = _AccessToken(tokens.access_token, expires)
        if new != old:  # Microsoft's expire unless each is traded for the next
            variable = secret_variable(kind, name, "token")
            reference = set_secret(self.runtime.home, variable, new)
            if variable not in self.runtime.settings.referenced:
                path = [CONFIG_KEYS[kind], name, "oauth", "refresh_token"]
                set_config(self.runtime.home, path, reference)
        return tokens.access_token

    @contextmanager
    def using(self, kind: AccountKind, name: str) -> Iterator[None]:
        """Notes whether the account worked, and names it in a failure."""
        try:
            yield
        except AccountError as error:
            self._tokens.clear()  # one may have been revoked
            self._note(kind, name, str(error))
            raise AccountError(f"The {kind} account {name}: {error}") from None
        self._note(kind, name, None)

    def _note(self, kind: AccountKind, name: str, problem: str | None) -> None:
        if self._problems.get((kind, name)) != problem:
            self.runtime.changed("health")
        self._problems[kind, name] = problem and self.runtime.secrets.mask(problem)

    def failing(self, kind: AccountKind, name: str) -> bool:
        return name in self.of_kind(kind) and bool(self._problems.get((kind, name)))

    def health(self) -> list[Health]:
        rows = []
        for kind, name in self.all():
            problem = self._problems.get((kind, name))
            state = "working" if (kind, name) in self._problems else "not used yet"
            rows.append(Health(kind=kind, name=name, ok=not problem, detail=problem or state))
        return rows


async def from_each(
    names: Iterable[str], ask: Callable[[str], Awaitable[T]]
) -> tuple[list[T], list[str]]:
    """The answers and the failures, so that one broken account does not hide the others."""
    answers = []
    problems = []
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
