"""The loop: ask the model, pass each call through the gate, run it, repeat."""

from msgspec.structs import replace

from assistant.core.calls import close_calls, settle_calls
from assistant.core.conversation import TurnProgress
from assistant.core.errors import EndTurn, Waiting, YabbyError
from assistant.core.events import ModelReplied, Notice, TurnEnded, TurnPaused, TurnStatus
from assistant.core.messages import Reply, ToolCall
from assistant.core.middleware import notify
from assistant.core.text import headline
from assistant.core.turn import Turn, new_id

MAX_REPEATS = 5
MAX_CYCLE = 5  # calls


async def run_turn(turn: Turn) -> None:
    """Advance until answered or waiting on the owner. Call it again to resume, after a kill too."""
    try:
        await notify(turn.middleware, "before_agent", turn)
        while await _advance(turn):
            pass
    except Waiting:
        turn.record(TurnPaused())
    except EndTurn as end:
        end_turn(turn, end.status, str(end))
    except YabbyError as error:
        end_turn(turn, "failed", str(error), error.exit_code)
    else:
        end_turn(turn, "done", exit_code=0)


def end_turn(turn: Turn, status: TurnStatus, reason: str = "", exit_code: int = 1) -> None:
    so_far = turn.conversation.turn or TurnProgress()
    # An answer that came just as the turn ended starts the next one.
    closed = [] if status == "done" else close_calls(turn, keep_approvals=False)
    text = so_far.text if status == "done" else ""
    so_far.changes = turn.receipt(so_far.changes)
    ended = TurnEnded(status, text, reason, so_far.changes, so_far.usage, so_far.steps, exit_code)
    if status == "done":
        outputs = (mark.data["value"] for mark in reversed(so_far.marks) if mark.name == "output")
        ended.output = next(outputs, None)
    turn.record(*closed, ended)


async def _advance(turn: Turn) -> bool:
    """Take one step. Returns whether there may be another.

    `turn.conversation` is read anew after each wait, since forgetting a fact replaces it.
    """
    try:
        await settle_calls(turn)
    except Waiting:
        if not turn.has_steering():
            raise
        turn.record(*close_calls(turn, keep_approvals=True))
    turn.take_steering()
    if not turn.conversation.needs_reply:
        await notify(turn.middleware, "after_agent", turn)
        return turn.conversation.needs_reply or turn.has_steering()
    _check_limits(turn.conversation.turn or TurnProgress(), turn.max_steps)
    turn.checkpoint()
    await notify(turn.middleware, "before_model", turn)
    reply = await turn.complete(turn.request())
    reply = _with_fresh_ids(reply, turn.conversation.call_ids)
    turn.record(ModelReplied(reply), *_warnings(reply))
    await notify(turn.middleware, "after_model", turn, reply)
    return True


def _check_limits(so_far: TurnProgress, max_steps: int) -> None:
    if so_far.steps >= max_steps:
        raise EndTurn(f"Stopped unfinished after {max_steps} steps, the limit for a turn.", "limit")
    recent = so_far.history[-MAX_CYCLE * MAX_REPEATS :]
    hashes = [mark for _, mark in recent]
    for size in range(1, len(hashes) // MAX_REPEATS + 1):
        if hashes[-size * MAX_REPEATS :] == hashes[-size:] * MAX_REPEATS:
            calls = ", ".join(headline(call.name, call.input) for call, _ in recent[-size:])
            raise EndTurn(f"Stopped: the model kept repeating {calls} with no progress.", "limit")


def _with_fresh_ids(reply: Reply, used: set[str]) -> Reply:
    """Some servers number their calls from zero in every reply, or not at all."""
    blocks = []
    own: set[str] = set()
    for block in reply.blocks:
        if isinstance(block, ToolCall):
            if not block.id or block.id in used or block.id in own:
                block = replace(block, id=f"call_{new_id(8)}")
            own.add(block.id)
        blocks.append(block)
    return replace(reply, blocks=blocks)


def _warnings(reply: Reply) -> list[Notice]:
    if reply.stop == "length":
        return [Notice("The reply was cut off at the model's length limit.", "warning")]
    if reply.stop == "refused":
        return [Notice("The model declined to answer.", "warning")]
    if not reply.text and not reply.calls:
        return [Notice("The model's reply was empty.", "warning")]
    return []
