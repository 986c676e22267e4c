"""Money set aside for calls that are under way, so that parallel work cannot pass a cap."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Mapping
from contextlib import asynccontextmanager

# The dollars left under each limit that a call counts against, by that limit's key.
Room = Mapping[Hashable, float]


class Reservations:
    def __init__(self) -> None:
        self._held: dict[object, tuple[Room, float]] = {}
        self._released = asyncio.Event()

    @asynccontextmanager
    async def hold(
        self, cost: Callable[[], float], room: Callable[[], Room]
    ) -> AsyncIterator[None]:
        """Wait until the calls under way leave some room, then reserve for the block's length.

        `room` raises if a limit is reached. It and `cost` are asked again whenever a call has
        ended, which may have shown a higher price. Count the call's real cost inside the block.
        """
        while self._is_taken(left := room()) and cost():
            await self._released.wait()
        token = object()
        self._held[token] = (left, cost())
        try:
            yield
        finally:
            del self._held[token]
            self._released.set()
            self._released = asyncio.Event()

    def _is_taken(self, room: Room) -> bool:
        for limit, left in room.items():
            reserved = sum(dollars for limits, dollars in self._held.values() if limit in limits)
            if reserved and reserved >= left:
                return True
        return False
