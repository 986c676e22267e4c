"""Taking away a card that the owner's later words have made wrong."""

from assistant.core.calls import NOT_APPLIED
from assistant.core.errors import ToolError
from assistant.core.events import ApprovalCancelled
from assistant.core.messages import ToolResult
from assistant.core.text import headline
from assistant.core.tools import tool
from assistant.permissions.needs import Free
from assistant.runtime.toolbox import Context


@tool(
    "Withdraw",
    question="Withdraw this question?",
    effect="local",
    undo="needless",  # the call can be made again
    needs=lambda ctx, input: [Free("It only keeps a call from running.")],
    listed=False,
)
async def withdraw(ctx: Context, id: str) -> ToolResult:
    """Cancel an earlier call that still awaits approval, by the id that its result gave."""
    asked = ctx.session.conversation.approvals.get(id)
    if not asked or asked.approval.kind != "call" or id in ctx.session.conversation.open:
        raise ToolError("No earlier call with that id waits. It may have been answered.")
    if asked.answer:
        raise ToolError("The owner has just answered it. You will get the result.")
    ctx.session.record(ApprovalCancelled(asked.approval.id))
    call = asked.approval.call
    change = f"withdrew the waiting {headline(call.name, call.input)}"
    outcome = NOT_APPLIED.strip() if asked.approval.decision.held else "It will not run."
    return ToolResult(f"Withdrawn. {outcome}", change=change)
