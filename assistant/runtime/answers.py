"""The owner's answer to an approval. Code reads it, never the model, and the first one wins."""

from __future__ import annotations

from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec.structs import replace

from assistant.core.errors import UsageError, YabbyError
from assistant.core.events import (
    Answer,
    Approval,
    ApprovalAnswered,
    ApprovalCancelled,
    Decision,
    Share,
)
from assistant.permissions import bindings

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


def answer_card(runtime: Runtime, id: str, given: Answer) -> Session:
    """Answer all that wait on a call's card. A scope holds for the calls that offer it."""
    if given.input is not None:
        raise UsageError("Only one call at a time can be edited.")
    named = runtime.approvals.card(id)
    session = None
    for other in named["together"]:
        card = runtime.approvals.card(other)
        if card["state"] == "waiting" and not card["needs_own_answer"]:
            offered = {"always": card["rules"], "share": card["folders"]}.get(given.scope, True)
            session = answer(runtime, other, given if offered else replace(given, scope="once"))
    if session:
        return session
    runtime.approvals.open(id)  # says so, if it was answered already
    raise UsageError(f"{named['tool']} needs an answer of its own: `yabby approve {named['id']}`.")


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
            _save(runtime, approval.decision.shares, approval.decision.other_rules)
    elif given.allow and given.scope == "share":
        if not approval.decision.shares or given.input is not None:
            raise UsageError("This one has no folder to share.")
        _save(runtime, [replace(share, changes=True) for share in approval.decision.shares], [])
    elif given.allow and given.scope == "turn" and given.input is None:
        runtime.service(bindings.Bindings).add(
            bindings.for_turn(approval), approval.decision.bindings
        )
    waiters = [session, *takewhile(lambda parent: parent.conversation.turn, session.lineage[1:])]
    with runtime.db.atomic():
        session.record(ApprovalAnswered(approval, given))
        for other in _also_covered(runtime, approval, given):
            session.record(ApprovalAnswered(other, Answer(True, surface=given.surface)))
        for waiter in waiters:
            if waiter.conversation.turn or approval.kind == "call":
                # Marked in the same write, so that a kill just after it still resumes them.
                runtime.session_store.mark_running(waiter.id)
    for waiter in waiters:
        waiter.wake()
    if given.allow and given.scope in ("always", "share") and runtime.approvals.waiting():
        runtime.spawn(release_allowed(runtime, given.surface))
    return waiters[-1]


async def release_allowed(runtime: Runtime, surface: str) -> None:
    """Take away the cards, in any session, of the calls that the gate now allows."""
    for card in runtime.approvals.waiting():
        with suppress(YabbyError):  # it was answered meanwhile, or its tool is gone
            await _release_if_allowed(runtime, card["id"], surface)


async def _release_if_allowed(runtime: Runtime, id: str, surface: str) -> None:
    name, approval = runtime.approvals.open(id)
    session = runtime.sessions.get(name)
    # A call that the talk has moved past keeps its card: the model may have made it again since.
    call = session.conversation.open.get(approval.call.id)
    if not call or approval.kind != "call" or approval.decision.held:
        return
    decision = await session.decide(*await session.resolve(call))
    if decision.verdict != "allow" or call.id not in session.conversation.open:
        return
    runtime.approvals.open(id)  # raises if the owner was quicker
    if call.id == session.conversation.due_calls()[0].id:
        answer(runtime, id, Answer(True, surface=surface))
        return
    # The calls before it may change what the gate says, so it is judged anew when its turn comes.
    session.record(ApprovalCancelled(id))
    if session.busy:
        session.wake()


def _also_covered(runtime: Runtime, approval: Approval, given: Answer) -> list[Approval]:
    """The calls on the same card that ask for no more than this answer has granted."""
    if not given.allow or given.scope == "once" or given.input is not None:
        return []
    granted = approval.decision

    def is_covered(ask: Decision) -> bool:
        if given.scope == "share":
            shared = {share.folder for share in granted.shares}
            return not ask.other_rules and all(share.folder in shared for share in ask.shares)
        # A rule that is held to some code may lapse before the call's turn comes.
        holds = all(
            own in granted.bindings and not (own.folders or own.files) for own in ask.bindings
        )
        return holds and set(ask.rules) <= set(granted.rules)

    store = runtime.approvals
    waiting = (id for id in approval.together if store.card(id)["state"] == "waiting")
    others = (store.open(id)[1] for id in waiting)
    return [other for other in others if other.decision.rules and is_covered(other.decision)]


def _save(runtime: Runtime, shares: list[Share], rules: list[str]) -> None:
    from assistant.config.edit import extend_config

    lists = {
        "directories": [share.folder for share in shares if not share.changes],
        "writable": [share.folder for share in shares if share.changes],
        "allow": rules,
    }
    for key, values in lists.items():
        if values:
            extend_config(runtime.home, f"permissions.{key}", values)
