"""The time, as something that a constructor can ask for and a test can replace."""

from typing import Protocol


class Now(Protocol):
    def __call__(self) -> float:
        """Seconds since 1970."""
