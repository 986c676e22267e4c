"""What a client may ask of the daemon."""

from typing import Protocol

from assistant import rpc


@rpc.group("dice")
class DiceApi(Protocol):
    async def roll(self, count: int) -> list[int]:
        """What each die shows."""
