"""What memory's long work is doing, for an owner who waits for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from assistant.core import events as e
from assistant.runtime.session import Session

QUIET_SECONDS = 2  # quicker work says nothing in a conversation
Step = Callable[[str], None]


class Progress:
    """A service. A command asks it while it waits, and a conversation is told each step."""

    def __init__(self) -> None:
        self._steps: dict[object, str] = {}

    @property
    def latest(self) -> str:
        return next(reversed(self._steps.values()), "")

    @contextmanager
    def steps(self, session: Session | None = None) -> Iterator[Step]:
        """Gives a function to call with the name of each step, as it begins."""
        began = time.monotonic()

        def step(text: str) -> None:
            self._steps[step] = text
            if session and time.monotonic() - began >= QUIET_SECONDS:
                session.record(e.Notice(text))

        try:
            yield step
        finally:
            self._steps.pop(step, None)
