"""The owner's answer to an approval. Code reads it, never the model, and the first one wins."""

from __future__ import annotations

from itertools import takewhile
from typing import TYPE_CHECKING

from assistant.core.errors import UsageError
from assistant.core.events import Answer, ApprovalAnswered
from assistant.permissions import bindings

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


def answer(runtime: Runtime, id: str, given: Answer) -> Session:
    """Record it and wake whoever waits. Returns the session whose turn is worth following."""
    name, approval = runtime.approvals.open(id)
    session = runtime.sessions.get(name)
    rules = approval.decision.rules
    if given.allow and given.scope == "always":
        if not rules or given.input is not None:
            raise UsageError("This one can only be allowed once.")
        # Bound first, so that a kill in between leaves no rule unbound.
        job = session.root.stored_profile.job if "job" in session.root.stored_profile.data else None
        holder = bindings.for_job(job) if job else bindings.CONFIG
        runtime.service(bindings.Bindings).add(holder, approval.decision.bindings)
        if not any(plugin.save_always(session, approval) for plugin in runtime.plugins):
            from assistant.config.edit import extend_config

            extend_config(runtime.home, "permissions.allow", rules)
    elif given.allow and given.scope == "turn" and given.input is None:
        runtime.service(bindings.Bindings).add(
            bindings.for_turn(approval), approval.decision.bindings
        )
    waiters = [session, *takewhile(lambda parent: parent.conversation.turn, session.lineage[1:])]
    with runtime.db.atomic():
        session.record(ApprovalAnswered(approval, given))
        for waiter in waiters:
            if waiter.conversation.turn or approval.kind == "call":
                # Marked in the same write, so that a kill just after it still resumes them.
                runtime.session_store.mark_running(waiter.id)
    for waiter in waiters:
        waiter.wake()
    return waiters[-1]
