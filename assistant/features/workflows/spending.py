"""A run's cost cap, which the meter holds before each model call of its nodes."""

from assistant.core.text import dollars
from assistant.runtime.session import Session


def overspent(session: Session) -> str | None:
    """Why no more may be spent here, if so."""
    for ancestor in session.lineage:
        profile = ancestor.stored_profile
        if profile.kind != "workflow" or profile.max_cost is None:
            continue
        spent = ancestor.total_cost()
        if spent >= profile.max_cost:
            budget = dollars(profile.max_cost)
            return f"the run has spent {dollars(spent)}, and its budget is {budget}."
    return None
