"""The model's tool. It declares no `needs`, so the gate asks until a rule allows it."""

from assistant.core.tools import tool
from assistant.runtime.toolbox import Context
from yabby_dice.rolling import Roller


@tool("RollDice", effect="read")
async def roll_dice(ctx: Context, count: int = 1) -> str:
    """Roll dice, and give what each shows."""
    return str(ctx.runtime.service(Roller).roll(count))
