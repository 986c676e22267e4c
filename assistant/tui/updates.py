"""The daemon's events, decoded into the structs of `core/events.py`."""

from typing import Any

import msgspec

from assistant.core import events as e


class Update(msgspec.Struct):
    """An event, and where and when it happened."""

    event: e.Fact | e.TextDelta | e.ThinkingDelta | e.DraftDiscarded | e.Changed
    time: float
    seq: int | None = None  # its number in the journal, if it is stored
    session: str | None = None
    parent: str | None = None  # the session that this one works for


def decode(entry: Any) -> Update:
    """An event that cannot be read becomes a notice, and the rest are still shown."""
    try:
        return msgspec.convert(entry, Update)
    except msgspec.ValidationError as error:
        notice = e.Notice(f"An event cannot be shown: {error}.", "warning")
        return Update(notice, entry["time"], entry["seq"], entry.get("session"))
