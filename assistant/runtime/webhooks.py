"""What passes between the gateway that takes a webhook and the feature that acts on it."""

from collections.abc import Callable
from typing import Literal

from assistant.core.errors import UsageError

MAX_BODY = 1_000_000  # bytes

Refusal = Literal["faulty", "paused", "busy"]

# Takes a request's body and the sender's id for that delivery, and gives the id of the run.
WebhookReceiver = Callable[[str, str | None], int]


class WebhookRefused(UsageError):
    def __init__(self, reason: Refusal, text: str) -> None:
        super().__init__(text)
        self.reason = reason
