"""What the record learns from every tool call, and the receipt that it gives for a turn."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from assistant.changes.record import OF_THIS_CALL, Record
from assistant.changes.seen import SeenFiles
from assistant.changes.store import IRREVERSIBLE, Change
from assistant.core.errors import ToolError
from assistant.core.messages import ToolCall, ToolResult
from assistant.core.text import shorten
from assistant.core.tools import Tool

if TYPE_CHECKING:
    from assistant.runtime.session import Session

MAX_ALIKE = 4  # lines of a receipt that say the same of different files
# A change to memory is always named.
_FILE_CHANGE = re.compile(
    r"(moved|deleted|wrote|edited) (?!.*(?:MEMORY|USER)\.md)(?:(\d[\d,]*) files\b)?"
)


async def run_recorded(session: Session, tool: Tool, call: ToolCall) -> ToolResult:
    """Run a call. What it changed without recording an inverse is noted as irreversible."""
    ctx = session.context(call)
    undo = tool.undo(ctx, call.input)
    record = session.runtime.service(Record)
    if undo != "recorded" and tool.name not in ("Read", "Glob"):
        session.runtime.service(SeenFiles).note_look(session)
    noted = None
    label = f"ran {shorten(str(call.input.get('command') or tool.name), 40)}"
    if undo == "impossible":  # beforehand, since a call that is cut off may have had its effect
        noted = record.add(IRREVERSIBLE, [], label, session)
    elif undo == "reported" and call.input.get("hosts"):
        # A job may poll its hosts every minute, so this is named only beside another change.
        record.store.update(record.add(IRREVERSIBLE, [], label, session), told=True)
    if tool.effect(call.input) == "outside":
        await session.runtime.db.sync()
    own: list[Change] = []
    token = OF_THIS_CALL.set(own)
    try:
        result = await tool.run(ctx, call.input)
    except ToolError:
        if noted:
            record.drop(noted)
        raise
    finally:
        OF_THIS_CALL.reset(token)
    if not noted:
        if result.change and not own and undo != "needless":
            record.add(IRREVERSIBLE, [], result.change, session)
    elif result.change:
        record.relabel(noted, result.change)
    elif result.is_error and not result.outside:  # it failed before it reached anything
        record.drop(noted)
    else:
        return replace(result, change=noted.label)
    return result


def receipt(session: Session, reported: list[str]) -> list[str]:
    """A line for each change of the running turn, the irreversible and the pressing first.

    `reported` has the tools' own lines, of which a subagent's joins several changes.
    """
    record = session.runtime.service(Record)
    labels = record.store.labels(session.id, session.runtime.journal.turn_start(session.id))
    missing = [label for label, _ in labels if not any(label in line for line in reported)]
    first = [label for label, is_irreversible in labels if is_irreversible]
    lines = list(dict.fromkeys([*reported, *missing]))
    if len(lines) > 1:
        changes = record.store.of_turn(session.id, session.runtime.journal.turn_start(session.id))
        undoable = [change for change in changes if change.kind in record.kinds]
        first += [change.label for change in undoable if record.kind_of(change).pressing]
        lines = _folded(lines, {change.label for change in changes if change.kind == "files"})
    return sorted(lines, key=lambda line: not any(label in line for label in first))


def _folded(lines: list[str], about_files: set[str]) -> list[str]:
    """With one line for many alike, such as `moved 40 files`."""
    alike: dict[str, dict[str, int]] = {}  # by verb, how many files each line is about
    for line in lines:
        if line in about_files and (found := _FILE_CHANGE.match(line)):
            alike.setdefault(found[1], {})[line] = int((found[2] or "1").replace(",", ""))
    for verb, counts in alike.items():
        if len(counts) > MAX_ALIKE:
            summary = f"{verb} {sum(counts.values()):,} files"
            lines = [line for line in lines if line not in counts]
            if not any(summary in line for line in lines):  # a subagent has said so already
                lines.append(summary)
    return lines
