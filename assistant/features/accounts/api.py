"""Adding, checking and removing mail and calendar accounts."""

from typing import Literal, NotRequired, Protocol, TypedDict

from assistant import rpc
from assistant.rpc.health import Health

AccountKind = Literal["mail", "calendar"]
OAuthProvider = Literal["google", "microsoft"]


class OAuthSettings(TypedDict):
    provider: OAuthProvider
    client_id: str
    client_secret: NotRequired[str]
    refresh_token: NotRequired[str]
    authority: NotRequired[str]


class AccountSettings(TypedDict, total=False):
    """An account's keys in config.yaml, but with its secrets in clear. See `config.py`."""

    # Mail
    address: str
    name: str
    imap: str
    smtp: str
    # Calendars
    url: str
    feed: str
    default: str
    only: list[str]
    # Both
    user: str
    password: str
    oauth: OAuthSettings


class PendingSignIn(TypedDict):
    """The owner opens `link`. They type the `code` there or, with none, paste back an address."""

    link: str
    proof: str  # the device code or the PKCE verifier
    code: str
    state: str
    interval: float  # seconds between asking whether the code has been typed
    expires_in: float


class AccountInfo(TypedDict):
    name: str
    address: str  # the owner's, or else the server's
    feed: NotRequired[bool]  # for a calendar: whether it is a read-only feed


@rpc.group("accounts")
class AccountsApi(Protocol):
    async def list_(self, kind: AccountKind) -> list[AccountInfo]:
        """The accounts of one kind."""

    async def begin(self, client: OAuthSettings, by_code: bool = False) -> PendingSignIn:
        """Start an OAuth sign-in. Show its `link` and any `code`, then pass it to `add`."""

    async def add(
        self,
        kind: AccountKind,
        name: str,
        settings: AccountSettings,
        sign_in: PendingSignIn | None = None,
        pasted: str = "",
    ) -> str:
        """Check that the account works, and only then save it. Gives what was found."""

    async def check(self) -> list[Health]:
        """Log in to every account."""

    async def remove(self, kind: AccountKind, name: str) -> None:
        """Forget an account, and those of its secrets that nothing else uses."""
