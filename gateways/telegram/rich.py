"""Telegram's rich messages as plain text. They come as a tree of blocks, and have no `text`.

Blocks are read by the fields that they have, so that a kind added later still gives its words.
"""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

from assistant.core.messages import Json
from gateways import describe

_QUOTES = ("blockquote", "expandable_blockquote", "pullquote")


def flatten(rich_message: Json) -> str:
    return _blocks(rich_message.get("blocks"))


def walk(holder: Json | None) -> Iterator[Json]:
    """Every block within a rich message, at any depth."""
    for block in [*(holder or {}).get("blocks", []), *(holder or {}).get("items", [])]:
        yield block
        yield from walk(block)


def _blocks(blocks: list[Json] | None, gap: str = "\n\n") -> str:
    return gap.join(filter(None, map(_block, blocks or [])))


def _block(block: Json) -> str:
    kind = block.get("type")
    parts = [
        _inline(block.get("summary")),
        _words(block),
        _blocks(block.get("blocks")),
        *map(_item, block.get("items", [])),
        *map(_row, block.get("cells", [])),
        *map(_inline, block.get("buttons", [])),
        _inline(block.get("caption")),
        _inline(block.get("credit")),
    ]
    if place := block.get("location"):
        parts.insert(0, describe.place(place.get("latitude"), place.get("longitude")))
    if kind == "animation":
        parts.insert(0, "[animation, which cannot be shown]")
    text = "\n".join(filter(None, parts))
    if kind == "heading":
        return f"{'#' * block.get('size', 1)} {text}"
    if kind == "pre":
        return f"```{block.get('language', '')}\n{text}\n```"
    return indent(text, "> ") if kind in _QUOTES else text


def _item(item: Json) -> str:
    label = item.get("label") or "-"
    if item.get("has_checkbox"):
        label += " [x]" if item.get("is_checked") else " [ ]"
    body = _blocks(item.get("blocks"), gap="\n")
    return f"{label} {indent(body, '  ').lstrip()}"


def _row(cells: list[Json]) -> str:
    columns = []
    for cell in cells:
        columns.append(_inline(cell).replace("|", "\\|").replace("\n", " "))
        columns += [""] * (cell.get("colspan", 1) - 1)
    return f"| {' | '.join(columns)} |"


def _words(node: Json) -> str:
    return _inline(node.get("text") or node.get("expression") or node.get("alternative_text"))


def _inline(node: Any) -> str:
    """Rich text is a string, a list of rich texts, or a style around one."""
    if isinstance(node, list):
        return "".join(map(_inline, node))
    if not isinstance(node, dict):
        return str(node or "")
    text = _words(node)
    if node.get("type") == "strikethrough":
        return f"~~{text}~~"
    if node.get("url", text) != text:
        return f"{text} [link: {node['url']}]"
    return f"{text} ({_inline(node['credit'])})" if node.get("credit") else text
