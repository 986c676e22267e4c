"""Yabby's own manual and set-up, for a model that may read neither its folder nor its config."""

import re
from pathlib import Path

from assistant.core.errors import ToolError
from assistant.core.ranking import rank
from assistant.core.tools import tool
from assistant.permissions.needs import Free
from assistant.runtime.toolbox import Context
from assistant.version import __version__

PACKAGE = Path(__file__).parents[2]
MAX_FOUND = 6
PIECE_LINES = 25  # long sections are tables, of which a few rows answer


@tool(
    "Manual", effect="read", needs=lambda ctx, input: [Free("It reads the manual.")], listed=False
)
async def manual(ctx: Context, query: str = "", page: str = "") -> str:
    """Yabby's own docs: search them, or read a page. With no input, gives this installation's
    settings and health, and the pages."""
    folder = PACKAGE / "docs" if (PACKAGE / "docs").is_dir() else PACKAGE.parent / "docs"
    pages = {path.stem: path.read_text("utf-8") for path in sorted(folder.rglob("*.md"))}
    if page:
        if (name := Path(page).stem.lower()) not in pages:
            raise ToolError(f"There is no such page. There are: {', '.join(pages)}.")
        return pages[name]
    sections = [
        (f"{name}: {part.partition(chr(10))[0].lstrip('# ')}", part)
        for name, text in pages.items()
        for part in re.split(r"^(?=##+ )", text, flags=re.MULTILINE)
    ]
    if best := _search(query, sections):
        return "\n\n".join(f"[{title}]\n{text}" for title, text in best)
    return "\n".join([*_facts(ctx), "", "The manual:", *(title for title, _ in sections)])


def _search(query: str, sections: list[tuple[str, str]]) -> list[tuple[str, str]]:
    pieces = []
    for title, text in sections:
        lines = text.strip().split("\n")
        starts = range(0, len(lines), PIECE_LINES)
        pieces += [(title, "\n".join(lines[at : at + PIECE_LINES])) for at in starts]
    return [pieces[index] for index in rank(query, pieces)[:MAX_FOUND]]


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
