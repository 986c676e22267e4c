"""Rolling, for the tool and both commands."""

import random

from assistant.core.errors import UsageError
from assistant.runtime.runtime import Runtime
from yabby_dice.config import DiceConfig

MAX_DICE = 100


class Roller:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def roll(self, count: int) -> list[int]:
        if not 1 <= count <= MAX_DICE:
            raise UsageError(f"Roll from 1 to {MAX_DICE} dice.")
        sides = self.runtime.settings.of(DiceConfig).dice.sides
        return [random.randint(1, sides) for _ in range(count)]
