"""Bar charts in plain text, for the terminal and for chats. Standard library only."""

from collections.abc import Callable, Sequence

from assistant.core.text import shorten

BAR_WIDTH = 20
NAME_WIDTH = 32


def bars(rows: Sequence[tuple[str, float]], show: Callable[[float], str]) -> list[str]:
    """A line for each name and value. `show` writes a value as text."""
    top = max((value for _, value in rows), default=0) or 1
    names = [shorten(name, NAME_WIDTH) for name, _ in rows]
    width = max(map(len, names), default=0)
    return [
        f"{name:<{width}} {show(value):>8} {'█' * round(BAR_WIDTH * value / top)}".rstrip()
        for name, (_, value) in zip(names, rows, strict=True)
    ]


def monospaced(lines: Sequence[str]) -> str:
    """As a Markdown code block, so that columns line up in a chat."""
    return "\n".join(["```", *(line.replace("`", "'") for line in lines), "```"])
