"""Where a call's paths led when it was judged, so that they can be checked again as it runs."""

from assistant.core.messages import ToolCall
from assistant.permissions.needs import Reads, Writes

MAX_PINS = 256  # some calls are judged and never run


class Pins:
    def __init__(self) -> None:
        self._pins: dict[tuple[int, str], tuple[ToolCall, list[Reads | Writes]]] = {}

    def add(self, session: int, call: ToolCall, files: list[Reads | Writes]) -> None:
        self._pins[session, call.id] = call, files
        if len(self._pins) > MAX_PINS:
            del self._pins[next(iter(self._pins))]

    def of(self, session: int, call: ToolCall) -> list[Reads | Writes]:
        """The files of this call as they were judged; none if it is not the call that was."""
        judged, files = self._pins.get((session, call.id), (call, []))
        return files if judged == call else []

    def drop(self, session: int, call: ToolCall) -> None:
        self._pins.pop((session, call.id), None)
