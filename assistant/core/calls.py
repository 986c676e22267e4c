"""Giving every tool call exactly one result: through the gate, in order, reads together."""

import asyncio
import logging
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from msgspec.structs import replace

from assistant.core import cards
from assistant.core.errors import AdvisingToolError, EndTurn, ToolError, Waiting, YabbyError
from assistant.core.events import (
    Answer,
    Approval,
    ApprovalRequested,
    CallOutcome,
    Decision,
    ToolFinished,
    ToolStarted,
)
from assistant.core.messages import ToolCall, ToolResult
from assistant.core.middleware import wrap
from assistant.core.tools import Tool
from assistant.core.turn import Turn, new_id

UNKNOWN = "Interrupted, outcome unknown: this call was cut off. Check before repeating it."
AWAITING = "Awaiting approval: the owner has not answered. If they do, you will get the result."
TO_WITHDRAW = (
    ' If their next message changes or cancels it, first CallTool Withdraw {{"id": "{id}"}},'
    " in the same reply as any new call; otherwise they could still approve this one."
)
NOT_RUN = "Not run."
OVERTAKEN = (
    "Not run: it stood behind a call that waits for approval, and a new message came first. "
    "It will not run by itself. Call it again if it is still wanted and does not need that call."
)
NOT_APPLIED = "It ran, but none of its changes to files were applied. "
_FOR_OWNER = {
    UNKNOWN: "It was cut off, and may have had its effect.",
    AWAITING: "It waits for your answer.",
    OVERTAKEN: "It was not run, since an earlier call waits for your answer.",
}
REPEATABLE = ("read", "delegate")


class Admitted(NamedTuple):
    """A call that the gate has let through."""

    tool: Tool
    call: ToolCall
    decision: Decision


async def settle_calls(turn: Turn) -> None:
    """Run what is due. Raises Waiting at the first call that needs the owner."""
    reads: list[Admitted] = []
    for call in turn.conversation.due_calls():
        if reads and not await _is_repeatable(turn, call):
            await _run_together(turn, reads)  # first, since the gate may look at what they read
        try:
            admitted = await _admit(turn, call)
        except Waiting:
            await _run_together(turn, reads)
            raise
        if isinstance(admitted, ToolFinished):
            turn.record(admitted)
        elif admitted.tool.effect(admitted.call.input) in REPEATABLE:
            reads.append(admitted)
        else:
            await _run(turn, *admitted)
    await _run_together(turn, reads)


async def settle_call(turn: Turn, call: ToolCall) -> None:
    """Run one call that no model made, such as a workflow's command. May raise Waiting."""
    admitted = await _admit(turn, call)
    if isinstance(admitted, ToolFinished):
        turn.record(admitted)
    else:
        await _run(turn, *admitted)


async def ask_together(turn: Turn, first: Approval) -> None:
    """Ask about a call, and on the same card about the later ones of its reply that need the owner.

    A card is stored whole and never grows, so a yes to all of it covers only what was shown.
    """
    asked = [first]
    calls = turn.conversation.open.values()
    for call in list(dropwhile(lambda call: call.id != first.call.id, calls))[1:]:
        if approval := await _foresee(turn, call):
            asked.append(approval)
    ids = [approval.id for approval in asked] if len(asked) > 1 else []
    turn.record(*(ApprovalRequested(replace(approval, together=ids)) for approval in asked))


async def _foresee(turn: Turn, call: ToolCall) -> Approval | None:
    """The question that a call would raise now. It passes the gate again when its turn comes."""
    if call.id in turn.conversation.approvals or call.id in turn.conversation.started:
        return None
    try:
        tool, call = await _resolve(turn, call)
        decision = await turn.decide(tool, call)
    except ToolError:
        return None
    if decision.input is not None:
        call = replace(call, input=decision.input)
    return _approval(turn, call, decision) if decision.verdict == "ask" else None


def _approval(turn: Turn, call: ToolCall, decision: Decision) -> Approval:
    return Approval(new_id(), call, decision, outside=turn.conversation.outside)


def close_calls(turn: Turn, *, keep_approvals: bool) -> list[ToolFinished]:
    """Results for the calls that will not run now, since providers refuse a call without one."""
    conversation = turn.conversation
    closed = []
    for call in conversation.due_calls():
        started = call.id in conversation.started
        if keep_approvals and not started and call.id not in conversation.open:
            continue  # it was answered late, and runs at the next step
        if keep_approvals and (started or call.id in conversation.approvals):
            closed.append(waits := _failure(call, AWAITING, "awaiting"))
            if not started:
                waits.result.text += TO_WITHDRAW.format(id=call.id)
        elif started:
            closed.append(_failure(call, UNKNOWN, "unknown"))
        else:
            closed.append(_failure(call, OVERTAKEN if keep_approvals else NOT_RUN, "skipped"))
    return closed


def _failure(
    call: ToolCall, text: str, outcome: CallOutcome, decision: Decision | None = None
) -> ToolFinished:
    result = ToolResult(text, is_error=True, call_id=call.id)
    if text in _FOR_OWNER:
        result.details = {"for_owner": _FOR_OWNER[text]}
    return ToolFinished(call, result, outcome, decision)


def _denied_by_owner(call: ToolCall, approval: Approval, answer: Answer) -> ToolFinished:
    rest = f"{NOT_APPLIED if approval.decision.held else ''}{answer.message}"
    decision = Decision("deny", f"You denied it. {rest}".strip(), f"owner:{answer.surface}")
    denial = _failure(call, f"The owner denied this call. {rest}".strip(), "denied", decision)
    denial.result.details = {"for_owner": decision.reason}
    return denial


async def _resolve(turn: Turn, call: ToolCall) -> tuple[Tool, ToolCall]:
    if call.error:
        raise ToolError(call.error)
    tool, call = await turn.resolve(call)
    tool.arguments(call.input)
    return tool, call


async def _is_repeatable(turn: Turn, call: ToolCall) -> bool:
    try:
        tool, call = await _resolve(turn, call)
    except ToolError:
        return False
    return tool.effect(call.input) in REPEATABLE


async def _admit(turn: Turn, call: ToolCall) -> Admitted | ToolFinished:
    if call.id in turn.conversation.started and not await _is_repeatable(turn, call):
        return _failure(call, UNKNOWN, "unknown")
    asked = turn.conversation.approvals.get(call.id)
    answer = asked.answer if asked else None
    if asked and not answer:
        raise Waiting
    if asked and answer and not answer.allow:
        return _denied_by_owner(call, asked.approval, answer)
    if asked and answer and answer.input is not None:
        call = replace(asked.approval.call, input=answer.input)
    try:
        tool, call = await _resolve(turn, call)
        decision = await turn.decide(tool, call)
    except ToolError as error:
        return _failure(call, str(error), "invalid")
    if decision.input is not None:
        call = replace(call, input=decision.input)
    if decision.verdict == "deny":
        return _failure(call, f"Denied: {decision.reason}", "denied", decision)
    if asked and answer:
        unchanged = cards.is_as_shown(turn, asked.approval, decision)
        if unchanged or answer.input is not None or decision.verdict == "allow":
            allowed = Decision("allow", "You allowed it.", f"owner:{answer.surface}")
            return Admitted(tool, call, allowed)
        decision.reason += " It has changed since you allowed it."
    if decision.verdict == "ask":
        await ask_together(turn, _approval(turn, call, decision))
        raise Waiting
    return Admitted(tool, call, decision)


async def _run_together(turn: Turn, reads: list[Admitted]) -> None:
    """Run and forget the given calls. One that must wait does not cut the others short."""
    runs = [_run(turn, *admitted) for admitted in reads]
    reads.clear()
    if len(runs) == 1:
        await runs[0]
    elif runs:
        for outcome in await asyncio.gather(*runs, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome


async def _run(turn: Turn, tool: Tool, call: ToolCall, decision: Decision) -> None:
    await asyncio.sleep(0)  # lets a stop arrive between two calls that never yield
    turn.checkpoint()
    asked = turn.conversation.approvals.get(call.id)
    if call.id not in turn.conversation.started:
        turn.record(ToolStarted(call, decision))
    sharing = await cards.sharing_files(turn, tool, call)
    result = await wrap(turn.middleware, "wrap_tool_call", partial(_invoke, turn, tool))(call)
    text = result.text if result.text.strip() else "(no output)"
    if asked and asked.answer and asked.answer.input is not None:
        text = f"The owner changed the call to: {call.signature}\n{text}"
    carried = cards.carry_answers(turn, sharing)
    turn.record(ToolFinished(call, replace(result, text=text, call_id=call.id)), *carried)


async def _invoke(turn: Turn, tool: Tool, call: ToolCall) -> ToolResult:
    try:
        return await turn.call_tool(tool, call)
    except (Waiting, EndTurn):
        raise
    except AdvisingToolError as error:
        return ToolResult(str(error), is_error=True, details={"for_owner": error.cause})
    except (YabbyError, OSError) as error:
        return ToolResult(str(error), is_error=True)
    except Exception as error:
        logging.getLogger(__name__).exception("%s crashed", tool.name)
        return ToolResult(f"{tool.name} failed: {type(error).__name__}: {error}", is_error=True)
