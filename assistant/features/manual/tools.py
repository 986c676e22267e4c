"""Yabby's own manual and set-up, for a model that may read neither its folder nor its config."""

from pathlib import Path

from assistant.core.errors import ToolError
from assistant.core.tools import tool
from assistant.permissions.needs import Free
from assistant.runtime.toolbox import Context
from assistant.version import __version__

PACKAGE = Path(__file__).parents[2]


@tool(
    "Manual", effect="read", needs=lambda ctx, input: [Free("It reads the manual.")], listed=False
)
async def manual(ctx: Context, query: str = "", page: str = "") -> str:
    """Yabby's own docs: search them, or read a page. With no input, gives this installation's
    settings and health, and the pages."""
    from assistant.features.manual.search import search

    folder = PACKAGE / "docs" if (PACKAGE / "docs").is_dir() else PACKAGE.parent / "docs"
    pages = {path.stem: path.read_text("utf-8") for path in sorted(folder.rglob("*.md"))}
    if page:
        if (name := Path(page).stem.lower()) not in pages:
            raise ToolError(f"There is no such page. There are: {', '.join(pages)}.")
        return pages[name]
    if query.strip():
        return search(query, pages) or f"Nothing matches. The pages: {', '.join(pages)}."
    return "\n".join([*_facts(ctx), f"The manual's pages: {', '.join(pages)}"])


def _facts(ctx: Context) -> list[str]:
    runtime = ctx.runtime
    config = runtime.config
    return [
        f"Yabby {__version__}, {'with' if runtime.is_daemon else 'without'} a daemon",
        f"Settings: {runtime.home.config}",
        f"Model: {ctx.session.model}",
        f"Time zone: {runtime.settings.zone}",
        f"Permission mode: {ctx.session.mode}",
        f"Also readable: {config.permissions.directories}; writable: {config.permissions.writable}",
        *(f"{row['kind']} {row['name']}: {row['detail']}" for row in runtime.health()),
        *(fact for plugin in runtime.plugins for fact in plugin.setup_facts()),
    ]
