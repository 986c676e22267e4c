"""A Telegram text with its formatting, as Markdown."""

import re
from collections import defaultdict

from assistant.core.messages import Json

_MARKS = {"bold": "**", "italic": "_", "strikethrough": "~~", "spoiler": "||", "code": "`"}
_QUOTES = ("blockquote", "expandable_blockquote")
# A command, or one word such as a yes or a pairing code, is read by code and must stay as it is.
_LITERAL = re.compile(r"(?:@\w+[,:]?\s*)?(?:[/!]|\S*\Z)")


def to_markdown(text: str, entities: list[Json]) -> str:
    if _LITERAL.match(text):
        entities = [entity for entity in entities if "url" in entity]
    if not entities:
        return text
    data = text.encode("utf-16-le", "surrogatepass")  # offsets count units of two bytes

    def between(start: int, end: int) -> str:
        return data[start * 2 : end * 2].decode("utf-16-le", "surrogatepass")

    opening: dict[int, str] = defaultdict(str)
    closing: dict[int, str] = defaultdict(str)
    quotes = []
    for entity in sorted(entities, key=lambda it: (it["offset"], -it["length"])):
        start = entity["offset"]
        end = start + entity["length"]
        if entity["type"] in _QUOTES:
            quotes.append(range(start, end))
            before = ("\n" if start and between(start - 1, start) != "\n" else "") + "> "
            opening[start] = before + opening[start]
            closing[end] += "\n" if between(end, end + 1).strip("\n") else ""
        else:
            before, after = _marks(entity)
            opening[start] += before
            closing[end] = after + closing[end]
    edges = sorted({0, len(data) // 2, *opening, *closing})
    pieces = []
    for start, end in zip(edges, [*edges[1:], edges[-1]], strict=True):
        words = between(start, end)
        if any(start in quote for quote in quotes):
            words = words.replace("\n", "\n> ")
        pieces += [closing[start], opening[start], words]
    return "".join(pieces)


def _marks(entity: Json) -> tuple[str, str]:
    if "url" in entity:
        return "", f" [link: {entity['url']}]"
    if entity["type"] == "pre":
        return f"```{entity.get('language', '')}\n", "\n```"
    mark = _MARKS.get(entity["type"], "")
    return mark, mark
