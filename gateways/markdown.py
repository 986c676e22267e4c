"""Markdown, parsed once into runs of styled text that every service can show."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from msgspec import Struct
from rich.cells import cell_len

from assistant.markdown import as_models_write

# A kind (bold, italic, strike, code, pre, link or quote), with a link's address or a language.
Style = tuple[str, str]
Styles = tuple[Style, ...]
BOLD = ("bold", "")
ITALIC = ("italic", "")
CODE = ("code", "")
QUOTE = ("quote", "")
MAX_DEPTH = 50
MAX_MARKS = 5000  # brackets and table cells, which take long to read
MAX_LINK = 800  # a longer address stays text, which can be split

_KINDS = {"strong": "bold", "em": "italic", "s": "strike"}
# HTML and link definitions stay the text that they are, rather than vanish.
_parser = MarkdownIt("js-default").disable("reference").use(as_models_write)


class TextRun(Struct, frozen=True):
    text: str
    styles: Styles = ()  # outermost first


Text = list[TextRun]


def parse(markdown: str) -> Text:
    """What is nested too deeply to read, or is all markup like a lone `#`, stays as written."""
    if sum(map(markdown.count, "[|")) > MAX_MARKS:
        return [TextRun(markdown)]
    tokens = _parser.parse(markdown)
    inline = (child for token in tokens for child in token.children or ())
    if any(token.level > MAX_DEPTH for token in chain(tokens, inline)):
        return [TextRun(markdown)]
    return _merged(_blocks(Node(tokens).children, (), "", "\n\n")) or [TextRun(markdown)]


def plain(text: Text) -> str:
    """The words alone, with each link's address spelt out."""
    words = []
    links = [dict(run.styles).get("link") for run in text]
    for run, link, following in zip(text, links, [*links[1:], None], strict=False):
        ends_link = link and link != following and link != run.text
        words.append(f"{run.text} ({link})" if ends_link else run.text)
    return "".join(words)


def _merged(runs: Iterator[TextRun]) -> Text:
    groups = groupby((run for run in runs if run.text), lambda run: run.styles)
    return [TextRun("".join(run.text for run in group), styles) for styles, group in groups]


def _with(styles: Styles, style: Style) -> Styles:
    """No service nests a style within itself."""
    return styles if style[0] in dict(styles) else (*styles, style)


def _blocks(nodes: Sequence[Node], styles: Styles, indent: str, gap: str) -> Iterator[TextRun]:
    for index, node in enumerate(nodes):
        if index:
            yield TextRun(gap if node.type in ("fence", "code_block") else gap + indent, styles)
        match node.type:
            case "paragraph":
                yield from _inline(node.children, styles)
            case "heading":
                yield from _inline(node.children, _with(styles, BOLD))
            case "fence" | "code_block":
                language = next(iter(node.info.split()), "")[:20]
                style = ("pre", language if language.isalnum() else "")
                yield TextRun(node.content.removesuffix("\n"), (*styles, style))
            case "blockquote":
                yield from _blocks(node.children, _with(styles, QUOTE), indent, "\n\n")
            case "bullet_list" | "ordered_list":
                yield from _blocks(node.children, styles, indent, "\n")
            case "list_item":
                yield TextRun(f"{node.info}{node.markup} " if node.info else "• ", styles)
                yield from _blocks(node.children, styles, indent + "    ", "\n")
            case "table":
                yield TextRun(_table(node), (*styles, ("pre", "")))
            case "hr":
                yield TextRun("———", styles)


def _inline(nodes: Sequence[Node], styles: Styles) -> Iterator[TextRun]:
    for node in nodes:
        match node.type:
            case "inline":
                yield from _inline(node.children, styles)
            case "softbreak" | "hardbreak":
                yield TextRun("\n", styles)
            case "code_inline":
                yield TextRun(node.content, (*styles, CODE))
            case "link" | "image":
                yield from _link(node, styles)
            case "strong" | "em" if _meant_literally(node):
                yield TextRun(node.markup, styles)
                yield from _inline(node.children, styles)
                yield TextRun(node.markup, styles)
            case "strong" | "em" | "s":
                yield from _inline(node.children, _with(styles, (_KINDS[node.type], "")))
            case _:
                yield TextRun(node.content, styles)


def _meant_literally(node: Node) -> bool:
    """Such as `__init__.py` and `2*3*4`."""
    if node.markup == "__":
        return all(child.content.isidentifier() for child in node.children if child.content)
    before = node.previous_sibling.content[-1:] if node.previous_sibling else ""
    return before.isascii() and before.isalnum()


def _link(node: Node, styles: Styles) -> Iterator[TextRun]:
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    if address.startswith(("https://", "http://")) and len(address) <= MAX_LINK:
        styles = _with(styles, ("link", address))
        yield from _inline(node.children, styles) if node.children else [TextRun(address, styles)]
    else:
        yield from _inline(node.children, styles)
        if address and node.markup != "autolink":
            yield TextRun(f" ({address})", styles)


def _table(node: Node) -> str:
    rows = [
        [plain(list(_inline(cell.children, ()))) for cell in row.children]
        for section in node.children
        for row in section.children
    ]
    widths = [min(max(map(cell_len, column)), 40) for column in zip(*rows, strict=True)]
    return "\n".join(" | ".join(map(_padded, row, widths)).rstrip() for row in rows)


def _padded(cell: str, width: int) -> str:
    """A Chinese character or an emoji is two columns wide."""
    return cell + " " * (width - cell_len(cell))
