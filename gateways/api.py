"""Setting up gateways and pairing the owner. The topic `gateways` changes when their state does."""

from typing import NotRequired, Protocol, TypedDict

from assistant import rpc


class SetupField(TypedDict):
    key: str
    label: str
    secret: bool


class GatewayRow(TypedDict):
    name: str
    configured: bool
    owner: list[str]  # the owner's user ids
    kind: NotRequired[str]  # "gateway", while a daemon runs it
    ok: bool
    detail: str
    steps: list[str]  # what the owner must do to set it up
    fields: list[SetupField]  # and what `add` then needs
    linked: bool  # whether `link` sets it up instead


class AddedChat(TypedDict):
    bot: str
    paired: bool


class LinkStep(TypedDict):
    qr: str  # a code to scan, drawn with blocks where it is light
    account: str  # or, at the end, the number that was linked


class GroupRow(TypedDict):
    id: str
    name: str
    listed: bool


class AddedHttp(TypedDict):
    url: str
    new: bool  # whether a token was made for it


class PairingOffer(TypedDict):
    code: str
    seconds: int  # how long it is good for
    bots: dict[str, str]  # by service; empty until that is connected
    links: dict[str, str]  # by service, if it has one: an address with `{bot}` and `{code}` in it


class PairedAccount(TypedDict):
    gateway: str
    user: str
    name: str


@rpc.group("gateways")
class GatewaysApi(Protocol):
    async def list_(self) -> list[GatewayRow]:
        """Every chat service, set up or not."""

    async def add(self, /, name: str, **values: str) -> AddedChat:
        """Check the values with the service, and only then save them."""

    async def link(self, name: str, start: bool) -> LinkStep:
        """The next step in linking a device to the owner's number. The last one saves it."""

    async def groups(self, name: str) -> list[GroupRow]:
        """The groups that a linked number is in."""

    async def add_http(self) -> AddedHttp:
        """Switch the HTTP gateway on, with a new token unless it has one."""

    async def pair(self) -> PairingOffer:
        """Make a code for the owner to send to a bot. It replaces any earlier one."""

    async def paired(self, wait: bool = False) -> PairedAccount | None:
        """Who sent the code. With `wait`, once it is used or has expired."""
