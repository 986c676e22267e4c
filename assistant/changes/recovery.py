"""At start-up: settling the changes that a kill cut off, and the rows that 0.1.0 wrote."""

from __future__ import annotations

from assistant.changes.files import Files
from assistant.changes.host import Host
from assistant.changes.paths import Paths
from assistant.changes.record import Record
from assistant.changes.store import Change


def settle(host: Host, files: Files, changes: list[Change]) -> None:
    record = files.record
    for change in changes:
        if change.busy and change.kind == files.name:
            files.remove_drafts(record.steps_of(change))
        if change.size is None:
            _make_portable(record, change)
        elif change.busy == "making":
            files.roll_back(change, record.steps_of(change))
        else:
            text = f"An undo or redo was cut off at: {change.label}. Repeat it to finish it."
            host.notify_owner(text, "undo", key=f"undo:{change.id}:{change.undo}", outside=False)


def _make_portable(record: Record, change: Change) -> None:
    paths = Paths(record.host)
    steps = record.steps_of(change)
    for step in steps:
        step.path = paths.from_absolute(step.path)
        step.source = step.source and paths.from_absolute(step.source)
    record.save(change, steps)
