"""Requests for the owner's answer."""

from typing import Any, Literal, Protocol, TypedDict

from assistant import rpc

ApprovalState = Literal["waiting", "allowed", "denied", "cancelled"]
Scope = Literal["once", "turn", "always", "share"]


class GivenAnswer(TypedDict):
    allow: bool
    scope: Scope
    message: str
    input: dict[str, Any] | None
    surface: str


class Card(TypedDict):
    """All that a surface shows of an approval."""

    id: str
    session: str
    tool: str
    input: dict[str, Any]
    reason: str
    kind: str  # "call", or a feature's own
    asker: str  # such as "chat main" or "job briefing"
    preview: str  # the exact command, diff or message
    language: str  # how to highlight the preview
    rules: list[str]  # what "always" would save; none means that it is not offered
    saves: str  # the same in words, with what the rules would be held to
    folders: list[str]  # what "share" would open to reading and changing; none: it is not offered
    outside: bool  # whether outside text had been read
    time: float
    state: ApprovalState
    answer: GivenAnswer | None


def shares(card: Card) -> str:
    """What "share" would do, in the words of every surface."""
    return f"Share lets it read and change {' and '.join(card['folders'])}, with undo."


class Answered(TypedDict):
    session: str | None  # the one to follow, if a turn goes on
    after: int  # the event from which to follow it


@rpc.group("approvals")
class ApprovalsApi(Protocol):
    async def list_(self, session: str | None = None) -> list[Card]:
        """Those that wait, oldest first: all, or those of a session and all that work for it."""

    async def answer(
        self,
        id: str,
        allow: bool,
        scope: Scope = "once",
        message: str = "",
        input: dict[str, Any] | None = None,
        surface: str = "cli",
    ) -> Answered:
        """The first answer wins. `input` is the call as the owner edited it."""
