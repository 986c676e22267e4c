"""Draws the README's pictures from the real app: `python -m docs.screenshot`.

With a folder as its argument, it draws every view there instead, in both themes and two sizes.
"""

import asyncio
import os
import sys
import tempfile
from html import escape
from itertools import groupby, product
from pathlib import Path

from assistant.tui.views import VIEWS
from tests.harness import Model, Yabby
from tests.tui.scene import sound_machine, stage
from tests.tui.window import running

PICTURES = {"screenshot.svg": ("chat", (140, 42)), "today.svg": ("today", (140, 22))}
W, H, MARGIN = 9, 19, 14  # a cell, and the space around them all
FONTS = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace"
# Drawn rather than typeset, as terminals do, so that they join up in any font.
STROKES = {
    "│": "m4.5 0v19",
    "─": "m0 9.5h9",
    "├": "m4.5 0v19m0-9.5h4.5",
    "╭": "m9 9.5q-4.5 0-4.5 5v4.5",
    "╮": "m0 9.5q4.5 0 4.5 5v4.5",
    "╰": "m4.5 0v4.5q0 5 4.5 5",
    "╯": "m4.5 0v4.5q0 5-4.5 5",
}
BLOCKS = {"┃": (3, 0, 3, H), "▎": (0, 0, 2.5, H), "━": (0, 8, W, 3)} | {
    block: (0, H - H * n / 8, W, H * n / 8) for n, block in enumerate("▁▂▃▄▅▆▇█", 1)
}


def svg(window):
    """The screen as a picture that loads nothing from anywhere."""
    page = window.app.current_theme.background
    back = []
    front = []
    for row, line in enumerate(window.lines()):
        x = 0
        y = row * H
        for text, style, _ in line:
            colors = style.color or style.bgcolor, style.bgcolor
            ink, paper = (
                c.get_truecolor().hex for c in (colors[::-1] if style.reverse else colors)
            )
            if paper != page.lower():
                back.append(_box(x, y, len(text) * W, H, paper))
            for shape, run in groupby(text, lambda c: c if c in STROKES or c in BLOCKS else ""):
                front.append(_run(shape, "".join(run), x, y, ink, style))
                x += front[-1][1]
    width = window.app.size.width * W + 2 * MARGIN
    height = window.app.size.height * H + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'font-family="{FONTS}" font-size="14.95">',
            "<style>text{white-space:pre}</style>",
            f'<rect width="{width}" height="{height}" rx="12" fill="{page}"/>',
            f'<g transform="translate({MARGIN} {MARGIN})">',
            *back,
            *(drawn for drawn, _ in front if drawn),
            "</g></svg>\n",
        ]
    )


def _box(x, y, width, height, color):
    size = f'x="{x}" y="{y}" width="{width}" height="{height}"'
    return f'<rect {size} fill="{color}" shape-rendering="crispEdges"/>'


def _run(shape, text, x, y, ink, style):
    """Its element, and its width."""
    width = len(text) * W
    if shape in STROKES:
        path = f"m0 9.5h{width}" if shape == "─" else STROKES[shape]
        return f'<path d="M{x} {y}{path}" fill="none" stroke="{ink}"/>', width
    if shape in BLOCKS:
        left, top, wide, high = BLOCKS[shape]
        return _box(x + left, y + top, width - W + wide, high, ink), width
    look = ' font-weight="bold"' if style.bold else ""
    look += ' font-style="italic"' if style.italic else ""
    x = x + W * (len(text) - len(text.lstrip()))
    words = text.strip()
    where = f'x="{x}" y="{y + 14}" textLength="{len(words) * W}"'
    return words and f'<text {where} fill="{ink}"{look}>{escape(words)}</text>', width


async def main(folder):
    with tempfile.TemporaryDirectory() as home, Model() as model, sound_machine():
        path = os.environ["PATH"]
        os.environ.clear()  # no key or colour setting of yours belongs in the picture
        os.environ.update(HOME=home, PATH=path)
        yabby = Yabby(home, model)
        await stage(yabby)
        if not folder:
            for name, (view, size) in PICTURES.items():
                async with running(yabby, size=size) as window:
                    await window.visit(view)
                    Path(__file__).with_name(name).write_text(svg(window))
        for theme, size in product(("dark", "light"), ((80, 24), (160, 48))) if folder else ():
            yabby.configure(app={"theme": theme})
            async with running(yabby, size=size) as window:
                for view in ("chat", *VIEWS):
                    await window.visit(view)
                    Path(folder, f"{view}-{theme}-{size[0]}.svg").write_text(svg(window))
        await yabby.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else None))
