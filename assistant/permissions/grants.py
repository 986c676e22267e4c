"""What the owner allowed "for this turn". It is read from the journal, so it survives a restart."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.core.events import ApprovalAnswered
from assistant.core.messages import ToolCall
from assistant.permissions import rules
from assistant.permissions.bindings import for_turn
from assistant.runtime.skills_in_use import last_turn_end
from assistant.store.journal import decode

if TYPE_CHECKING:
    from assistant.runtime.session import Session

_ANSWERS = """select body from events where session = ? and rewound = 0 and id > ?
    and type = 'approval_answered' and body ->> '$.answer.scope' = 'turn'"""


class Grant(Struct):
    holder: str  # of its bindings
    rules: list[str]
    same_call: bool  # it was for exactly this call, which no rule could name
    surface: str  # where the owner answered


def for_this_turn(lineage: Iterable[Session], call: ToolCall) -> Iterator[Grant]:
    for session in lineage:
        for (body,) in session.runtime.db.run(_ANSWERS, session.id, last_turn_end(session)):
            event = decode(body)
            assert isinstance(event, ApprovalAnswered)
            approval, answer = event.approval, event.answer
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
