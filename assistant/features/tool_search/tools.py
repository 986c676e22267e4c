"""Finding and calling the tools that are not in the prompt, whose list then never changes."""

from typing import Any

from assistant.core.errors import ToolError
from assistant.core.messages import ToolResult
from assistant.core.tools import tool
from assistant.features.tool_search.search import ToolFinder
from assistant.permissions.needs import Free
from assistant.runtime.toolbox import Context

MAX_QUERY = 1000


@tool(
    "ToolSearch",
    question="Look for a tool?",
    effect="read",
    needs=lambda ctx, input: [Free("It only lists tools.")],
)
async def search(ctx: Context, query: str) -> ToolResult:
    """Find more tools and skills by keywords."""
    return await ToolFinder(ctx.session).search(query[:MAX_QUERY].removeprefix("select:"))


@tool(
    "CallTool",
    question="Use this tool?",
    effect="read",
    needs=lambda ctx, input: [Free("The tool itself is judged.")],
)
async def call_tool(name: str, input: dict[str, Any] | None = None) -> ToolResult:
    """Run a tool that ToolSearch found."""
    raise ToolError("CallTool cannot call itself.")  # the plug-in redirects any other call
