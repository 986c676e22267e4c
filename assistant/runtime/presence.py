"""Whether the owner is at a terminal, which decides how soon a card goes to their phone."""

from assistant.core.clock import Now

IN_USE_FOR = 300  # seconds after the last key


class Presence:
    def __init__(self, now: Now) -> None:
        self.now = now
        self._last_used: dict[object, float] = {}  # by connection

    def note_use(self, connection: object) -> None:
        self._last_used[connection] = self.now()

    def forget(self, connection: object) -> None:
        self._last_used.pop(connection, None)

    @property
    def is_at_terminal(self) -> bool:
        return any(self.now() - time < IN_USE_FOR for time in self._last_used.values())
