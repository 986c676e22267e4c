"""Keeping a yes when the calls on one card change each other's files.

A yes holds while the call's fingerprint stays the same. On a card that appends to a file twice, the
first call would so void the yes to the second. The owner saw both, so that yes is carried over:
only across files that the earlier call names, and only if the question would read the same.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from assistant.core.errors import YabbyError
from assistant.core.events import Approval, Decision, Marked
from assistant.core.messages import ToolCall
from assistant.core.tools import Tool
from assistant.core.turn import Turn

CARRIED = "card.fingerprint"  # marks a call's fingerprint after an earlier one changed its files
_REFUSED = (YabbyError, OSError, ValueError)  # the gate will report it when the call's turn comes
# The files that each call on a turn's latest card was last seen to name, by approval. Without it,
# a long card would pass the gate once for each pair of calls. An outdated entry can only mean that
# a yes is not carried over, so that the owner is asked again.
_named: WeakKeyDictionary[Turn, dict[str, set[Path]]] = WeakKeyDictionary()


class Sharing(NamedTuple):
    """A call that names some of the same files as the one that is about to run."""

    approval: str
    tool: Tool
    call: ToolCall
    shared: set[Path]
    rest: str  # its fingerprint without those files


async def sharing_files(turn: Turn, tool: Tool, call: ToolCall) -> list[Sharing]:
    """Call it before a call runs. Gives those on its card that are still as they were shown."""
    approvals = turn.conversation.approvals
    card = approvals[call.id].approval.together if call.id in approvals else []
    others = [own.approval for id, own in approvals.items() if id != call.id]
    others = [other for other in others if other.id in card]
    if not others or not (named := _files_of(turn, tool, call)):
        return []
    found = []
    known = _named[turn] = {id: files for id, files in _named.get(turn, {}).items() if id in card}
    for other in others:
        if other.id in known and not named & known[other.id]:
            continue
        with suppress(*_REFUSED):
            own = await turn.resolve(other.call)
            known[other.id] = turn.files_of(*own)
            shared = named & known[other.id]
            if shared and turn.fingerprint(*own) == _expected(turn, other):
                found.append(Sharing(other.id, *own, shared, turn.fingerprint(*own, shared)))
    return found


def carry_answers(turn: Turn, sharing: list[Sharing]) -> list[Marked]:
    """Call it after the call has run, and record the marks with its result."""
    marks = []
    for approval, tool, call, shared, rest in sharing:
        with suppress(*_REFUSED):
            if turn.fingerprint(tool, call, shared) == rest:
                now = turn.fingerprint(tool, call)
                marks.append(Marked(CARRIED, {"approval": approval, "fingerprint": now}))
    return marks


def is_as_shown(turn: Turn, approval: Approval, now: Decision) -> bool:
    """Whether a yes still holds."""
    shown = approval.decision
    if now.fingerprint == shown.fingerprint:
        return True
    reads_alike = (now.preview, now.reason) == (shown.preview, shown.reason)
    return reads_alike and now.fingerprint == _expected(turn, approval)


def _files_of(turn: Turn, tool: Tool, call: ToolCall) -> set[Path]:
    try:
        return turn.files_of(tool, call)
    except _REFUSED:
        return set()


def _expected(turn: Turn, approval: Approval) -> str:
    """Its fingerprint, after what the earlier calls on its card did to its files."""
    marks = turn.conversation.turn.marks if turn.conversation.turn else []
    carried = (mark.data for mark in reversed(marks) if mark.name == CARRIED)
    own = (data["fingerprint"] for data in carried if data["approval"] == approval.id)
    return next(own, approval.decision.fingerprint)
