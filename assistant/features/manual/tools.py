"""Yabby's own manual and status, for a model that may read neither its folder nor its config."""

from pathlib import Path

from assistant.core.errors import ToolError
from assistant.core.messages import ToolResult
from assistant.core.tools import tool
from assistant.permissions import privacy
from assistant.permissions.needs import Free
from assistant.runtime.toolbox import Context

PACKAGE = Path(__file__).parents[2]


@tool(
    "Manual",
    question="Read the manual?",
    effect="read",
    needs=lambda ctx, input: [Free("It reads the manual.")],
)
async def manual(ctx: Context, query: str = "", page: str = "") -> ToolResult:
    """No input: your cost, settings, faults, what waits, today's changes. Else Yabby's docs."""
    from assistant.features.manual.search import search
    from assistant.features.manual.status import status

    folder = PACKAGE / "docs" if (PACKAGE / "docs").is_dir() else PACKAGE.parent / "docs"
    pages = {path.stem: path.read_text("utf-8") for path in sorted(folder.rglob("*.md"))}
    names = f"The manual's pages: {', '.join(pages)}."
    if page:
        if (name := Path(page).stem.lower()) not in pages:
            raise ToolError(f"There is no such page. {names}")
        return ToolResult(pages[name])
    if query.strip():
        return ToolResult(search(query, pages) or f"Nothing matches. {names}")
    if privacy.is_for_others(ctx.session):
        return ToolResult(f"Others will read this result, so the status is closed to it. {names}")
    result = await status(ctx.session)
    result.text += f"\n\n{names}"
    return result
