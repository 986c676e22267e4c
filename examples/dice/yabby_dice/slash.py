"""`/roll`, in the app and in chats."""

from assistant.core.events import MessageReceived
from assistant.runtime.session import Session
from assistant.runtime.slash import command
from yabby_dice.rolling import Roller


@command("roll")
def roll(session: Session, text: str, message: MessageReceived) -> str:
    """Roll a die."""
    [shown] = session.runtime.service(Roller).roll(1)
    return f"It shows {shown}."
