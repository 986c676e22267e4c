"""The daemon's answers."""

from yabby_dice.api import DiceApi
from yabby_dice.rolling import Roller


class DiceMethods(DiceApi):
    def __init__(self, roller: Roller) -> None:
        self.roller = roller

    async def roll(self, count: int) -> list[int]:
        return self.roller.roll(count)
