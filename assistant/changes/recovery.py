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
            _take_back(host, files, change)
        else:
            text = f"An undo or redo was cut off at: {change.label}. Repeat it to finish it."
            host.notify_owner(text, "undo", key=f"undo:{change.id}:{change.undo}", outside=False)


def _take_back(host: Host, files: Files, change: Change) -> None:
    if files.roll_back(change, files.record.steps_of(change)):
        outcome = (
            "None of it is applied, and your files are as they were. Ask again if you want it."
        )
    else:
        outcome = (
            f"Not all could be taken back. `yabby undo --change {change.id}` says what is left."
        )
    text = f"Yabby was cut off in the middle of this change: {change.label}. {outcome}"
    host.notify_owner(text, "undo", key=f"cut-off:{change.id}:{change.time}")


def _make_portable(record: Record, change: Change) -> None:
    paths = Paths(record.host)
    steps = record.steps_of(change)
    for step in steps:
        step.path = paths.from_absolute(step.path)
        step.source = step.source and paths.from_absolute(step.source)
    record.save(change, steps)
