"""What the owner allowed "for this turn". It is read from the journal, so it survives a restart."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from assistant.core.messages import ToolCall
from assistant.permissions import rules
from assistant.permissions.bindings import for_turn
from assistant.permissions.caller import Caller


class Grant(Struct):
    holder: str  # of its bindings
    rules: list[str]
    same_call: bool  # it was for exactly this call, which no rule could name
    surface: str  # where the owner answered


def for_this_turn(lineage: Iterable[Caller], call: ToolCall) -> Iterator[Grant]:
    for caller in lineage:
        for event in caller.runtime.gate_state.decisions.answers_for_turn(caller.id):
            approval = event.approval
            answer = event.answer
            if answer.allow and approval.kind == "call" and approval.call.id != call.id:
                offered = approval.decision.rules
                same = approval.call.signature == call.signature and answer.input is None
                widened = list(map(_widened, offered))
                yield Grant(for_turn(approval), widened, same and not offered, answer.surface)


def _widened(rule: str) -> str:
    """For one turn, a file stands for its folder, unless that holds all of the owner's files."""
    name, pattern = rules.split(rule)
    if name not in ("read", "edit") or pattern.endswith("/**"):
        return rule
    folder = os.path.dirname(pattern)
    wide = Path.home().resolve().is_relative_to("/" + folder.lstrip("/"))
    return rule if wide else f"{name}({folder}/**)"
