"""A run's cost cap, which the meter holds before each model call of its nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.core.text import dollars

if TYPE_CHECKING:
    from assistant.runtime.session import Session


def overspent(session: Session) -> str | None:
    """Why no more may be spent here, if so."""
    for own in session.lineage:
        cap = own.stored_profile.max_cost if own.stored_profile.kind == "workflow" else None
        if cap is not None and (spent := own.total_cost()) >= cap:
            return f"the run has spent {dollars(spent)}, and its budget is {dollars(cap)}."
    return None
