"""Settings for mail and calendar accounts."""

from typing import ClassVar, Literal, Self
from urllib.parse import urlsplit

from assistant.config.document import FeatureConfig, Section
from assistant.config.forms import Title
from assistant.config.hosts import THIS_MACHINE

_PLAIN_PORTS = (25, 143, 587, 2525)


class ServerUrl(str):
    """A URL whose scheme is one of `ports`. A bare host gets the first."""

    ports: ClassVar[dict[str, int]]

    @classmethod
    def parse(cls, text: str) -> Self:
        secure = next(iter(cls.ports))
        scheme, _, rest = text.strip().partition("://")
        if not rest:  # a bare host, whose port says whether TLS comes first or by STARTTLS
            rest = scheme
            guess = cls(f"{secure}://{rest}")
            unusual_and_local = guess.local and guess.port not in cls.ports.values()
            is_plain = guess.port in _PLAIN_PORTS or unusual_and_local
            scheme = secure.removesuffix("s") if is_plain else secure
        server = cls(f"{scheme.lower()}://{rest}")
        if server.scheme not in cls.ports or not server.host or not server.port:
            raise ValueError(f"expected an address such as {secure}://example.com")
        return server

    @property
    def scheme(self) -> str:
        return self.partition(":")[0]

    @property
    def host(self) -> str:
        return urlsplit(self).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self).port or self.ports[self.scheme]

    @property
    def local(self) -> bool:
        """Only here may a password travel without TLS."""
        return self.host in THIS_MACHINE


class ImapServer(ServerUrl):
    ports = {"imaps": 993, "imap": 143}


class SmtpServer(ServerUrl):
    ports = {"smtps": 465, "smtp": 587}


class WebServer(ServerUrl):
    ports = {"https": 443, "http": 80, "webcal": 443}


class OAuth(Section):
    provider: Literal["google", "microsoft"]
    client_id: str  # of the app that you registered with the provider
    client_secret: str | None = None  # Google gives one; Microsoft does not
    refresh_token: str | None = None  # `yabby connect` gets it
    authority: WebServer | None = None  # where tokens come from; default: the provider's address


class MailAccount(Section):
    address: str  # what mail is sent from
    imap: ImapServer  # imaps://host, or imap://host for STARTTLS
    smtp: SmtpServer | None = None  # smtps://host, or smtp://host for STARTTLS; none: no sending
    name: str = ""  # shown beside the address
    user: str | None = None  # default: the address
    password: str | None = None
    oauth: OAuth | None = None  # in place of a password

    def __post_init__(self) -> None:
        if "@" not in self.address.strip("@"):
            raise ValueError(f"{self.address!r} is no mail address")
        if not self.password and not self.oauth:
            raise ValueError("give a `password`, or run `yabby connect mail`")


class CalendarAccount(Section):
    guards: ClassVar = ("only",)

    url: WebServer | None = None  # a CalDAV server, or one calendar on it
    feed: WebServer | None = None  # in place of `url`: an ICS file on the web, which is read-only
    user: str | None = None
    password: str | None = None
    oauth: OAuth | None = None  # in place of a password
    default: str | None = None  # the calendar that gets new events
    only: list[Title] = []  # the calendars to read; default: all

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.feed):
            raise ValueError("give either a `url` or a `feed`")

    @property
    def server(self) -> WebServer:
        server = self.url or self.feed
        assert server
        return server


class AccountsConfig(FeatureConfig):
    mail: dict[str, MailAccount] = {}  # by account name
    calendars: dict[str, CalendarAccount] = {}  # by account name
