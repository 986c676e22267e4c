"""Running one of the owner's workflows."""

from typing import Any

from assistant.core.errors import ToolError
from assistant.core.messages import ToolResult
from assistant.core.tools import tool
from assistant.permissions.needs import Free
from assistant.runtime.toolbox import Context


@tool(
    "Workflow",
    question="Run this workflow?",
    effect="delegate",
    needs=lambda ctx, input: [Free("Each of its calls passes the gate.")],
    listed=False,
)
async def workflow(
    ctx: Context, name: str = "", inputs: dict[str, Any] | None = None
) -> ToolResult:
    """Run one of the owner's workflows (fixed steps with reviews and approvals) and give its
    result. Without a name, list them with their inputs."""
    from assistant.features.workflows import library, report, runs

    session = ctx.session
    if not name:
        return ToolResult(library.markdown_list(ctx.runtime))
    if "/" in name:  # a file that the model could have written is not the owner's workflow
        raise ToolError("Give a workflow's name, not a path.")
    profile = runs.profile_under(session)
    key = f"{session.id}:{ctx.call.id}"
    run = ctx.runtime.service(runs.WorkflowRuns).open(
        name, inputs or {}, profile, key, report_to=session.name
    )
    ended = await run.session.outcome(await run.start("agent", session.conversation.outside))
    return ToolResult(
        ctx.runtime.service(report.RunSummaries).result(run.id)["text"] or ended.reason,
        is_error=ended.status != "done",
        details={"run": run.id},
        change="; ".join(ended.changes) or None,
        outside=True,
    )
