"""What was delivered to the owner in the background. The topic `inbox` changes when it does."""

from typing import Protocol, TypedDict

from assistant import rpc


class InboxItem(TypedDict):
    id: int
    time: float
    source: str  # such as "job:briefing"
    text: str
    seen: bool


@rpc.group("inbox")
class InboxApi(Protocol):
    async def list_(self, limit: int = 200, unseen: bool = False) -> list[InboxItem]:
        """The newest items, oldest first."""

    async def ids(self, limit: int = -1, unseen: bool = False) -> list[int]:
        """Those of the newest items, oldest first. With `items`, for a list that may be long."""

    async def items(self, ids: list[int]) -> list[InboxItem]:
        """Oldest first. One that is gone is left out."""

    async def mark_seen(self, ids: list[int] | None = None) -> None:
        """Those items, or all."""
